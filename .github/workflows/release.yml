# Pushing a tag such as v0.1.0 makes a draft release with the binaries, the library chart and the operator's image.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  binaries:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {runner: macos-15, target: aarch64-apple-darwin}
          - {runner: macos-15, target: x86_64-apple-darwin}
          - {runner: windows-2025, target: x86_64-pc-windows-msvc}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v4
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools && echo CC=musl-gcc >>"$GITHUB_ENV"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - run: cargo build --release --locked -p davit --target "$TARGET"
      - name: Try the binary, and pack it
        run: |
          folder=davit-$GITHUB_REF_NAME-$TARGET
          mkdir "$folder"
          find "target/$TARGET/release" -maxdepth 1 \( -name davit -o -name davit.exe \) -exec cp {} "$folder" \;
          test "$("$folder/davit" --version)" = "davit ${GITHUB_REF_NAME#v}"
          "$folder/davit" convert -f examples/hello/compose.yaml -o "$RUNNER_TEMP/manifests"
          "$folder/davit" man >"$folder/davit.1"
          cp -R LICENSE README.md docs schemas "$folder"
          tar -czf "$folder.tar.gz" "$folder"
      - uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.target }}", path: "davit-*.tar.gz"}

  image:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - run: |
          docker build -t "davit:$GITHUB_REF_NAME-$ARCH" .
          docker run --rm "davit:$GITHUB_REF_NAME-$ARCH" operator --help
          docker save "davit:$GITHUB_REF_NAME-$ARCH" | gzip >"davit-$GITHUB_REF_NAME-image-$ARCH.tar.gz"
      - uses: actions/upload-artifact@v4
        with: {name: "image-${{ matrix.arch }}", path: "davit-*.tar.gz"}

  publish:
    needs: [binaries, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {path: dist, merge-multiple: true}
      - name: Push the image, if the repository's variable IMAGE says where
        if: vars.IMAGE != ''
        env:
          IMAGE: ${{ vars.IMAGE }}
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${IMAGE%%/*}" -u "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          for arch in amd64 arm64; do
            docker load -i "dist/davit-$GITHUB_REF_NAME-image-$arch.tar.gz"
            docker tag "davit:$GITHUB_REF_NAME-$arch" "$IMAGE:$GITHUB_REF_NAME-$arch"
            docker push "$IMAGE:$GITHUB_REF_NAME-$arch"
          done
          docker buildx imagetools create -t "$IMAGE:$GITHUB_REF_NAME" "$IMAGE:$GITHUB_REF_NAME"-{amd64,arm64}
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          helm package charts/davit -d dist
          (cd dist && sha256sum davit-* >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*
