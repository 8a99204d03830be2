"""A writer changes a manifest, and the engine does the rest. The registry is on loopback."""

import json
import os

import pytest

from tests.support import registry
from tests.support.networks import in_own_network
from tests.support.programs import require
from tests.support.repos import commit, git, graphcycle, graphcycle_json, make_repo, write
from tests.workspace.trial.helpers import shell

pytestmark = pytest.mark.in_process

NODE_CHECKS = "[checks]\ngate = ['true']\ntest = ['for test in tests/*.js; do node $test || exit; done']\n"
PYPROJECT = '[project]\nname = "calc"\nversion = "{}"\nrequires-python = ">=3.11"\ndependencies = {}\n'
TEST = {
    "tests/test_calc.py": "import unittest\n"
    "class Calc(unittest.TestCase):\n    def test_it(self):\n        import calc\n"
}


def package_json(*names):
    return {"package.json": json.dumps({"name": "app", "dependencies": dict.fromkeys(names, "1")})}


def using(*names):
    """The manifest with these packages, and code with a test that uses the last."""
    new = names[-1]
    return package_json(*names) | {
        f"{new}.js": f"require('{new}')\n",
        f"tests/{new}.js": f"require('../{new}')\n",
    }


def node_project(home, install):
    registry.serve()
    files = {".graphcycle.toml": NODE_CHECKS, ".gitignore": "node_modules\n", **using("one")}
    root = make_repo(home / "my app", files)
    shell(root, install)
    commit(root, {})
    return root


def uv_project(home, gate):
    registry.serve()
    checks = f"[checks]\ngate = ['{gate}']\ntest = ['uv run python -m unittest discover tests']\n"
    files = {".graphcycle.toml": checks, "pyproject.toml": PYPROJECT.format(1, []), "tests/test_old.py": ""}
    root = make_repo(home / "calc", files)
    shell(root, "uv sync")
    commit(root, {})
    return root


def assert_untroubled(root, run):
    shown = graphcycle_json(root, "show", run["run"])
    assert (shown["state"], shown["questions"], shown["findings"]) == ("done", [], []), shown


@in_own_network
def test_a_new_npm_package_is_locked_installed_and_named(home, cast):
    root = node_project(home, "npm install --no-audit")
    cast.will("spec", reply={"scope": ["package.json", "two.js"]})
    cast.will("write", files=using("one", "two"))
    run = graphcycle_json(root, "run", "Use two", status=None)
    assert_untroubled(root, run)
    assert cast.steps() == ["spec", "write", "critique"]
    assert "node_modules/two" in git(root, "show", "HEAD:package-lock.json")
    assert not (root / "node_modules/two").exists()
    assert "two" in cast.calls("critique")[0]["prompt"].partition("New packages")[2][:200]
    receipt = graphcycle_json(root, "receipt")
    assert (receipt["fresh"], receipt["new_packages"]) == (True, ["two"])
    assert "new packages: two" in json.dumps(run)


@in_own_network
def test_a_package_that_cannot_be_resolved_goes_back_to_the_writer(home, cast):
    root = uv_project(home, "true")
    uses_two = {"calc.py": "import two\n", **TEST}
    cast.will("write", files={"pyproject.toml": PYPROJECT.format(1, ["tow"]), **uses_two})
    cast.will("write", files={"pyproject.toml": PYPROJECT.format(1, ["two"])})
    assert_untroubled(root, graphcycle_json(root, "run", "Use two", status=None))
    assert "$ uv lock\n" in cast.calls("write")[1]["prompt"]
    assert "tow" in cast.calls("write")[1]["prompt"]
    shell(root, "uv lock --check")


@in_own_network
def test_a_lock_file_that_the_gate_itself_updates_is_part_of_the_change(home, cast):
    root = uv_project(home, "uv run true")
    commit(root, {"pyproject.toml": PYPROJECT.format(2, [])})
    cast.will("spec", reply={"scope": ["calc.py"]})
    cast.will("write", files={"calc.py": "", **TEST})
    assert_untroubled(root, graphcycle_json(root, "run", "Add calc", status=None))
    assert 'version = "2"' in git(root, "show", "HEAD:uv.lock")
    assert git(root, "status", "--short") == ""


@in_own_network
def test_finishing_the_users_change_locks_it_with_no_call_to_the_writer(home, cast):
    root = uv_project(home, "uv run --locked true")
    write(
        root,
        {"pyproject.toml": PYPROJECT.format(1, ["two"]), "calc.py": "import two\n", **TEST},
    )
    assert_untroubled(root, graphcycle_json(root, "review", "--fix", status=None))
    assert cast.steps() == ["critique"]
    assert graphcycle_json(root, "receipt")["in_place"] is None
    shell(root, "uv lock --check")


@pytest.fixture
def pnpm(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{require('pnpm').parent}")


@in_own_network
def test_three_chained_tasks_in_a_pnpm_project_need_no_question_and_no_install(home, cast, pnpm):
    root = node_project(home, "CI=true pnpm install")
    cast.will("write", files=using("one", "two"))
    cast.will("write", files=using("one", "two", "three"), shell="node two.js")
    cast.will(
        "write",
        files={"all.js": "require('three')\n", "tests/all.js": "require('../all')\n"},
        shell="node all.js",
    )
    graphcycle(root, "task", "add", "Use two")
    graphcycle(root, "task", "add", "Use three", "--after", "T1")
    graphcycle(root, "task", "add", "Use all", "--after", "T2")
    for _ in range(3):
        graphcycle(root, "loop", "--once")
    tasks = [graphcycle_json(root, "task", "show", task) for task in ("T1", "T2", "T3")]
    assert [(task["column"], task["questions"]) for task in tasks] == [("ready", [])] * 3, tasks
    assert (cast.steps().count("write"), cast.steps().count("triage")) == (3, 0)
    assert os.path.exists(f"{tasks[0]['worktree']}/node_modules/two/index.js")
    assert not (root / "node_modules/two").exists()


@in_own_network
def test_checks_that_run_in_place_have_the_packages_that_a_run_adds(home, cast):
    root = node_project(home, "npm install --no-audit")
    only_here = 'test "$PWD" = "$HOME/my app"'
    cast.will("write", files=using("one", "two"))
    run = graphcycle_json(root, "run", "Use two", "--gate", only_here, status=None)
    assert_untroubled(root, run)
    assert "in the work tree" in run["next"]
    assert not (root / "node_modules/two").exists()


def unusable_manager(home):
    """The lock file is Bun's, which is not installed."""
    files = {
        ".graphcycle.toml": NODE_CHECKS,
        ".gitignore": "node_modules\n",
        "bun.lock": "{}",
        **using("one"),
    }
    root = make_repo(home / "my app", files)
    write(root, {"node_modules/one/index.js": ""})
    return root


def test_a_package_that_could_not_be_locked_is_never_done(home, cast):
    root = unusable_manager(home)
    cast.will("write", files=package_json("one", "two") | {"a.js": "", "tests/a.js": "require('../a')"})
    stopped = graphcycle_json(root, "run", "Declare two", status=3)
    assert "bun install" in json.dumps(stopped["questions"])


def test_a_hidden_break_is_found_though_a_newer_lock_file_cannot_be_installed(home, cast):
    root = unusable_manager(home)
    commit(root, {"sum.js": "exports.sum = 2", "tests/sum.js": "process.exit(require('../sum').sum - 2)"})
    graphcycle(root, "gate")
    commit(root, {"bun.lock": "{ }"})
    cast.will(
        "write",
        files={"sum.js": "exports.sum = 3", "tests/sum.js": "process.exit(require('../sum').sum - 3)"},
    )
    shown = graphcycle_json(root, "run", "Tidy up", "--passes", "1", status=None)
    assert "in the work tree" in json.dumps(graphcycle_json(root, "receipt", status=None))
    assert shown["findings"][0]["title"].startswith("An old test fails")
