#!/usr/bin/env bash
# `cargo install` gives working binaries, from the packaged crate and from a git URL.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# One build folder and no optimisation, so that the dependencies are not built three times.
export CARGO_TARGET_DIR="$project/target"

cargo package --quiet --locked --no-verify --manifest-path "$project/Cargo.toml"
cd "$scratch"
mkdir crate
tar -xzf "$project"/target/package/proofmark-*.crate -C crate --strip-components=1
cargo install --quiet --locked --debug --root from-crate --path crate
cargo install --quiet --locked --debug --root from-git --git "file://$project" proofmark
rm -r crate

cp -r "$project/evidence" "$project/docs/allowed_signers" .
for root in from-crate from-git; do
  "$root/bin/proofmark" verify evidence --trust allowed_signers | tail -n 1
  "$root/bin/verify-receipt" evidence/write-approved.jsonl --trust allowed_signers | sed -n 1p
  "$root/bin/proofmark" show evidence/write-approved.jsonl --trust allowed_signers --html "$root.html"
done
