# shellcheck shell=bash
# Fetches the cluster's programs.

KUBERNETES_VERSION=1.34.3
CONDA_PACKAGES=(kubernetes-{client,node,server}"=$KUBERNETES_VERSION" etcd coredns python=3.12
  traefik docker-cli docker-buildx docker-compose kubernetes-helm kustomize)
DEBIAN_PACKAGES=(containerd runc containernetworking-plugins busybox-static docker.io tini docker-registry
  iptables libip4tc2 libip6tc2 libxtables12 libmnl0 libnftnl11 libnfnetlink0 libnetfilter-conntrack3
  nftables libnftables1 libjansson4 libedit2 libbsd0 xfsprogs libinih1 liburcu8 lego pebble)

# wrap NAME PROGRAM [ARGUMENT]: an unpacked program has to be told where its libraries and extensions are.
wrap() {
  install /dev/stdin "$DEB/bin/$1" <<END
#!/bin/sh
root=\${0%/bin/*}
for lib in "\$root"/usr/lib/*-linux-gnu; do :; done
LD_LIBRARY_PATH=\$lib XTABLES_LIBDIR=\$lib/xtables exec "\$root/${2#"$DEB/"}" ${3:-} "\$@"
END
}

cmd_install() {
  local wanted="${CONDA_PACKAGES[*]} ${DEBIAN_PACKAGES[*]}" file name
  [[ -f $TOOLS/installed && $(<"$TOOLS/installed") == "$wanted" ]] && return
  command -v micromamba >/dev/null || die "install needs micromamba"
  rm -rf "$TOOLS/conda" "$DEB"
  mkdir -p "$DEB/archives" "$DEB/bin"
  micromamba create -q -y -p "$TOOLS/conda" -c conda-forge "${CONDA_PACKAGES[@]}"

  # Unpacked, not installed: the system is not changed and no service starts.
  download() (cd "$DEB/archives" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${DEBIAN_PACKAGES[@]}")
  download || { apt-get -qq update && download; } ||
    die "the Debian packages could not be downloaded; try apt-get update"
  for file in "$DEB"/archives/*.deb; do dpkg -x "$file" "$DEB"; done
  rm -r "$DEB/archives"

  for name in ip{,6}tables{,-save,-restore}; do wrap "$name" usr/sbin/xtables-nft-multi "$name"; done
  for name in nft mkfs.xfs xfs_growfs; do wrap "$name" "$(find "$DEB" -path "*/sbin/$name")"; done
  echo "$wanted" >"$TOOLS/installed"
}
