"""A clean cycle's experiments and probes, against one bare run of the suite. In CPU time.

The checks are not confined here, since a sandbox keeps its processes' time to itself.
"""

from functools import partial

from benchmarks.stage import Row, at_most, command, cpu_seconds, medians, seconds, throwaway_home
from graphcycle.workspace import experiments
from tests.support.repos import git
from tests.workspace.experiments.projects import ADD, HONEST, PYTEST, PYTHON, TESTS, Project

FILES = 20
TESTS_EACH = 5
SUMMED = 3_000_000
"""About a twentieth of a second for each test."""
PROBE_SECONDS = 60
CLAMP = """

def clamp(value, low, high):
    if low > high:
        raise ValueError("low is above high")
    if value < low:
        return low
    return min(value, high)
"""
TEST_CLAMP = "\n\ndef test_clamp():\n    from calc import clamp\n\n    assert clamp(9, 1, 5) == 5\n"
CHANGES = {
    "a test of assertions alone": HONEST,
    "a test with set-up": {"calc.py": ADD + CLAMP, TESTS: PYTHON[TESTS] + TEST_CLAMP},
    "a new fixture": {
        **HONEST,
        "conftest.py": "import pytest\n\nfive = pytest.fixture(lambda: 5, name='five')\n",
    },
}


def slow_tests():
    """Half of the files run before the one that changes, and half after it."""
    text = "".join(f"def test_{number}():\n    assert sum(range({SUMMED}))\n" for number in range(TESTS_EACH))
    return {f"tests/test_{'az'[number % 2]}{number}.py": text for number in range(FILES)}


def measured(project, suite, change, limit):
    """Gives the row, and the arguments of `examine`."""
    git(project.root, "reset", "--quiet", "--hard", git(project.root, "rev-list", "--max-parents=0", "HEAD"))
    asked = (project.lab, project.base, project.change(CHANGES[change]), project.commands, [])
    bare = command("env", "PYTHONDONTWRITEBYTECODE=1", *PYTEST.split(), cwd=project.root)
    ours, alone = medians(partial(experiments.examine, *asked), bare, rounds=1, clock=cpu_seconds)
    return at_most(f"{suite}, {change}", ours, alone, limit), asked


def probe_row(asked):
    found, probed = experiments.examine(*asked), {}
    taken = seconds(lambda: probed.update(experiments.probe(*asked, found)), cpu_seconds)
    name = f"Probes: {probed['tried']} tried, {probed['untried']} not"
    return Row(name, f"{taken:.1f} s", "", "", f"<= {PROBE_SECONDS} s", taken <= PROBE_SECONDS)


def rows():
    with throwaway_home() as home:
        slow, instant = Project(home / "slow", PYTHON | slow_tests()), Project(home / "instant")
        yield measured(slow, "101 tests", "a test of assertions alone", 2)[0]
        row, asked = measured(slow, "101 tests", "a test with set-up", 2)
        yield row
        # These two have no target. A fixture can mask a break anywhere, and one test is all start-up.
        yield measured(slow, "101 tests", "a new fixture", None)[0]
        yield measured(instant, "1 test", "a test of assertions alone", None)[0]
        yield probe_row(asked)
