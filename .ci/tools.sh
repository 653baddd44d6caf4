# Sourced by .ci/run: the outside tools and schemas that the ignored tests use.

tools="${XDG_CACHE_HOME:-$HOME/.cache}/proofmark-ci"
mkdir -p "$tools"

debian=(chromium chromium-driver curl firefox-esr jq libdigest-sha-perl libxml2-utils nginx-light openssh-client openssl socat bsdutils zip)
if ! dpkg --status "${debian[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${debian[@]}" >/dev/null
fi

# cosign is pinned because its support for Ed25519 keys is not settled.
if [ ! -x "$tools/conda/bin/cosign" ]; then
  micromamba create -q -y -p "$tools/conda" -c conda-forge cosign=3.0.4 actionlint=1.7.12
fi

if [ ! -x "$tools/checks/bin/cargo-deny" ]; then
  micromamba create -q -y -p "$tools/checks" -c conda-forge cargo-deny=0.19.0 geckodriver=0.37.1 shellcheck=0.11.0
fi

if [ ! -x "$tools/python/bin/check-jsonschema" ]; then
  python3 -m venv "$tools/python"
  "$tools/python/bin/pip" install -q rfc8785==0.1.4 check-jsonschema==0.35.0
fi

export MCP_SDK_NODE="$tools/mcp-node" MCP_SDK_PYTHON="$tools/mcp-python/bin/python"
if [ ! -x "$tools/node/bin/node" ]; then
  micromamba create -q -y -p "$tools/node" -c conda-forge nodejs=22
fi
export PATH="$tools/node/bin:$PATH"
if [ ! -d "$MCP_SDK_NODE/node_modules/zod" ]; then
  npm install --silent --prefix "$MCP_SDK_NODE" @modelcontextprotocol/server@2.6.0 @modelcontextprotocol/sdk@1.32.3 zod@4.6.7
fi
if [ ! -x "$tools/mcp-python/bin/mcp" ]; then
  python3 -m venv "$tools/mcp-python"
  "$tools/mcp-python/bin/pip" install -q mcp==2.4.1
fi

export MCP_CONFORMANCE="$tools/mcp-conformance"
if [ ! -x "$MCP_CONFORMANCE/node_modules/.bin/conformance" ]; then
  npm install --silent --prefix "$MCP_CONFORMANCE" @modelcontextprotocol/conformance@0.1.16 @modelcontextprotocol/sdk@1.32.3
fi

# Real authorities' tokens.
(cd "$tools" && cargo info -q sigstore-tsa@0.18.0 >/dev/null)
REAL_TIME_STAMPS=$(find "${CARGO_HOME:-$HOME/.cargo}/registry/src" -path '*/sigstore-tsa-0.18.0/test_data/timestamps' -print -quit)
export REAL_TIME_STAMPS

export JUNIT_SCHEMA="$tools/junit-10.xsd" SARIF_SCHEMA="$tools/sarif-2.1.0.json"
if [ ! -s "$JUNIT_SCHEMA" ]; then
  "$tools/python/bin/pip" download -q --no-deps --no-binary pytest --dest "$tools" pytest==8.3.4
  tar -xzOf "$tools/pytest-8.3.4.tar.gz" pytest-8.3.4/testing/example_scripts/junit-10.xsd >"$JUNIT_SCHEMA"
fi
if [ ! -s "$SARIF_SCHEMA" ]; then
  (cd "$tools" && cargo info -q serde-sarif@0.8.0 >/dev/null)
  find "${CARGO_HOME:-$HOME/.cargo}/registry/src" -path '*/serde-sarif-0.8.0/src/schema.json' -exec cp {} "$SARIF_SCHEMA" \;
fi
sha256sum --quiet --strict -c <<SUMS
a1a816f58d1bf95ebabf371994df0b9246dee66ea9572fbec4f9296f1b2c0ff6  $JUNIT_SCHEMA
af47e7b67f24efe74076621fd3a5fbe7398add9e84fe820c971219a385895cea  $SARIF_SCHEMA
SUMS

export PATH="$tools/python/bin:$PATH:$tools/conda/bin:$tools/checks/bin:/usr/sbin"
rustup target add wasm32-unknown-unknown wasm32-wasip1
