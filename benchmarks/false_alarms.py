"""Run the test-integrity rules over real commits, and print each alarm to be judged.

    python benchmarks/false_alarms.py --each 10 --skip 0 CLONE...

From each clone it takes the newest commits, merges aside, that take a line out of an existing file of
tests. No other commit can lose a test, so these are the ones where a false alarm is likely.
"""

import argparse
import time
from itertools import islice
from pathlib import Path

from graphcycle.workspace.risk import triggers

from graphcycle.errors import Refused
from graphcycle.rules.path_kinds import is_test
from graphcycle.workspace.git import Repo, git, tree_of
from graphcycle.workspace.git.changes import changes
from graphcycle.workspace.integrity import weakened
from graphcycle.workspace.integrity.source import language_of


def commits_that_edit_tests(repo):
    for commit in git(repo, "rev-list", "--no-merges", "--min-parents=1", "HEAD").decode().split():
        try:
            rows = git(repo, "diff-tree", "-r", "--numstat", f"{commit}^", commit).decode().splitlines()
        except Refused:  # A partial clone lacks some files.
            continue
        edited = [path for _, deleted, path in (row.split("\t") for row in rows) if deleted not in ("0", "-")]
        if any(is_test(path) and language_of(path) for path in edited):
            yield commit


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", nargs="+", type=Path)
    parser.add_argument("--each", type=int, default=10, help="commits to take from each clone")
    parser.add_argument("--skip", type=int, default=0, help="commits to pass over first")
    options = parser.parse_args()
    seconds, alarmed, triggered = [], 0, 0
    for clone in options.clones:
        repo = Repo(clone)
        for commit in islice(commits_that_edit_tests(repo), options.skip, options.skip + options.each):
            base, tree = tree_of(repo, f"{commit}^"), tree_of(repo, commit)
            changed = changes(repo, base, tree)
            started = time.perf_counter()
            problems = weakened(repo, base, tree, changed, [])
            seconds.append(time.perf_counter() - started)
            reasons = triggers(changed)
            alarmed += bool(problems)
            triggered += bool(reasons)
            if problems or reasons:
                print(clone, git(repo, "log", "-1", "--format=%h %s", commit).decode().strip())
            for problem in problems:
                print(f"  {problem['path']}: {problem['title']}\n    {problem['evidence'][:200]!r}")
            for reason in reasons:
                print(f"  (trigger) {reason}")
    print(f"{len(seconds)} commits, {alarmed} with an alarm, {triggered} with a trigger")
    print(f"median {sorted(seconds)[len(seconds) // 2]:.3f} s, slowest {max(seconds):.3f} s")


if __name__ == "__main__":
    main()
