#!/usr/bin/env bash
# Rewrites startup.ld from the functions that verifying a few bundles runs. Needs valgrind.
# The argument is a release `proofmark` that has its symbols; with none, one is built.
set -euo pipefail
cd "$(dirname "$0")/.."
program=${1:-target/release/proofmark}
[ $# = 1 ] || cargo rustc --release --bin proofmark -- -Cstrip=none
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

printf '[tools]\nread = ["inventory/append_note"]\n' >"$scratch/policy.toml"
trace() {
  valgrind --quiet --tool=callgrind --demangle=no --compress-strings=no --callgrind-out-file="$scratch/%p.calls" "$@" \
    --trust docs/allowed_signers >/dev/null
}
cp evidence/write-approved.jsonl "$scratch"
trace "$program" verify evidence/write-approved.jsonl
trace "$program" verify "$scratch/write-approved.jsonl" --policy "$scratch/policy.toml"

{
  echo '/* Written by update.sh. It puts the code that verifying runs in one place, so that fewer pages are loaded. */'
  echo 'SECTIONS { .text.startup-path : {'
  # The standard library, the other program's start, and code for instructions that valgrind hides.
  printf '*(.text.*%s)\n' main '_R[INv]*' 'verify_receipt*' 'ReceiptCli*' '_ZN4sha2*' 'curve25519_dalek*ifma*'
  # A name ends in a hash that changes with every build.
  sed -n 's/^fn=\(_ZN.*\)17h[0-9a-f]\{16\}E.*/*(.text.*\117h*)/p' "$scratch"/*.calls | LC_ALL=C sort -u
  echo '} } INSERT BEFORE .text;'
} >link/startup.ld
