#!/usr/bin/env bash
# Builds both binaries for a target, and packs them as FOLDER/proofmark-TARGET.tar.gz: .ci/package.sh TARGET FOLDER
set -euo pipefail
target=$1
mkdir -p "$2"
folder=$(cd "$2" && pwd)
cd "$(dirname "$0")/.."

rustup target list --installed | grep -qx "$target" || rustup target add "$target"
programs=(proofmark verify-receipt)
flags=
case $target in
  *-windows-*) programs=("${programs[@]/%/.exe}") flags='"-Ctarget-feature=+crt-static"' ;;
  # A static program relocates itself, so it can use the compact form that older systems' loaders refuse.
  x86_64-*-musl) flags='"-Clink-arg=-Wl,-z,pack-relative-relocs"' ;;
esac
cargo build --quiet --release --locked --bins --target "$target" --config "target.$target.rustflags=[$flags]"
tar -czf "$folder/proofmark-$target.tar.gz" LICENSE -C "target/$target/release" "${programs[@]}"
