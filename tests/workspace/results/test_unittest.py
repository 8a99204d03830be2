import pytest

from graphcycle.workspace.checks import Selection
from tests.support.results import statuses

SUITE = {
    "test_a.py": """import unittest
class A(unittest.TestCase):
    def test_bad(self): self.assertEqual(1, 2)
    def test_good(self): pass
    @unittest.skip("no")
    def test_skipped(self): pass
    @unittest.expectedFailure
    def test_expected(self): assert 0
    def test_parts(self):
        for number in (0, 1):
            with self.subTest(number): assert number
class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no database")
    def test_unreached(self): pass
if __name__ == "__main__": unittest.main()
""",
    "test_broken.py": "import absent\n",
}
STATUSES = {
    "test_a.py::A::test_bad": "failed",
    "test_a.py::A::test_good": "passed",
    "test_a.py::A::test_skipped": "skipped",
    "test_a.py::A::test_expected": "skipped",
    "test_a.py::A::test_parts": "failed",
    "test_a.py::B::test_unreached": "failed",
}
OWN_SCRIPT = """import sys, unittest
result = unittest.TextTestRunner(failfast=True).run(unittest.defaultTestLoader.discover("."))
sys.exit(not result.wasSuccessful())
"""


@pytest.mark.parametrize(
    ("command", "broken"),
    [
        ("python -m unittest -f", ["test_broken.py"]),
        ("python test_a.py | tail -1", []),
        ("python run.py", ["test_broken.py"]),
        ("pytest", ["test_broken.py"]),
    ],
)
def test_every_result_is_seen_however_the_tests_are_started(run, command, broken):
    done = run(command, {**SUITE, "run.py": OWN_SCRIPT})
    assert (statuses(done), done.broken_files) == (STATUSES, broken)
    assert (done.finished, done.explained, done.result["outcome"]) == (True, True, "failed")
    assert done.tests["test_a.py::A::test_bad"][1:] == ("test_a.py", "test_bad", "AssertionError: 1 != 2")


def test_a_selection_runs_one_test(run):
    done = run("python -m unittest", SUITE, only=Selection(ids=["test_a.py::A::test_good"]))
    assert statuses(done) == {"test_a.py::A::test_good": "passed"}
    assert (done.selected, done.result["outcome"]) == (True, "passed")


@pytest.mark.parametrize("leave", ["os._exit(0)", "raise SystemExit(0)"])
def test_leaving_during_an_import_fails(run, leave):
    done = run("python -m unittest test_it", {"test_it.py": f"import os\n{leave}\n"})
    assert (done.finished, done.result["outcome"]) == (False, "failed")


def test_a_runner_of_the_projects_own_gives_no_results(run):
    script = """import unittest
class Runner:
    def run(self, suite): return suite.run(unittest.TestResult())
unittest.main("test_a", testRunner=Runner())
"""
    done = run("python run.py", {**SUITE, "run.py": script})
    assert (done.tests, done.result["status"]) == (None, 1)
