# Copy to .github/workflows/evidence.yml, and set the variables PROOFMARK_GIT and PROOFMARK_REV to a
# Proofmark repository and a commit of it. Protect allowed_signers and policy.toml with CODEOWNERS:
# whoever can change them decides what passes.
name: evidence
on: [push, pull_request]

permissions:
  actions: read # upload-sarif needs it in a private repository
  contents: read
  security-events: write

jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Install Proofmark
        run: cargo install --locked --git "$SOURCE" --rev "$REV" proofmark
        env:
          SOURCE: ${{ vars.PROOFMARK_GIT }}
          REV: ${{ vars.PROOFMARK_REV }}
      - name: Verify the evidence
        run: proofmark verify evidence --trust allowed_signers --policy policy.toml --format sarif > proofmark.sarif
      - name: Show the findings
        if: ${{ !cancelled() }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: proofmark.sarif
