# Builds a release for each tag `v*`, and publishes it as a set that the new binary has sealed.
# The secret RELEASE_KEY is an OpenSSH private key. The variable RELEASE_SIGNERS is the allowed_signers line that users
# are given for it.
name: release
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  binaries:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: macos-15, target: x86_64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install a C compiler for musl
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - name: Build
        shell: bash
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal && .ci/package.sh "$TARGET" dist
        env:
          TARGET: ${{ matrix.target }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  verifier-page:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal && mkdir dist && web/build.sh dist/proofmark-verifier.html
      - uses: actions/upload-artifact@v4
        with:
          name: verifier-page
          path: dist

  advisories:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install cargo-deny
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal && cargo install --locked cargo-deny@0.19.0
      - name: Check
        run: cargo deny --locked check advisories

  publish:
    needs: [binaries, verifier-page, advisories]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Seal
        run: .ci/seal-release.sh dist <(printenv RELEASE_KEY) <(printenv RELEASE_SIGNERS)
        env:
          RELEASE_KEY: ${{ secrets.RELEASE_KEY }}
          RELEASE_SIGNERS: ${{ vars.RELEASE_SIGNERS }}
      - name: Publish
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --notes-file CHANGELOG.md
        env:
          GH_TOKEN: ${{ github.token }}
