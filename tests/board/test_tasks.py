import json
import os
import subprocess
import sys
from datetime import datetime

import pytest

from graphcycle.app import config, inputs, questions
from graphcycle.app.board import briefs, tasks, views
from graphcycle.errors import Refused
from graphcycle.rules.board import figures, stops, table
from graphcycle.rules.board.events import moved
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import COLUMNS
from graphcycle.rules.board.state import answers, pending
from graphcycle.rules.events import UnexpectedEvent
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.questions import asked
from graphcycle.server.board_tools import TOOLS
from tests.board.boards import AGENT, NO_COST, Board, briefed, prepared
from tests.support.mcp import Client
from tests.support.repos import graphcycle, graphcycle_json, write


@pytest.fixture
def board(repo):
    return Board(repo)


def test_an_agent_is_refused_on_every_human_edge(board):
    ids = {column: board.pretend(board.add(), column) for column in COLUMNS}
    edges = [(source, edge.target) for edge in table.TABLE if edge.who == "human" for source in edge.sources]
    assert {("ready", "in-review"), ("blocked", "outstanding"), ("paused", "outstanding")} < set(edges)
    head = board.project.journal.head()
    with Client(board.root) as session:
        for source, target in edges:
            move = {"action": "move", "id": ids[source], "column": target, "text": "Feedback"}
            assert "only a human" in session.refusal("board", **move), (source, target)
        assert "only the loop" in session.refusal("board", action="move", id="T1", column="branched")
    shell = {**os.environ, "CLAUDECODE": "1"}
    refused = graphcycle(board.root, "task", "move", ids["ready"], "in-review", env=shell, status=2)
    assert "only a human" in refused.stderr
    for forbidden in (
        lambda: tasks.edit(board.project, AGENT, "T1", title="Mine"),
        lambda: tasks.save_answer(board.project, AGENT, f"{ids['blocked']}-Q1", "1", ""),
    ):
        with pytest.raises(Refused, match="Only a human"):
            forbidden()
    assert all(board[id]["column"] == column for column, id in ids.items())
    assert board.project.journal.events(TASK, ids["ready"])[-1].seq <= head


def test_a_session_adds_lists_and_asks_and_the_human_answers_in_a_form(board):
    assert len(TOOLS[0].listing().model_dump_json(include={"name", "description", "input_schema"})) < 1000
    with Client(board.root) as session:
        assert session.call("board", action="add", title="One", text="Words")["id"] == "T1"
        session.call("board", action="add", title="Two", after=["t1"])
        assert session.call("board", action="note", id="T1", text="Psst")["column"] == "outstanding"
        assert session.call("ask", run="T1", text="Why?", options=["So"])["questions"][0]["id"] == "T1-Q1"
        listed = session.call("board")["tasks"]
        assert [(each["column"], each["status"]) for each in listed] == [
            ("blocked", "Why?"),
            ("outstanding", "waits for T1"),
        ]
        session.answers.append({"option": "option-1"})
        assert session.call("ask") == {"answers": ["Why? → So"], "questions": []}
        assert "Psst" in session.call("board", action="show", id="T1")["notes"]
    assert board["T1"]["history"][-1] | {"at": 0} == {"to": "outstanding", "by": "human", "at": 0}


def test_the_commands_keep_text_as_text(board):
    write(board.root, {"task.md": "\ufeffCafe\u0301\r\nmore\r\n"})
    added = graphcycle_json(board.root, "task", "add", "$(rm) \x1b[2J\nnext", "--file", "task.md")
    assert (added["id"], added["column"], board["T1"]["text"]) == ("T1", "outstanding", "Café\nmore")
    board.ask("T1")
    shown = graphcycle(board.root, "task", "show", "t1").stdout
    assert "$(rm) \\x1b[2J next" in shown and "Left (recommended)" in shown
    assert graphcycle(board.root, "answer", "T1-Q1", "2").stdout == "Which way? → Right\n"
    assert graphcycle_json(board.root, "task", "move", "T1", "Paused")["column"] == "paused"
    assert [each["id"] for each in graphcycle_json(board.root, "task", "list", "paused")["tasks"]] == ["T1"]


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda board: board.add(" \n"), "title is empty"),
        (lambda board: board.add("x" * 2001), "over 2,000"),
        (lambda board: board.add(after=["T9"]), "no task 'T9'"),
        (lambda board: board.edit("T1", after=["T1"]), "wait for itself"),
        (lambda board: board.move("T1", "done"), "no column 'done'"),
        (lambda board: board.move("T1", "ready"), "no move leads there from outstanding"),
        (lambda board: board.move(board.pretend("T1", "ready"), "outstanding"), "needs feedback"),
        (lambda board: board.move(board.pretend("T1", "in-review"), "complete"), "only the loop"),
        (lambda board: board.move(board.pretend("T1", "paused"), "in-review"), "only go back to outstanding"),
        (
            lambda board: board.edit(board.pretend("T1", "ready"), after=[board.add()]),
            "prerequisites are fixed",
        ),
        (lambda board: board.ask(board.pretend("T1", "complete")), "already complete"),
    ],
)
def test_a_refusal_names_its_cause(board, act, cause):
    board.add()
    with pytest.raises(Refused, match=cause):
        act(board)


def test_a_saved_answer_waits_for_the_move_and_returns_a_branch_as_rework(board):
    id = board.pretend(board.add(), "ready")
    board.ask(id, "One?")
    board.ask(id, "Two?")
    tasks.save_answer(board.project, HUMAN, "T1-Q1", "2", "")
    assert "T1-Q2 must be answered" in views.moves(board.project.journal, HUMAN, board[id])["outstanding"]
    tasks.save_answer(board.project, HUMAN, "T1-Q2", None, "Neither")
    assert board.columns(id) == ["blocked"] and len(questions.open_questions(board.project)) == 2
    assert board.move(id, "outstanding") == "outstanding"
    assert [each["text"] for each in pending(board[id])] == ["One? → Right", "Two? → Neither"]


def test_a_stale_write_conflicts_only_with_what_it_would_overwrite(board):
    seen = board[board.add()]["version"]
    tasks.note(board.project, AGENT, "T1", "Unrelated")
    board.edit("T1", title="First", version=seen)
    for stale in (
        lambda: board.edit("T1", title="Second", version=seen),
        lambda: board.move("T1", "paused", version=seen),
    ):
        with pytest.raises(tasks.Conflict):
            stale()
    assert (board["T1"]["title"], board["T1"]["column"]) == ("First", "outstanding")


def test_one_prerequisite_need_only_be_built_but_several_must_be_merged(board):
    first, other = board.add(), board.add()
    second = board.add(after=[first])
    chain, both = board.add(after=[first, second]), board.add(after=[first, other])
    for id in (first, other, second):
        assert board[chain]["waits_for"] == [second]
        board.pretend(id, "ready")
    assert (board[chain]["waits_for"], board[both]["waits_for"]) == ([], [first, other])
    board.move(second, "outstanding", feedback="Again")
    assert board[chain]["waits_for"] == [second]


def test_a_cycle_blocks_its_members_until_it_is_broken(board):
    ids = [board.add(), board.add(after=["T1"]), board.add(after=["T2"]), board.add(after=["T3"])]
    board.edit("T1", after=["T3"])
    assert board.columns(*ids) == ["blocked", "blocked", "blocked", "outstanding"]
    assert "T1, T2, T3" in board.question("T2")["context"]
    board.answer("T2", "drop-t1")
    assert set(board.columns(*ids)) == {"outstanding"}
    assert [board[id]["waits_for"] for id in ids] == [["T3"], [], ["T2"], ["T3"]]


def test_an_abandoned_prerequisite_is_asked_about(board):
    first, second = board.add(), board.add(after=["T1"])
    board.move(first, "abandoned")
    assert "T1, which this needs, is abandoned" in board.question(second)["text"]
    board.move(first, "outstanding")
    assert board.columns(second) == ["outstanding"]


def test_a_merge_ends_a_restack_but_not_rework_that_a_person_asked_for(board):
    restacked, reworked = (board.pretend(board.add(), "in-review") for _ in range(2))
    board.report(restacked, ("reworked", {"asks": "Restack", "by": "loop"}))
    board.report(reworked, ("changes_requested", {"text": "More", "by": "loop"}))
    assert board.columns(restacked, reworked) == ["outstanding", "outstanding"]
    for id in (restacked, reworked):
        board.report(id, ("pull_request_merged", {"merge_commit": "m0"}))
    assert board.columns(restacked, reworked) == ["complete", "outstanding"]
    board.move(restacked, "abandoned")
    assert views.stats(board.project)["shipped"] == 1, "what has shipped stays shipped"


def test_figures():
    def shipped(id, begun, ended, usd):
        times = [datetime.fromisoformat(each).timestamp() for each in (begun, ended)]
        call = {"cost_usd": None, "tokens_in": 1, "tokens_out": 1, "seconds": 1}
        history, costs = [{"to": "complete", "at": times[1]}], {"R1": {**NO_COST, "usd": usd}}
        return {"id": id, "created_at": times[0], "history": history, "calls": [call], "run_costs": costs}

    tasks = [
        shipped("T1", "2026-11-02T09", "2026-11-02T10", 1),
        shipped("T2", "2027-01-03T20", "2027-01-03T23", 2),
        shipped("T3", "2027-01-03T23", "2027-01-04T04", 3),
        shipped("T4", "2027-01-04T10", "2027-01-05T10", 6),
    ]
    assert figures.figures(tasks, datetime(2027, 1, 6).timestamp()) == {
        "shipped": 4,
        "shipped_this_week": 2,
        "cycle_seconds": {"median": 4 * 3600, "p90": 24 * 3600},
        "same_day_share": 0.5,
        "velocity": {"2026-11": 1, "2026-12": 0, "2027-01": 3},
        "cost_usd": {
            "mean": 3,
            "total": 12,
            "unpriced_calls": 4,
            "by_task": {"T1": 1, "T2": 2, "T3": 3, "T4": 6},
        },
    }
    assert figures.figures([], 0)["cycle_seconds"] == {"median": None, "p90": None}


def test_a_repository_cannot_set_what_spends_money_or_writes_elsewhere(board, home):
    write(home, {"graphcycle/config.toml": "\ufeff[Board]\r\nMax-Ready = 2\r\n"})
    assert config.load_board().max_ready == 2
    write(home, {"graphcycle/config.toml": "[board]\nparallel = 0\n"})
    with pytest.raises(Refused, match=r"board\.parallel"):
        config.load_board()
    write(home, {"graphcycle/config.toml": ""})
    write(board.root, {".graphcycle.toml": '[board]\nfolder = "/anywhere"\n'})
    with pytest.raises(Refused, match="a repository cannot set this"):
        config.load(board.root)


def test_an_idle_tick_imports_nothing_heavy_and_writes_nothing(board, home):
    write(home, {"graphcycle/config.toml": "[board]\nmax_ready = 1\n"})
    board.pretend(board.add(), "ready")
    board.report(board.add(), briefed())
    head = board.project.journal.head()
    argv = [sys.executable, "-X", "importtime", "-m", "graphcycle", "loop", "--once", "--json"]
    done = subprocess.run(argv, cwd=board.root, capture_output=True, text=True, check=True)
    assert "1 ready" in json.loads(done.stdout)["held_back"]
    assert "pydantic" not in done.stderr and "graphcycle.agents" not in done.stderr
    assert board.project.journal.head() == head


@pytest.mark.parametrize(
    "stop",
    [
        stops.cancelled("R0"),
        stops.conflict("c1", ["a"], "w"),
        stops.orphan(["T9"]),
        stops.failed("check", ""),
    ],
    ids=lambda stop: stop["cause"],
)
def test_words_alone_choose_nothing_and_are_kept_for_the_agents(board, stop):
    id = board.pretend(board.add(), "ready")
    board.report(id, asked({**stop, "cause": "any"}))
    board.answer(id, None, "No, wait")
    task = board[id]
    assert (task["column"], task["rework"], task["resolve"]) == ("blocked", [], None)
    assert (board.question(id)["id"], board.question(id)["text"]) == ("T1-Q2", stop["text"])
    assert answers(task) == [f"{stop['text']} → No, wait"]


def test_a_reason_given_with_an_option_buys_no_rework_unless_that_is_the_option(board):
    for option, column in (("no-ui", "branched"), ("rework", "outstanding")):
        id = board.pretend(board.add(), "checking")
        board.report(id, asked(stops.no_screenshots("None", "tree")))
        board.answer(id, option, "My reason")
        assert board.columns(id) == [column]
    assert "My reason" in pending(board[id])[0]["text"]


def test_no_number_of_notes_keeps_a_task_from_being_built(board):
    id = board.add()
    for word in ("oldest", "older", "newest"):
        tasks.note(board.project, AGENT, id, word + "." * 99_000)
    goal = inputs.canonical(briefs.goal(board.project, board[id]), "The goal")
    assert "newest" in goal and "2 earlier" in goal


def test_an_agents_question_is_bounded(board):
    id = board.add()
    for words in (("?" * 6000, "", ["A"]), ("Why?", "." * 30_000, ["A"]), ("Why?", "", ["A"] * 21)):
        with pytest.raises(Refused, match=r"the limit is|at most"):
            questions.ask(board.project, id, *words)
    assert board.columns(id) == ["outstanding"]


def test_a_failed_delivery_is_not_reported_of_the_rework_that_followed(board):
    id = board.pretend(board.add(), "in-review")
    board.report(id, ("delivery_failed", {"why": "Pull first"}))
    board.move(id, "outstanding", feedback="Pulled")
    board.report(id, prepared(1))
    assert views.status(board[board.pretend(id, "ready")]) == "graph/T1"


def test_a_question_of_format_1_is_answered_without_a_new_patch(board):
    id, question = board.add(), stops.no_brief([])
    question["options"][1]["then"] = [("recorded", {"fields": {"failures": [], "brief": ""}})]
    board.report(id, asked(question))
    board.answer(id, "skip")
    assert (board[id]["column"], board[id]["brief"]) == ("outstanding", "")
    assert "recorded" not in [event.kind for event in board.project.journal.events(TASK, id)]


def test_moves_that_never_come_to_rest_are_refused_and_nothing_is_stored(board, monkeypatch):
    id = board.add()
    head = board.project.journal.head()
    monkeypatch.setattr(table, "consequence", lambda task, answered: moved("outstanding", "loop"))
    with pytest.raises(UnexpectedEvent, match="does not come to rest"):
        tasks.note(board.project, HUMAN, id, "A note")
    assert board.project.journal.head() == head
