#!/usr/bin/env python3
"""A second verifier of a bundle's chain, parts and seal, written from docs/format.md alone.

Usage: verify.py ALLOWED_SIGNERS BUNDLE...

Prints one line per bundle: a verdict, a tab, the path, a tab and the reason. The verdict is `trusted`,
`stranger` (intact, but its key is not listed), `altered` or `unreadable`.
Exits with 1 if any is altered, else 2 if any is unreadable, else 3 if any is a stranger's, else 0.
Needs the PyPI package `rfc8785` and `ssh-keygen`. It does not check skeletons or run any check on the session.
"""

import base64
import hashlib
import json
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import rfc8785

P = 2**255 - 19
ORDER = 2**252 + 27742317777372353535851937790883648493
Y8 = 0x7A03AC9277FDC74EC6CC392CFA53202A0F67100D760B3CBA4FD84D3D706A17C7
SMALL_ORDER_Y = {0, 1, P - 1, Y8, P - Y8}


class Altered(Exception):
    pass


class Unreadable(Exception):
    pass


def need(condition, reason):
    if not condition:
        raise Altered(reason)


def digest(value):
    return hashlib.sha256(rfc8785.dumps(value)).hexdigest()


def same(a, b):
    """Equality in JSON's terms: in Python, True == 1."""
    return rfc8785.dumps(a) == rfc8785.dumps(b)


def has(value, required, optional=()):
    return isinstance(value, dict) and set(required) <= set(value) <= {*required, *optional}


def parse(line):
    try:
        value = json.loads(line.decode("utf-8"))
        canonical = rfc8785.dumps(value)
    except (ValueError, RecursionError) as error:
        raise Altered(f"not canonical JSON: {error}") from None
    need(canonical == line, "not canonical JSON")
    return value


def is_json(text):
    try:
        json.loads(text, parse_int=str, parse_constant=lambda name: int(name))
    except (ValueError, RecursionError):
        return False
    return True


def check_part(part, item):
    need(isinstance(part, list) and [type(x) for x in part] == [str, str], "a part is not [pointer, digest]")
    need(re.fullmatch("[0-9a-f]{64}", part[1]), "a part's digest is not 64 hex digits")
    if item is None:
        return
    need(isinstance(item, list) and len(item) in (2, 3), "an opening has the wrong shape")
    need(isinstance(item[0], str) and re.fullmatch("[0-9a-f]{32}", item[0]), "a salt is not 32 hex digits")
    if len(item) == 3:
        need(item[2] == "verbatim" and isinstance(item[1], str) and is_json(item[1]), "a verbatim part is not JSON")
    need(digest(item) == part[1], "a part does not match its digest")


def check_entry(line, seq, prev):
    need(has(line, ["entry", "open"]), "not an entry line")
    entry, opened = line["entry"], line["open"]
    need(has(entry, ["seq", "prev", "kind", "body", "parts"], ["derived", "at"]), "wrong members in the entry")
    need(same(entry["seq"], seq), "wrong seq")
    need(same(entry["prev"], prev), "wrong prev")
    need(isinstance(entry["kind"], str) and isinstance(entry.get("at", ""), str), "kind or at is not a string")
    need((entry["kind"] == "header") == (seq == 0), "the header is not first and alone")
    need(isinstance(entry["parts"], list) and isinstance(opened, list), "parts or open is not an array")
    need(len(entry["parts"]) == len(opened), "parts and open differ in length")
    for part, item in zip(entry["parts"], opened):
        check_part(part, item)
    return entry


def strings(data, count):
    """Splits data into exactly `count` SSH strings."""
    found = []
    for _ in range(count):
        need(len(data) >= 4, "the signature is cut short")
        end = 4 + struct.unpack(">I", data[:4])[0]
        need(len(data) >= end, "the signature is cut short")
        found.append(data[4:end])
        data = data[end:]
    need(not data, "bytes follow the signature")
    return found


def check_spelling(armoured):
    """Refuses what ssh-keygen would let through."""
    try:
        blob = base64.b64decode("".join(armoured.split("\n")[1:-2]), validate=True)
    except ValueError:
        raise Altered("the signature is not base64") from None
    text = base64.b64encode(blob).decode()
    lines = "".join(text[i : i + 70] + "\n" for i in range(0, len(text), 70))
    need(armoured == f"-----BEGIN SSH SIGNATURE-----\n{lines}-----END SSH SIGNATURE-----\n", "misspelt signature")
    need(blob[:10] == b"SSHSIG\0\0\0\1", "not an SSHSIG of version 1")
    key, _, reserved, _, signature = strings(blob[10:], 5)
    (key_type, point), (_, signed) = strings(key, 2), strings(signature, 2)
    need(key_type == b"ssh-ed25519" and not reserved, "not Ed25519, or the reserved field is in use")
    need(int.from_bytes(point, "little") % 2**255 % P not in SMALL_ORDER_Y, "the key has small order")
    need(int.from_bytes(signed[32:], "little") < ORDER, "the scalar is not reduced")


def check_signature(message, armoured, namespace, allowed):
    """Returns the trusted signer's name, or None for a stranger."""
    check_spelling(armoured)
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(armoured)
        file.flush()

        def keygen(*args):
            return subprocess.run(["ssh-keygen", "-Y", *args, "-s", file.name], input=message, capture_output=True)

        need(keygen("check-novalidate", "-n", namespace).returncode == 0, "the signature does not verify")
        for name in keygen("find-principals", "-f", allowed).stdout.decode().splitlines():
            if keygen("verify", "-f", allowed, "-I", name, "-n", namespace).returncode == 0:
                return name
    return None


def verify(data, allowed):
    need(data.endswith(b"\n"), "no final line feed")
    *lines, last = data[:-1].split(b"\n")
    need(lines, "no entries")
    head = header = None
    for seq, line in enumerate(lines):
        try:
            entry = check_entry(parse(line), seq, head)
        except Altered as error:
            raise Altered(f"line {seq + 1}: {error}") from None
        head = digest(entry)
        if seq == 0:
            header = entry["body"]
            need(isinstance(header, dict) and type(header.get("format")) is int, "the header states no format")
            if header["format"] > 1:
                raise Unreadable(f"it is in format {header['format']}")
            need(header["format"] == 1, "the header is not of format 1")

    last = parse(last)
    need(has(last, ["seal", "signature"]) and isinstance(last["signature"], str), "the last line is not a seal")
    seal = last["seal"]
    need(has(seal, ["entries", "format", "head", "session", "time"]), "wrong members in the seal")
    need(isinstance(seal["time"], str), "the seal's time is not a string")
    for name, value in {"entries": len(lines), "format": 1, "head": head, "session": header.get("session")}.items():
        need(same(seal[name], value), f"the seal has the wrong {name}")
    namespace = "proofmark-witness" if header.get("made_by") == "witness" else "proofmark-seal"
    return check_signature(rfc8785.dumps(seal), last["signature"], namespace, allowed)


def main(allowed, *paths):
    verdicts = set()
    for path in paths:
        try:
            signer = verify(Path(path).read_bytes(), allowed)
            verdict, reason = ("trusted", f"sealed by {signer}") if signer else ("stranger", "intact, key not listed")
        except Altered as error:
            verdict, reason = "altered", error
        except (Unreadable, OSError) as error:
            verdict, reason = "unreadable", error
        verdicts.add(verdict)
        print(verdict, path, reason, sep="\t")
    return next((code for code, name in enumerate(["altered", "unreadable", "stranger"], 1) if name in verdicts), 0)


if __name__ == "__main__":
    if len(sys.argv) < 3 or not Path(sys.argv[1]).is_file():
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    sys.exit(main(*sys.argv[1:]))
