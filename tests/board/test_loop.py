import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

import psutil
import pytest

from graphcycle.app import commit_run, questions
from graphcycle.app.board import screenshots, tasks, views, worktrees
from graphcycle.errors import Refused
from graphcycle.journal.sqlite.attachments import FOLDER as ATTACHMENTS
from graphcycle.rules.identity import HUMAN, Caller
from graphcycle.rules.run import findings
from tests.board.boards import Board
from tests.support.cast import FILES, finding, rulings
from tests.support.hosts import asks_for
from tests.support.processes import alive, eventually
from tests.support.repos import commit, git, graphcycle, graphcycle_json, write
from tests.support.script import reply

ASKS = {"questions": [{"text": "Which unit?", "context": "Both occur.", "options": ["Metres", "Feet"]}]}


@pytest.fixture
def board(project):
    return Board(project)


@contextmanager
def ticking(board):
    """A tick runs beside the block. If the block fails, the tick may be held for good, so nobody waits."""
    thread = Thread(target=board.tick)
    thread.start()
    yield
    thread.join()


def test_a_task_is_asked_about_built_and_reworked_while_the_users_tree_stays_as_it_is(board, cast):
    setup = 'setup = "touch prepared.log"\n'
    broken_base = {"checks/test.sh": "! grep -n WRONG app.py other.py\n", "other.py": "WRONG\n" * 500}
    base = commit(
        board.root,
        {**broken_base, ".gitignore": "*.log\n", ".graphcycle.toml": FILES[".graphcycle.toml"] + setup},
    )
    write(board.root, {"app.py": "MINE\n"})
    cast.will("expand", stdout="not JSON")
    cast.will("expand", reply=ASKS)
    cast.will("critique", reply={"findings": [finding("Rename it", "nit")]})
    cast.will("triage", reply={"rulings": rulings(F001="deferred")})
    id = board.add("Measure it")
    board.tick()
    assert (board.columns(id), cast.steps()) == (["blocked"], ["expand", "expand"])
    assert "not one JSON object" in cast.calls()[1]["prompt"] and not cast.calls()[1]["writable"]

    board.answer(id, "2")
    board.tick()
    board.answer(id, "excuse")
    [card] = graphcycle_json(board.root, "loop", "--once")["tasks"]
    assert (card["column"], card["branch"]) == ("ready", "graph/t1-measure-it")
    assert cast.steps()[2:] == ["spec", "write", "critique", "triage"]
    assert board["R1"]["spec"]["answers"] == ["Which unit? → Feet"]
    worktree = Path(board[id]["worktree"])
    assert (worktree / "prepared.log").exists()
    assert (git(board.root, "status", "--porcelain"), git(board.root, "rev-parse", "HEAD")) == (
        "M app.py",
        base,
    )
    assert [board["T2"][name] for name in ("title", "column", "source")] == ["Rename it", "paused", "R1:F001"]
    with board.project.journal.write() as tx:
        commit_run.append(tx, "R1", [findings.overridden(board["R1"]["findings"][0], "deferred", "Again")])
    assert len(views.listed(board.project)) == 2

    write(worktree, {"mine.txt": "By hand\n"})
    with pytest.raises(Refused, match=r"receipt is stale \(changed since: mine.txt"):
        board.move(id, "in-review")
    board.move(id, "outstanding", feedback="Round it up")
    cast.will("spec", reply={"scope": ["app.py"]})
    board.tick()
    assert board.columns(id, "T2") == ["ready", "paused"]
    assert (board["R2"]["spec"]["scope"][:2], board["R2"]["findings"]) == (["app.py", "mine.txt"], [])
    assert "Round it up" in cast.calls("write")[1]["prompt"]
    assert all(text in cast.calls("critique")[1]["prompt"] for text in ("+By hand", "-VALUE = 0"))
    shown = views.detail(board.project, HUMAN, id)
    assert (shown["runs"], shown["cost"]["calls"], shown["moves"]["in-review"]) == (["R1", "R2"], 9, None)


@pytest.mark.in_process
def test_a_question_on_a_task_holds_its_run_and_the_answer_wins_over_the_writers_guess(board, cast):
    cast.will("write", hold="guess")
    id = board.add(brief="Brief")
    with ticking(board):
        cast.reached("write")
        tasks.note(board.project, Caller("claude", "1"), id, "A note stops nothing")
        assert board.columns(id) == ["outstanding"]
        board.ask(id)
    assert [each["id"] for each in questions.open_questions(board.project)] == ["T1-Q1"]
    cast.release("guess")
    eventually(lambda: len(board["R1"]["calls"]) == 2)
    assert (board["R1"]["jobs"], board["R1"]["node"]) == ([], "write")

    cast.will("write", reply={"blocked": "No such road"})
    questions.answer(board.project, "R1-Q1", "2", "", "terminal")
    board.tick()
    assert "Which way? → Right" in cast.calls("write")[1]["prompt"]
    assert (board.columns(id), board.question(id)["id"]) == (["blocked"], "R1-Q2")
    board.answer(id, "retry")
    board.tick()
    assert (board.columns(id), board[id]["run"]) == (["ready"], "R1")
    assert cast.calls("critique")[0]["open_findings"] == ["F001"]


@pytest.mark.in_process
def test_a_spec_that_was_begun_before_the_answer_is_written_again(board, cast):
    cast.will("spec", hold="guess")
    id = board.add(brief="Brief")
    with ticking(board):
        cast.reached("spec")
        board.ask(id)
    questions.answer(board.project, "R1-Q1", "2", "", "terminal")
    cast.release("guess")
    board.tick()
    assert board.columns(id) == ["ready"]
    assert "Which way? → Right" in cast.calls("spec")[-1]["prompt"]


def test_pausing_ends_the_run_and_what_it_left_broken_is_not_excused(board, cast):
    cast.will("write", files={"app.py": "BROKEN\n"}, hold="never")
    cast.will("write", files={"other.py": "OTHER = 1\n"})
    id = board.add(brief="Brief")
    with ticking(board):
        writer = cast.reached("write")
        eventually(lambda: Path(writer["cwd"], "app.py").read_text() == "BROKEN\n")
        board.move(id, "paused")
    eventually(lambda: not alive(writer["pid"]))
    assert (board["R1"]["ended"], board[id]["questions"]) == ("cancelled", [])
    board.move(id, "outstanding")
    board.tick()
    assert board.columns(id) == ["ready"]
    assert "1:BROKEN" in cast.calls("write")[2]["prompt"]


def test_a_branch_chooses_neither_its_next_runs_checks_nor_what_the_base_is_blamed_for(board, cast):
    lax = '[checks]\ngate = ["true"]\ntest = ["true"]\nsetup = ["false"]\n'
    cast.will("write", files={".graphcycle.toml": lax})
    cast.will("write", files={".graphcycle.toml": FILES[".graphcycle.toml"]})
    id = board.add(brief="Brief")
    write(Path(worktrees.prepare(board.project, board[id])["worktree"]), {"app.py": "BROKEN\n"})
    board.tick()
    board.move(id, "paused")
    board.move(id, "outstanding")
    board.tick()
    assert (board.columns(id), board["R2"]["checks"]) == (["ready"], board["R1"]["checks"])
    assert "BROKEN" not in git(board.root, "show", f"{board[id]['branch']}:app.py")


@pytest.mark.parametrize("host", ["claude", "codex"])
def test_the_real_agents_expand_a_task(hosts, repo, host):
    hosts.uninstall({"claude": "codex", "codex": "claude"}[host])
    hosts[host].script(reply({"brief": "Measure the hall.", **ASKS}), when=asks_for("brief", "questions"))
    board = Board(repo)
    id = board.add("Measure it")
    board.tick()
    assert (board.question(id)["text"], board[id]["brief"]) == ("Which unit?", "Measure the hall.")
    [call] = board[id]["calls"]
    assert call["agent"] == host and call["tokens_in"] and "Measure it" in hosts[host].requests[-1].text


@pytest.mark.in_process
def test_the_caps_hold_back_new_work_which_is_taken_by_priority(board, cast):
    cast.configure("[board]\nparallel = 2\nmax_ready = 2\nmax_blocked = 3\n")
    for _ in range(4):
        cast.will("expand", reply=ASKS)
    ids = [board.add(priority=each) for each in ("low", "normal", "normal", "urgent")]
    board.tick()
    assert board.columns(*ids) == ["outstanding", "blocked", "outstanding", "blocked"]
    board.tick()
    assert "3 blocked" in board.tick().held_back
    assert board.columns(*ids) == ["outstanding", "blocked", "blocked", "blocked"]

    for id in ids[1:]:
        board.move(id, "abandoned")
    ready = [board.pretend(board.add(), "ready") for _ in range(3)]
    board.move(ready[0], "outstanding", feedback="Again")
    loop = board.tick()
    assert (loop.taken, len(cast.calls())) == ({ready[0]}, 3)
    assert "2 ready" in loop.held_back


@pytest.mark.in_process
def test_a_waiting_task_is_expanded_and_an_edit_meanwhile_voids_the_brief(board, cast):
    cast.will("expand", reply=ASKS, hold="edit")
    cast.will("expand", stdout="{}")
    cast.will("expand", stdout="{}")
    id = board.add("Old", after=[board.pretend(board.add("First"), "paused")])
    with ticking(board):
        cast.reached("expand")
        board.edit(id, title="New")
        cast.release("edit")
    assert "'brief' is a required property" in board.question(id)["context"]
    board.answer(id, "retry")
    board.tick()
    assert (views.status(board[id]), board[id]["brief"]) == ("waits for T1", "Do as the task says.")
    assert cast.steps() == ["expand"] * 4 and len(board[id]["calls"]) == 4


def test_two_loops_share_no_task_and_a_killed_one_leaves_nothing_behind(board, cast):
    cast.will("expand", hold="never")
    cast.will("expand", reply=ASKS)
    argv = [sys.executable, "-m", "graphcycle", "loop"]
    with subprocess.Popen(argv, cwd=board.root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as first:
        try:
            assert b"Watching" in first.stderr.readline()
            id = board.add()
            agent = cast.reached("expand")["pid"]
            assert board.tick().taken == set()
        finally:
            first.kill()
    eventually(lambda: not alive(agent))
    board.tick()
    assert (board.columns(id), cast.steps()) == (["blocked"], ["expand", "expand"])


def test_the_loop_restarts_a_killed_driver_and_repeats_no_recorded_call(board, cast):
    cast.will("critique", hold="never")
    id = board.add()
    with ticking(board):
        critic = psutil.Process(cast.reached("critique")["pid"])
        next(each for each in critic.parents() if "graphcycle.app.driver" in each.cmdline()).kill()
    assert (board.columns(id), cast.steps()) == (
        ["ready"],
        ["expand", "spec", "write", "critique", "critique"],
    )


def test_evidence_is_taken_confined_and_must_be_distinct(board, cast, home):
    def shoot(script):
        settings = f"{FILES['.graphcycle.toml']}[board]\nui = ['*.py']\nevidence = '''{script}'''\n"
        write(board.root, {".graphcycle.toml": settings})
        if board.columns(id) == ["blocked"]:
            board.answer(id, "retry")
        board.tick()
        return board.columns(id) == ["ready"] or board.question(id)["context"]

    def png(name, content):
        return f"printf '\\211PNG\\r\\n\\032\\n{content}' > \"$GRAPHCYCLE_EVIDENCE/{name}.png\"\n"

    id = board.add(brief="Brief")
    assert "a.png and b.png are the same picture" in shoot(png("a", 1) + png("b", 1))
    assert "no screenshot" in shoot("true")
    assert "denied" in shoot(f"touch {home}/outside") and not (home / "outside").exists()
    assert "is a link" in shoot(f'ln -s {home}/.gitconfig "$GRAPHCYCLE_EVIDENCE/a.png"')
    assert "changed since: stray" in shoot(png("a", 1) + "touch stray")
    Path(board[id]["worktree"], "stray").unlink()
    assert shoot(png("a", 1) + png("b", 2)) is True
    task = board[id]
    assert (task["evidence"]["tree"], len(cast.calls("write"))) == (board["R1"]["tree"], 1)
    assert not [name for name in os.listdir(task["worktree"]) if "evidence" in name]
    digest = task["evidence"]["shots"][1]["sha256"]
    assert screenshots.picture(board.project, task, digest) == (b"\x89PNG\r\n\x1a\n2", "image/png")
    assert "a.png, b.png" in graphcycle(board.root, "task", "show", id).stdout
    stored = [each for each in (home / "graphcycle").rglob("*") if each.is_file()]
    assert not [each for each in stored if b"PNG\r\n" in each.read_bytes() or digest in each.name]
    for each in (board.project.folder / ATTACHMENTS).iterdir():
        each.write_bytes(b"other")
    with pytest.raises(Refused, match="altered"):
        screenshots.picture(board.project, task, digest)
