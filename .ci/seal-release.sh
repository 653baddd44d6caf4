#!/usr/bin/env bash
# Seals a release with its own Linux binary, and checks the result with stock tools, as a user would:
# .ci/seal-release.sh FOLDER KEY ALLOWED_SIGNERS
set -euo pipefail
folder=$1 key=$2
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
# It is read twice, and may be a pipe.
signers=$scratch/allowed_signers
cat "$3" >"$signers"

tar -xzf "$folder/proofmark-$(uname -m)-unknown-linux-musl.tar.gz" -C "$scratch"
"$scratch/proofmark" seal "$folder" --key "$key"

signer=$(ssh-keygen -Y find-principals -f "$signers" -s "$folder/SHA256SUMS.sig" | head -n 1)
ssh-keygen -Y verify -f "$signers" -I "$signer" -n file -s "$folder/SHA256SUMS.sig" <"$folder/SHA256SUMS"
(cd "$folder" && sha256sum --strict -c SHA256SUMS)
