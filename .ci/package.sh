#!/usr/bin/env bash
# Builds both binaries for a target, and packs them as FOLDER/proofmark-TARGET.tar.gz: .ci/package.sh TARGET FOLDER
set -euo pipefail
target=$1
mkdir -p "$2"
folder=$(cd "$2" && pwd)
cd "$(dirname "$0")/.."

rustup target list --installed | grep -qx "$target" || rustup target add "$target"
programs=(proofmark verify-receipt)
if [[ $target == *-windows-* ]]; then
  programs=("${programs[@]/%/.exe}")
  export RUSTFLAGS=-Ctarget-feature=+crt-static
fi
cargo build --quiet --release --locked --bins --target "$target"
tar -czf "$folder/proofmark-$target.tar.gz" LICENSE -C "target/$target/release" "${programs[@]}"
