# shellcheck shell=bash
# Where the machine has no Rust, this installs one with its C compiler into the user's cache, and puts it on the PATH.
if ! command -v cargo >/dev/null; then
  rust=${XDG_CACHE_HOME:-$HOME/.cache}/davit-rust
  command -v micromamba >/dev/null || { echo "Install Rust, or micromamba, which then installs Rust." >&2 && exit 1; }
  [[ -x $rust/bin/cargo ]] ||
    micromamba create -q -y -p "$rust" -c conda-forge "rust=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)" c-compiler
  PATH=$PATH:$rust/bin
fi
