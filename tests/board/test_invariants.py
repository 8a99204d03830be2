"""Whatever humans, agents, runs and the code host do, in any order, the board stays sound."""

from contextlib import suppress
from graphlib import TopologicalSorter
from itertools import pairwise
from pathlib import Path
from tempfile import mkdtemp

from hypothesis import given, settings
from hypothesis import strategies as st

from graphcycle.app import commit_task, questions
from graphcycle.app.board import tasks
from graphcycle.errors import Refused
from graphcycle.journal.sqlite.store import SqliteStore
from graphcycle.rules.board import order, table
from graphcycle.rules.board.events import moved
from graphcycle.rules.board.fold import TASK, apply
from graphcycle.rules.board.names import BUILT, COLUMNS, LIVE, LOOP
from graphcycle.rules.board.state import duty, open_questions, pending
from graphcycle.rules.identity import HUMAN
from tests.board.boards import AGENT, NO_COST, Board, branched, briefed, delivered, prepared

IDS = ("T1", "T2", "T3")
EDGES = {(source, edge.target, edge.who) for edge in table.TABLE for source in edge.sources}


def progress(board, task, number):
    """The next thing that the loop, an approval or the code host would record."""
    done = {"run": "R0", "state": "done", "questions": [], "cost": NO_COST, "commit": "c"}
    checking = board.project.journal.find(TASK, "column:checking")
    facts = {
        "expand": [briefed()],
        "code": [branched("b"), prepared(len(task["rework"])), ("run_seen", done)],
        "branched": [moved("checking", LOOP)] * (not checking),
        "checking": [moved("ready", LOOP)],
        "ready": delivered("c"),
        "in-review": [
            [
                ("pull_request_merged", {"merge_commit": "m"}),
                ("changes_requested", {"by": "someone", "text": "More"}),
                ("delivery_failed", {"why": "No remote"}),
            ][number % 3]
        ],
    }
    board.report(task["id"], *facts.get(task["column"], facts.get(duty(task), [])))


def build(board, task, number):
    for _ in range(number % 4 + 3):
        progress(board, board[task["id"]], number)


def move(board, task, number):
    if (task["column"], to := COLUMNS[number % len(COLUMNS)]) != ("ready", "in-review"):
        board.move(task["id"], to, feedback="Again" * (number % 2))


def agent_moves(board, task, number):
    tasks.move(board.project, AGENT, task["id"], COLUMNS[number % len(COLUMNS)], feedback="Again")
    raise AssertionError("an agent moved a task")


def ask(board, task, number):
    board.ask(task["id"], f"Question {number % 2}?")


def answer(board, task, number):
    for asked in open_questions(task)[:1]:
        questions.answer(board.project, asked["id"], str(1 + number % len(asked["options"])), "", "terminal")


def save_and_unblock(board, task, number):
    for asked in open_questions(task)[number % 2 :]:
        tasks.save_answer(board.project, HUMAN, asked["id"], "1", "")
    board.move(task["id"], "outstanding")


def depend(board, task, number):
    board.edit(task["id"], after=[id for bit, id in enumerate(IDS) if number >> bit & 1 and id != task["id"]])


def check(journal):
    get = commit_task.lookup(journal)
    everything = journal.find(TASK)
    for task in everything:
        column, waiting = task["column"], open_questions(task)
        assert column != "blocked" or waiting
        assert column not in LIVE or not waiting
        assert column not in BUILT or (task["run_state"] == "done" and not pending(task))
        assert column != "in-review" or task["approved"]
        assert column != "complete" or task["pull_request"]["state"] == "merged"
        assert task["waits_for"] == order.waits_for(task, get)
        path = [{"to": "outstanding"}, *task["history"]]
        assert {(a["to"], b["to"], b["by"]) for a, b in pairwise(path)} <= EDGES
    assert journal.count(TASK, "column:checking") <= 1
    # Raises if tasks that are free to go on wait for each other.
    TopologicalSorter({each["id"]: each["after"] for each in everything if each["column"] in LIVE}).prepare()


ACTS = st.sampled_from([build, progress, move, agent_moves, ask, answer, save_and_unblock, depend])


@settings(max_examples=40)
@given(acts=st.lists(st.tuples(ACTS, st.sampled_from(IDS), st.integers(0, 17)), min_size=15, max_size=30))
def test_the_board_stays_sound(repo, home, acts):
    board, folder = Board(repo), Path(mkdtemp(dir=home), "project")
    board.project = board.project._replace(folder=folder, journal=SqliteStore(folder, folder.parent))
    journal = board.project.journal
    for _ in IDS:
        board.add()
    for act, id, number in acts:
        with suppress(Refused):
            act(board, board[id], number)
        check(journal)
    for id in IDS:
        state = None
        for event in journal.events(TASK, id):
            state = apply(state, event)
        assert state == board[id]
    journal.close()
