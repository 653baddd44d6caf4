#!/usr/bin/env python3
"""run.py SCRATCH [COUNT [SEED]]: builds COUNT mutants into one copy of the project, and tests each in turn."""

import json
import os
import random
import resource
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from mutate import RUNTIME, mutants, mutated

ROOT = Path(__file__).resolve().parents[2]

SOURCES = [
    "src/checks/witness/*.rs",
    "src/checks/state/[chlos]*.rs",
    "src/checks/values/hidden.rs",
    "src/checks/accept.rs",
    "src/checks/reviewed.rs",
    "src/verify/scope/*.rs",
    "src/sets/stamps/check.rs",
    "src/witness/gate/*.rs",
]

TESTS = [
    "reconcile::",
    "sessions::witnessed",
    "policy::accept",
    "policy::reviewed",
    "policy::shared_state",
    "policy::state",
    "policy::together",
    "recorder::scope",
    "recorder::enforcing",
    "publish::stamps",
    "witness::enforce",
    "checks::witness",
]

# A test that takes more CPU seconds than this is left out, and one that takes this much longer with a mutant hangs.
QUICK, HANGS = 1.5, 30


def choose(count, seed):
    """Mutants that do not overlap, by number. A finding that is dropped comes first, since that makes a pass."""
    paths = sorted(str(path.relative_to(ROOT)) for pattern in SOURCES for path in ROOT.glob(pattern))
    every = [(path, mutant) for path in paths for mutant in mutants((ROOT / path).read_text())]
    random.Random(seed).shuffle(every)
    every.sort(key=lambda pair: pair[1].kind != "drop a finding")
    chosen = []
    for path, new in every:
        if not any(path == own and new.start < old.end and old.start < new.end for own, old in chosen):
            chosen.append((path, new))
    print(f"{count} of {len(every)} mutants")
    return dict(enumerate(sorted(chosen[:count])))


def copy_project(scratch):
    for name in subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines():
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, scratch / name)
    with open(scratch / "src/lib.rs", "a") as library:
        library.write(RUNTIME)
    home = scratch / "tests/support/home.rs"
    passed_on = '.env_clear().envs(std::env::vars().filter(|(name, _)| name.starts_with("MUTANT")))'
    home.write_text(home.read_text().replace(".env_clear()", passed_on))


def lines_of(path, mutant):
    text = (ROOT / path).read_text()
    return range(text.count("\n", 0, mutant.start) + 1, text.count("\n", 0, mutant.end) + 2)


def build(scratch, chosen):
    """The test programs. Mutants that do not compile are taken out of `chosen`."""
    paths = {path for path, _ in chosen.values()}
    while True:
        for path in paths:
            own = [(number, mutant) for number, (own, mutant) in chosen.items() if own == path]
            (scratch / path).write_text(mutated((ROOT / path).read_text(), own))
        command = ["cargo", "test", "--lib", "--test", "suite", "--no-run", "--message-format", "json"]
        built = subprocess.run(command, cwd=scratch, capture_output=True, text=True)
        said = [json.loads(line) for line in built.stdout.splitlines()]
        if built.returncode == 0:
            return [line["executable"] for line in said if line.get("executable") and line["profile"]["test"]]
        errors = [line["message"] for line in said if line.get("message", {}).get("level") == "error"]
        places = {(span["file_name"], span["line_start"]) for error in errors for span in error["spans"]}
        broken = [n for n, (path, own) in chosen.items() if any((path, line) in places for line in lines_of(path, own))]
        if not broken:
            sys.exit("".join(error["rendered"] for error in errors) + built.stderr)
        for number in broken:
            del chosen[number]


def passes(scratch, test, **variables):
    program, name = test
    command = ["timeout", "-s", "KILL", str(HANGS), program, "--include-ignored", "--exact", name]
    return subprocess.run(command, cwd=scratch, env={**os.environ, **variables}, capture_output=True).returncode == 0


def survey(scratch, programs):
    """Each quick test with the mutants that it comes to, the quickest first."""
    tests, reached = [], scratch / "reached"
    cpu_seconds = lambda: sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for program in programs:
        listed = subprocess.check_output([program, "--list", "--format", "terse", *TESTS], text=True)
        for test in [(program, line.removesuffix(": test")) for line in listed.splitlines()]:
            reached.write_text("")
            start = cpu_seconds()
            if not passes(scratch, test, MUTANTS_REACHED=str(reached)):
                print(f"left out, since it fails with no mutant: {test[1]}")
            elif (cost := cpu_seconds() - start) <= QUICK:
                tests.append((cost, test, set(map(int, reached.read_text().split()))))
    return [(test, numbers) for _, test, numbers in sorted(tests)]


def main(scratch, count=130, seed=1):
    scratch, chosen, outcomes = Path(scratch).resolve(), choose(int(count), int(seed)), Counter()
    copy_project(scratch)
    tests = survey(scratch, build(scratch, chosen))
    for number, (path, mutant) in chosen.items():
        reaching = (test for test, numbers in tests if number in numbers)
        survives = all(passes(scratch, test, MUTANT=str(number)) for test in reaching)
        outcomes["survived" if survives else "caught"] += 1
        if survives:
            change = " ".join(mutant.replacement.split())
            print(f"MUTANT={number} {path}:{lines_of(path, mutant)[0]}: {mutant.kind}: {change}", flush=True)
    print(dict(outcomes))


if __name__ == "__main__":
    main(*sys.argv[1:])
