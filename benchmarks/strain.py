"""Many writers at once, and a check that floods its output."""

import subprocess
import sys
from contextlib import ExitStack

from benchmarks import soak_flood
from benchmarks.stage import Row, at_most, throwaway_home
from graphcycle.app.project import open_project
from tests.support.repos import make_repo

WRITERS, EACH = 32, 100
WRITER = f"""
import pathlib, timeit
from graphcycle.app.team import mail
from graphcycle.app.project import open_project
from graphcycle.rules.identity import HUMAN
project = open_project(pathlib.Path.cwd())
input("ready\\n")
print(max(timeit.repeat(lambda: mail.send(project, HUMAN, "Hello"), number=1, repeat={EACH})))
"""


def stall_row():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with throwaway_home() as home, ExitStack() as stack:
        root = make_repo(home / "project", {})
        writers = [
            stack.enter_context(subprocess.Popen([sys.executable, "-c", WRITER], cwd=root, **pipes))
            for _ in range(WRITERS)
        ]
        for writer in writers:
            writer.stdout.readline()
        for writer in writers:
            writer.stdin.write(b"\n")
        worst = max(float(writer.stdout.read()) for writer in writers)
        assert open_project(root).journal.head() == WRITERS * EACH
    name = f"Worst stall, {WRITERS} processes appending {EACH} times each"
    return Row(name, f"{worst * 1000:,.0f} ms", "", "", "< 1,000 ms", worst < 1)


def rows():
    yield stall_row()
    large, small = (soak_flood.measure(size)[0] / 1e6 for size in (soak_flood.LARGE, soak_flood.SMALL))
    yield at_most("Peak memory, a check prints 1 GB / 1 MB", large, small, soak_flood.GROWTH, "MB")
