"""Score the check resolver against labelled repositories.

    python benchmarks/resolver_score.py CASES.json CHECKOUTS

CHECKOUTS holds one folder per case, named `owner+name`. Nothing is fetched or run.
docs/finding-checks.md describes the cases file. The exit status is 1 below the target.
"""

import argparse
import json
import re
import sys
import time
from pathlib import Path

from graphcycle.workspace.checks.discovery import discover

TARGET = 0.9


def matches(patterns, command):
    return any(re.search(pattern, command) for pattern in patterns)


def commands(choice):
    return [part.strip() for command in choice["commands"] for part in command.split("&&")] if choice else []


def judge(case, found):
    """(whether a chosen or offered gate is rejected, the gate is right, the test command is right)."""
    gate, test = commands(found["gate"]["chosen"]), commands(found["test"]["chosen"])
    offered = [command for choice in found["gate"]["candidates"] for command in commands(choice)]
    unsafe = any(matches(case["reject"], command) for command in offered)
    accepted = all(matches(case["accept_any"], command) for command in gate) if gate else case["may_ask"]
    test_right = any(matches(case["test_any"], command) for command in test) if test else not case["test_any"]
    return unsafe, accepted and not unsafe, test_right


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("checkouts", type=Path)
    arguments = parser.parse_args()
    results, slowest = [], 0.0
    for case in json.loads(arguments.cases.read_text("utf-8-sig"))["repos"]:
        root = arguments.checkouts / case["repo"].replace("/", "+")
        if not root.is_dir():
            parser.error(f"{root} is missing; check out {case['repo']} there")
        started = time.perf_counter()
        found = discover(root)
        slowest = max(slowest, time.perf_counter() - started)
        unsafe, gate_right, test_right = result = judge(case, found)
        results.append(result)
        verdict = "UNSAFE" if unsafe else "right" if gate_right and test_right else "WRONG"
        gate, test = (commands(found[role]["chosen"]) or "asks" for role in ("gate", "test"))
        print(f"{verdict:6} {case['repo']}: gate {gate}, test {test}")
    unsafe, gates, tests = map(sum, zip(*results, strict=True))
    print(f"{len(results)} repositories: {unsafe} unsafe, {gates} gates right, {tests} test commands right")
    print(f"slowest: {slowest * 1000:.0f} ms")
    return 0 if not unsafe and min(gates, tests) >= TARGET * len(results) else 1


if __name__ == "__main__":
    sys.exit(main())
