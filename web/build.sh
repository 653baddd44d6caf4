#!/usr/bin/env bash
# Builds the verifier page: web/build.sh [FILE], by default target/proofmark-verifier.html. Needs rustup, gzip and openssl.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$project/target}
output=${1:-$target/proofmark-verifier.html}
page=$project/web/page
templates=$project/src/show/templates

rustup target list --installed | grep -qx wasm32-wasip1 || rustup target add wasm32-wasip1
# The paths are remapped so that the page names no folder of the machine that built it.
flags=(-Ctarget-feature=+simd128 "--remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo" "--remap-path-prefix=$project=.")
CARGO_ENCODED_RUSTFLAGS=$(IFS=$'\x1f' && echo "${flags[*]}") cargo build --quiet --locked --target wasm32-wasip1 \
  --manifest-path "$project/web/Cargo.toml" --target-dir "$target" --profile "${PROFILE:-release}"

script() { cat "$page/choose.js" "$page/verifier.js"; }
allow() { printf "'sha256-%s' " "$(tr -d '\r' | openssl dgst -sha256 -binary | openssl base64 -A)"; }
part() {
  case $1 in
    STYLE) cat "$templates/base.css" "$page/verifier.css" ;;
    SCRIPT) script ;;
    WORKER) cat "$page/wasi.js" "$page/worker.js" ;;
    PROGRAM) gzip -9n <"$target/wasm32-wasip1/${PROFILE:-release}/proofmark-web.wasm" | openssl base64 -A ;;
    VERSION) sed -n 's/^version = "\(.*\)"/\1/p' "$project/Cargo.toml" | head -n 1 | tr -d '\r\n' ;;
    # A report inherits this page's policy, so its script must be allowed too.
    SCRIPT_HASHES) script | allow && for own in "$templates"/*.js; do allow <"$own"; done ;;
  esac
}

while IFS= read -r line; do
  if [[ $line =~ ^(.*)@([A-Z_]+)@(.*)$ ]]; then
    before=${BASH_REMATCH[1]} name=${BASH_REMATCH[2]} line=${BASH_REMATCH[3]}
    printf %s "$before"
    part "$name"
  fi
  printf '%s\n' "$line"
done <"$page/verifier.html" >"$output"
echo "Wrote $output."
