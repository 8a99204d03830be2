"""A task's checks run on the task's code, with the environment that the user's own tree has."""

import os
import sysconfig

import pytest

from tests.board.boards import Board
from tests.support.repos import commit, make_repo, write
from tests.workspace.experiments.projects import ADD, BOTH_TESTS, BROKEN_ADD, PYTEST, SUB, TEST_ADD, TESTS
from tests.workspace.trial.helpers import shell
from tests.workspace.trial.test_packages import UV_PROJECT

pytestmark = pytest.mark.in_process

CODE = "src/calc/__init__.py"
READS_ENV = "import pytest\n\n\n@pytest.fixture(autouse=True)\ndef settings():\n    open('.env').close()\n"


@pytest.fixture
def board(home, cast, monkeypatch):
    """A `src/` layout, installed as editable in the active `.venv`. Every test's set-up reads `.env`."""
    files = {
        "pyproject.toml": UV_PROJECT,
        CODE: ADD,
        TESTS: TEST_ADD,
        "tests/conftest.py": READS_ENV,
        ".gitignore": ".env\n.venv\n__pycache__\n",
        ".graphcycle.toml": f'[checks]\ngate = "true"\ntest = "python -m {PYTEST}"\n',
    }
    root = make_repo(home / "calc", files)
    shell(root, "uv venv -q && uv pip install -q --offline --python .venv -e .")
    [packages] = root.glob(".venv/lib/*/site-packages")
    write(packages, {"pytest.pth": sysconfig.get_path("purelib")})
    write(root, {".env": "MODE=test\n"})
    monkeypatch.setenv("VIRTUAL_ENV", str(root / ".venv"))
    monkeypatch.setenv("PATH", f"{root}/.venv/bin:{os.environ['PATH']}")
    return Board(root)


def test_a_broken_task_is_not_ready_until_it_is_mended(board, cast):
    cast.configure("[limits]\npasses = 1\n")
    cast.will("write", files={CODE: BROKEN_ADD + SUB, TESTS: BOTH_TESTS})
    cast.will("write", files={CODE: ADD + SUB})
    id = board.add("Add sub", brief="Add sub")
    board.tick()
    [failure] = board["R1"]["findings"]
    assert (board.columns(id), "AssertionError: 4" in failure["evidence"]) == (["blocked"], True)

    board.answer(id, "more")
    board.tick()
    tests = board["R1"]["evidence"]["tests"]
    assert (board.columns(id), board["R1"]["in_place"]) == (["ready"], None)
    assert [result["outcome"] for result in tests["results"]] == ["passed"]
    assert (tests["experiments"]["showing_count"], tests["experiments"]["still_passing"]) == (1, 1)


def test_what_the_user_mends_in_their_own_tree_reaches_a_task(project, cast):
    commit(
        project,
        {".gitignore": ".env\nnode_modules\n", "checks/gate.sh": "grep ok .env && cat node_modules/a\n"},
    )
    board = Board(project)
    id = board.add("Raise it", brief="Raise it")
    board.tick()
    for mended in ({".env": "MODE=no\n"}, {".env": "MODE=ok\n", "node_modules/a": "ok\n"}):
        assert board.columns(id) == ["blocked"]
        write(project, mended)
        board.answer(id, "retry")
        board.tick()
    assert board.columns(id) == ["ready"]
