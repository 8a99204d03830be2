"""What the benchmarks share: a throwaway home, interleaved timing, and the row that each reports."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from tests.support.repos import git, make_repo

BIN = Path(sys.executable).parent
BARE = [sys.executable, "-I", "-S", "-c", "import json, sqlite3"]


class Row(NamedTuple):
    name: str
    ours: str
    peer: str
    ratio: str
    target: str
    met: bool | None
    """None where there is no target."""


def at_most(name, ours, peer, limit, unit="ms"):
    """A row for a ratio that must not exceed `limit`, if there is one. Times are given in seconds."""
    scale = 1000 if unit == "ms" else 1
    shown = (f"{each * scale:,.{2 if each * scale < 10 else 0}f} {unit}" for each in (ours, peer))
    target = (f"<= {limit}x", ours / peer <= limit) if limit else ("", None)
    return Row(name, *shown, f"{ours / peer:.2f}x", *target)


@contextmanager
def throwaway_home():
    """An environment built from nothing, so that no login or setting of yours takes part."""
    cache = Path.home() / ".cache"
    cache.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix="graphcycle-bench-", dir=cache, ignore_cleanup_errors=True
    ) as folder:
        home = Path(folder)
        (home / ".gitconfig").write_text(
            "[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n"
        )
        environment = {"HOME": folder, "PATH": f"{BIN}:/usr/bin:/bin", "LANG": "C.UTF-8"}
        with mock.patch.dict(
            os.environ, {**environment, "GRAPHCYCLE_HOME": f"{folder}/graphcycle"}, clear=True
        ):
            yield home


def command(*argv, cwd=None, stdin=b""):
    return lambda: subprocess.run(argv, cwd=cwd, input=stdin, capture_output=True, check=True)


def cpu_seconds():
    """Of this process and the children that it has waited for."""
    return sum(os.times()[:4])


def seconds(action, clock=time.perf_counter):
    start = clock()
    action()
    return clock() - start


def medians(*actions, rounds=15, clock=time.perf_counter):
    """Each action's median time. They take turns, so that a change in load hits all alike."""
    times = [[] for _ in actions]
    for _ in range(rounds + 1):
        for taken, action in zip(times, actions, strict=True):
            taken.append(seconds(action, clock))
    return [statistics.median(taken[1:]) for taken in times]


def large_repo(root, files):
    """A repository with 20,000 more files, as it is after some use."""
    make_repo(root, files | {f"src/{n // 100}/{n}.py": f"N = {n}\n" for n in range(20_000)})
    git(root, "gc", "--quiet")
    # Until the index is newer than its files, git rereads them all, which would flatter a ratio.
    time.sleep(1.1)
    git(root, "status")
    return root
