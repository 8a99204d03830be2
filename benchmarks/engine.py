"""What the engine adds to a cycle in a repository of 20,000 files. It has no target."""

import statistics
import time

from benchmarks.cycle import one_fix
from benchmarks.stage import at_most, command, large_repo, medians, throwaway_home
from tests.support.cast import FILES, Cast
from tests.support.mcp import Client
from tests.support.repos import graphcycle_json


def outside_engine(report):
    """Time in agents and checks. Tests run beside the critique, so only the longer of the two counts."""
    seconds = sum(each["seconds"] for each in report["checks"] if each["what"] == "gate")
    seconds += sum(each["seconds"] or 0 for each in report["calls"] if each["step"] != "critique")
    reviews = (each["seconds"] for each in report["calls"] if each["step"] == "critique")
    tests = (each["seconds"] for each in report["checks"] if each["what"] == "tests")
    return seconds + sum(map(max, reviews, tests))


def engine_row(home, cast):
    root = large_repo(home / "large", FILES)
    engine, status = [], []
    with Client(root) as session:
        for number in range(5):
            start = time.perf_counter()
            one_fix(session, cast, f"Change {number}")
            engine.append(time.perf_counter() - start - outside_engine(graphcycle_json(root, "show")))
            status += medians(command("git", "status", cwd=root), rounds=5)
    return at_most(
        "Engine time, one fix, 20,000 files / git status",
        statistics.median(engine),
        statistics.median(status),
        None,
    )


def rows():
    with throwaway_home() as home:
        cast = Cast(home)
        cast.configure(arbiter=None)
        yield engine_row(home, cast)
