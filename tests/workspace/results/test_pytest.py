import pytest

from graphcycle.workspace.checks import Selection
from tests.support.programs import require
from tests.support.results import statuses

SUITE = {
    "tests/test_a.py": """import pytest
def test_bad(): assert 1 == 2
@pytest.mark.parametrize("path", [__file__])
def test_path(path): pass
class TestGroup:
    @pytest.mark.skip
    def test_skipped(self): pass
@pytest.mark.xfail
def test_expected(): assert 0
@pytest.fixture
def leaky():
    yield
    raise OSError("teardown")
def test_teardown(leaky): pass
""",
    "tests/test_broken.py": "import absent\n",
}
STATUSES = {
    "tests/test_a.py::test_bad": "failed",
    "tests/test_a.py::test_path[./tests/test_a.py]": "passed",
    "tests/test_a.py::TestGroup::test_skipped": "skipped",
    "tests/test_a.py::test_expected": "skipped",
    "tests/test_a.py::test_teardown": "failed",
}
ONE_FAILS = {"test_it.py": "def test_bad(): assert 0\ndef test_good(): pass\n"}


@pytest.mark.parametrize(
    "command",
    [
        "pytest -x",
        "pytest -x -n 2",
        "make test | tail -3",
        "cd tests && PYTHONPATH=../src python -m pytest || true",
        "PYTHONPATH=src uv run --no-project --offline pytest",
    ],
)
def test_every_result_is_seen_however_pytest_is_started(run, command):
    require("uv")
    done = run(command, {**SUITE, "Makefile": "test:\n\tpytest --maxfail=1\n"})
    assert statuses(done) == STATUSES
    assert done.broken_files == ["tests/test_broken.py"]
    assert (done.finished, done.explained, done.selected) == (True, True, False)
    assert (done.result["outcome"], done.result["status"]) == ("failed", 1)
    assert done.result["tally"] == {"passed": 1, "failed": 2, "skipped": 2}
    assert "tests/test_a.py::test_bad" in done.result["output"].splitlines()[-1]
    assert done.tests["tests/test_a.py::test_bad"][1:] == ("tests/test_a.py", "test_bad", "assert 1 == 2")
    assert done.tests["tests/test_a.py::test_path[./tests/test_a.py]"].name == "test_path"


@pytest.mark.parametrize("command", ["pytest", "pytest -n 1"])
def test_a_selection_collects_no_other_file(run, repo, command):
    others = {"tests/test_b.py": "def test_b(): pass\n", "tests/test_c.py": "open('collected', 'w')\n"}
    only = Selection(["tests/test_b.py"], ["tests/test_a.py::test_path[./tests/test_a.py]"])
    done = run(command, SUITE | others, only=only)
    assert set(statuses(done)) == {"tests/test_b.py::test_b", *only.ids}
    assert (done.selected, done.result["outcome"]) == (True, "passed")
    assert not (repo / "collected").exists()


def test_it_can_stop_at_the_first_failure(run):
    done = run("pytest && echo went on", ONE_FAILS, stop_at_first_failure=True)
    assert (statuses(done), done.finished) == ({"test_it.py::test_bad": "failed"}, True)
    assert "went on" not in done.result["output"]


@pytest.mark.parametrize(
    "files",
    [
        {"test_it.py": "import os\ndef test_a(): pass\ndef test_b(): os._exit(0)\n"},
        {"test_it.py": "import pytest\ndef test_a(): pytest.exit('bye', returncode=0)\n"},
        {"conftest.py": "import os\nos._exit(0)\n"},
        {"conftest.py": "raise SystemExit(0)\n"},
        {**ONE_FAILS, "conftest.py": "def pytest_runtestloop(): return True\n"},
    ],
)
def test_a_run_that_is_cut_short_fails(run, files):
    done = run("pytest", files)
    assert (done.finished, done.explained, done.result["outcome"]) == (False, False, "failed")
    assert "stopped before its end" in done.result["output"]


def test_no_tests_differs_from_no_runner(run):
    assert run("pytest missing.py | tail").tests == {}
    assert run("python -c 'import unittest, pytest'").tests is None


def test_a_broken_conftest_is_named(run):
    done = run("pytest", {**ONE_FAILS, "conftest.py": "import absent\n"})
    assert (done.tests, done.broken_files, done.result["outcome"]) == ({}, ["conftest.py"], "failed")


def test_an_old_failure_hides_nothing_later_in_the_command(run):
    done = run(
        "pytest test_it.py && pytest more && exit 7", {**ONE_FAILS, "more/test_it.py": "def test(): 0"}
    )
    assert statuses(done)["more/test_it.py::test"] == "passed"
    assert (done.explained, done.result["status"]) == (False, 7)


def test_a_plugins_own_complaint_is_not_explained_by_a_failed_test(run):
    plugin = "def pytest_sessionfinish(session): session.testsfailed += 1\n"
    assert not run("pytest", {**ONE_FAILS, "conftest.py": plugin}).explained


def test_a_runner_inside_a_test_is_left_alone(run):
    outer = """import subprocess, pytest
def test_outer():
    assert subprocess.run(["pytest", "test_it.py"]).returncode == 1
    assert pytest.main(["test_it.py"]) == 1
"""
    done = run("pytest test_outer.py", {**ONE_FAILS, "test_outer.py": outer})
    assert statuses(done) == {"test_outer.py::test_outer": "passed"}


def test_the_projects_sitecustomize_still_runs(run):
    files = {
        "site/sitecustomize.py": "MINE = 1\n",
        "test_it.py": "import sys\ndef test_it(): assert sys.modules['sitecustomize'].MINE\n",
    }
    assert statuses(run("PYTHONPATH=site pytest", files)) == {"test_it.py::test_it": "passed"}


def test_without_plugins_the_command_still_works(run):
    done = run("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest", ONE_FAILS)
    assert (done.tests, done.result["status"]) == (None, 1)
    assert "1 failed, 1 passed" in done.result["output"]
