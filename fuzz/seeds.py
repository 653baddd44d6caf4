#!/usr/bin/env python3
"""seeds.py PROOFMARK [CORPUS]: fills fuzz/corpus/TARGET from the evidence, tests and examples. It needs openssl."""

import base64
import hashlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROOFMARK = Path(sys.argv[1]).resolve()
CORPUS = Path(sys.argv[2]) if len(sys.argv) > 2 else ROOT / "fuzz/corpus"

# A larger seed slows a target down more than it teaches it.
MOST_BYTES = 24_000

AUTHORITY = """
openssl req -x509 -nodes -newkey $0 -config /dev/null -subj /CN=Clock -keyout key -out own \
  -addext extendedKeyUsage=critical,timeStamping
printf '[tsa]\\ndefault_tsa=own\\n[own]\\nserial=serial\\nsigner_digest=%s\\ndefault_policy=1.2.3\\ndigests=%s\\n' $1 $1 > cnf
openssl ts -query -data "$2" -$1 -cert -out query
openssl ts -reply -config cnf -signer own -inkey key -queryfile query
"""


def save(target, seed):
    seed = seed.encode() if isinstance(seed, str) else seed
    if len(seed) <= MOST_BYTES:
        (CORPUS / target).mkdir(parents=True, exist_ok=True)
        (CORPUS / target / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def run(folder, *words):
    return subprocess.run(words, cwd=folder, capture_output=True, check=True).stdout


def entries(bundle):
    """Each entry's kind, time and value, with its parts put back."""
    for line in map(json.loads, bundle.read_text().splitlines()[1:-1]):
        value = line["entry"]["body"]
        for (pointer, _), opening in zip(line["entry"].get("parts", []), line["open"]):
            if opening:
                put(value, pointer, json.loads(opening[1]) if len(opening) > 2 else opening[1])
        yield [line["entry"]["kind"], line["entry"].get("at"), value]


def put(value, pointer, part):
    *steps, last = pointer.split("/")[1:]
    for step in steps:
        value = value[int(step) if isinstance(value, list) else step]
    if last == "*":
        value.update(part)
    else:
        value[int(last) if isinstance(value, list) else last] = part


def requests(log):
    plain = "content-type: application/json"
    for method in ["initialize", "tools/list", "notifications/initialized", "subscriptions/listen"]:
        yield f"{plain}\nmcp-method: {method}\n\n" + compact({"jsonrpc": "2.0", "id": 1, "method": method})
    for call in (value for kind, _, value in log if kind == "witness.call"):
        params = {"name": call["tool"], "arguments": call.get("arguments", {}), **call.get("params", {})}
        body = compact({"jsonrpc": "2.0", "id": "a", "method": "tools/call", "params": params})
        encoded = base64.b64encode(call["tool"].encode()).decode()
        yield f"{plain}\nmcp-name: {call['tool']}\n\n{body}"
        yield f"{plain}; charset=utf-8\nmcp-name: =?base64?{encoded}?=\nmcp-param-sku: bolt\n\n{body}"


def brief(entry):
    """The same without the tools' descriptions, which no check here reads."""
    kind, time, value = entry
    if kind.endswith("tools"):
        keys = ["name", "annotations"]
        value = {**value, "tools": [{key: tool[key] for key in keys if key in tool} for tool in value["tools"]]}
    return compact([kind, time, value])


def witnessed():
    for segment in [*ROOT.glob("tests/witnessed/*/witness/*.jsonl"), *ROOT.glob("evidence/witnessed/log/*.jsonl")]:
        log = list(entries(segment))
        for request in requests(log):
            save("witness_request", request)
        restart = [log[0][0], log[-1][1], {**log[0][2], "number": 2, "previous": "HEAD"}]
        for bundle in [*segment.parent.parent.glob("sessions/*.jsonl"), *segment.parent.parent.glob("*.jsonl")]:
            for segments in [log, [*log, restart]]:
                save("witness_log", "\n".join(map(brief, [*entries(bundle), *segments])))


def scopes():
    for file in ROOT.glob("tests/witnessed/s*/sessions/SCOPE"):
        save("scope", file.read_bytes())
        scope = compact(json.loads(file.read_bytes())["scope"])
        for state in ["recorded", "empty", "unreadable", "bundle-unusable", "not-reached", "deleted"]:
            save("scope", scope.replace('"recorded"', f'"{state}"', 1))
        save("scope", scope.replace('"state"', '"anew":false,"state"').replace('"agent":null', '"agent":"clerk"'))


def stamps(folder):
    data = ROOT / "tests/publish/stamped/set/SHA256SUMS.sig"
    save("stamp", data.with_suffix(".sig.tsr").read_bytes())
    save("stamp", run(folder, "openssl", "ts", "-reply", "-in", f"{data}.tsr", "-token_out"))
    for key, digest in [("rsa:2048", "sha256"), ("ec -pkeyopt ec_paramgen_curve:P-384", "sha384")]:
        save("stamp", run(folder, "sh", "-ec", AUTHORITY, key, digest, data))


def acceptances(folder):
    run(folder, PROOFMARK, "keygen", "-o", "reviewer")
    terms = [ROOT / "evidence/write-approved.jsonl", "--allow-unsigned", "--policy", ROOT / "fuzz/acceptance.toml"]
    report = subprocess.run([PROOFMARK, "verify", *terms, "--format", "json"], capture_output=True).stdout
    for finding in json.loads(report)["results"][0]["findings"]:
        choice = ["--code", finding["code"], "--says", finding["message"], "--until", "3000d"]
        run(folder, PROOFMARK, "accept", *terms, *choice, "--reason", "Seen.", "--key", "reviewer", "-o", "accepted/")
    for file in Path(folder, "accepted").iterdir():
        save("acceptance", file.read_bytes())
        save("acceptance", compact(json.loads(file.read_bytes())["acceptance"]))


def policies():
    for pattern in ["evidence/**/*.toml", "examples/**/*.toml", "benches/**/*.toml", "fuzz/acceptance.toml"]:
        for file in ROOT.glob(pattern):
            save("policy", file.read_bytes())
    for page in ROOT.glob("docs/*.md"):
        for example in re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL):
            save("policy", example)


witnessed()
scopes()
policies()
with tempfile.TemporaryDirectory() as scratch:
    stamps(scratch)
    acceptances(scratch)
