import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from graphcycle.app.board import bases, worktrees
from graphcycle.errors import Refused
from graphcycle.workspace.git import remotes
from tests.board.boards import NO_COST, Board, delivered
from tests.support.repos import commit, git, make_repo, write


@pytest.fixture
def board(project):
    return Board(project)


def squash_elsewhere(board, branch):
    """Merge on the remote, so that the user's own default branch knows nothing of it, and break a test."""
    remote = board.root.with_name("remote")
    git(board.root, "clone", "-q", ".", remote)
    git(board.root, "remote", "add", "origin", remote)
    git(remote, "merge", "--squash", f"origin/{branch}")
    failing = {"checks/test.sh": 'echo "FAILED $PWD/news"; exit 1\n', "news.txt": "From a teammate\n"}
    return commit(remote, failing, "Squashed")


def test_a_dependent_is_cut_from_its_prerequisite_and_restacked_after_a_squash(board, cast):
    cast.will("write", files={"app.py": "VALUE = 1\n"})
    cast.will("write", files={"app.py": "VALUE = 2\n"})
    cast.will("write", files={})
    first, second = board.add("First", brief="Brief"), board.add("Second", brief="Brief", after=["T1"])
    board.tick()
    assert board.columns(first, second) == ["ready", "outstanding"]
    board.tick()
    assert (board[second]["base"]["commit"], board[second]["base"]["task"]) == (board[first]["commit"], first)
    with pytest.raises(Refused, match="would push T1 too"):
        board.move(second, "in-review")

    merge, before = squash_elsewhere(board, board[first]["branch"]), board[second]["commit"]
    board.report(first, *delivered(board[first]["commit"], merge))
    with pytest.raises(Refused, match="its base, T1, has moved"):
        board.move(second, "in-review")
    board.tick()
    assert not Path(board[first]["worktree"]).exists()
    board.tick()
    assert "fails on the base too" in board.question(second)["text"]
    board.answer(second, "excuse")
    board.tick()
    task = board[second]
    assert (task["column"], task["run"], task["base"]["branch"]) == ("ready", "R3", "main")
    assert git(board.root, "diff", "-U0", f"{merge}...{task['branch']}", "--", "app.py").endswith(
        "-VALUE = 1\n+VALUE = 2"
    )
    assert git(board.root, "merge-base", before, task["branch"]) == before
    assert (board["R3"]["base"], board["R3"]["tree"]) == (
        merge,
        git(board.root, "rev-parse", f"{task['branch']}:"),
    )
    assert cast.steps()[6:] == ["write", "critique"] and "teammate" not in cast.calls()[-1]["prompt"]
    assert board.tick().taken == set()


def built(board, files, **options):
    """A ready task with a real branch, made without a run."""
    id = board.add(**options)
    task = worktrees.prepare(board.project, board[id])
    root = Path(task["worktree"])
    board.pretend(id, "ready")
    made = {name: task[name] for name in ("branch", "worktree", "base")}
    seen = {"run": "R0", "state": "done", "questions": [], "cost": NO_COST, "commit": commit(root, files)}
    board.report(id, ("worktree_made", made), ("run_seen", seen))
    return id, root


@pytest.mark.in_process
def test_a_moved_base_is_noticed_and_the_restack_keeps_uncommitted_work(board):
    _, lower = built(board, {"app.py": "VALUE = 1\n"})
    id, upper = built(board, {"other.py": "OTHER = 1\n"}, after=["T1"])
    assert bases.moved(board.project, [board[id]]) == []
    write(lower, {"app.py": "VALUE = 5\n"})
    git(lower, "commit", "-qa", "--amend", "--no-edit")
    write(upper, {"draft.txt": "Unsaved\n"})
    board.tick()
    assert board.columns(id) == ["outstanding"]
    task = worktrees.prepare(board.project, board[id])
    assert task["base"]["commit"] == git(lower, "rev-parse", "HEAD") == git(upper, "rev-parse", "HEAD^@")
    assert git(upper, "diff", "--name-only", "HEAD^", "HEAD").split() == ["draft.txt", "other.py"]
    assert ((upper / "app.py").read_text(), git(upper, "status", "--porcelain")) == ("VALUE = 5\n", "")


@pytest.mark.in_process
def test_no_commit_of_an_abandoned_prerequisite_is_left_to_be_pushed(board):
    first, _ = built(board, {"private.py": "KEY = 1\n"})
    id, upper = built(board, {"other.py": "OTHER = 1\n"}, after=[first])
    board.move(first, "abandoned")
    board.answer(id, "drop-t1")
    worktrees.prepare(board.project, board[id])
    assert git(upper, "log", "--format=", "--name-only", "main..") == "other.py"
    assert git(upper, "for-each-ref", "--format=%(objectname)", "refs/graphcycle") == board[id]["commit"]


@pytest.mark.in_process
def test_no_loop_runs_on_the_files_of_a_task(board):
    _, worktree = built(board, {"app.py": "VALUE = 1\n"})
    with pytest.raises(Refused, match="a task's worktree"):
        Board(worktree).tick()


@pytest.mark.in_process
def test_a_conflict_changes_nothing_until_the_human_has_chosen(board):
    _, lower = built(board, {"app.py": "VALUE = 1\n"})
    id, upper = built(board, {"app.py": "VALUE = 2\n"}, after=["T1"])
    commit(lower, {"app.py": "VALUE = 3\n"})
    board.tick()
    worktrees.prepare(board.project, board[id])
    assert "In conflict: app.py" in board.question(id)["context"]
    assert git(upper, "rev-parse", "HEAD") == board[id]["commit"]
    board.answer(id, "writer")
    worktrees.prepare(board.project, board[id])
    assert all(text in (upper / "app.py").read_text() for text in ("<<<<<<<", "VALUE = 2", "VALUE = 3"))


@pytest.mark.in_process
def test_a_base_that_was_merged_as_it_was_needs_no_new_review(board):
    first, _ = built(board, {"app.py": "VALUE = 1\n"})
    id, _ = built(board, {"other.py": "OTHER = 1\n"}, after=["T1"])
    git(board.root, "merge", "-q", "--no-ff", "--no-edit", board[first]["branch"])
    board.report(first, *delivered(board[first]["commit"], git(board.root, "rev-parse", "HEAD")))
    board.tick()
    assert (board[id]["column"], board[id]["base"]["branch"], board[id]["base"]["task"]) == (
        "ready",
        "main",
        None,
    )


def test_a_merged_worktree_is_removed_only_if_nothing_in_it_would_be_lost(home):
    board = Board(make_repo(home / "other", {".gitignore": ".env\n*.db\nnode_modules/\nbuild/\n", "a": ""}))
    left = ["node_modules/x/y.js", "a", "new.txt", ".env", "data/mine.db", "committed", "app/build/ops.py"]
    roots = []
    for name in left:
        id, root = built(board, {"b": ""})
        (commit if name == "committed" else write)(root, {name: "Something"})
        board.report(id, *delivered(board[id]["commit"], "m0"))
        roots.append(root)
    board.tick()
    assert [root.exists() for root in roots] == [False, *[True] * 6]
    assert board["T5"]["tidied"].endswith("no commit holds data/mine.db")
    assert board.tick().taken == set()


@pytest.mark.in_process
def test_new_work_starts_from_what_was_shipped_even_while_another_worktree_is_half_made(board, monkeypatch):
    id, _ = built(board, {"app.py": "VALUE = 1\n"})
    merge = squash_elsewhere(board, board[id]["branch"])
    [head] = board.root.glob(".git/worktrees/*/HEAD")
    made = head.read_text()
    head.write_text("0" * 40 + "\n")
    monkeypatch.setattr(remotes, "time", SimpleNamespace(sleep=lambda _: head.write_text(made)))
    board.report(id, *delivered(board[id]["commit"], merge))
    assert bases.wanted(board.project, board[board.add()])["commit"] == merge
    git(board.root, "remote", "set-url", "origin", board.root / "offline")
    assert bases.wanted(board.project, board["T2"])["commit"] == git(board.root, "rev-parse", "main")


@pytest.mark.in_process
def test_a_deleted_worktree_comes_back_unless_the_user_has_its_branch_checked_out(board):
    id, root = built(board, {"app.py": "VALUE = 1\n"})
    git(board.root, "worktree", "remove", root)
    git(board.root, "switch", "-q", board[id]["branch"])
    with pytest.raises(Refused, match=r"already (checked out|used)"):
        worktrees.prepare(board.project, board[id])
    git(board.root, "switch", "-q", "main")
    for _ in range(2):
        worktrees.prepare(board.project, board[id])
        assert (root / "app.py").read_text() == "VALUE = 1\n"
        shutil.rmtree(root)
    git(board.root, "worktree", "add", "--force", "--no-checkout", root, board[id]["branch"])
    worktrees.prepare(board.project, board[id])
    assert (git(root, "rev-parse", "HEAD"), git(root, "status", "--porcelain")) == (board[id]["commit"], "")
