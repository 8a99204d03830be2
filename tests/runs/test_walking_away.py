"""What a user who is not watching is told, and what goes on without them."""

import json
import re
import subprocess
import sys
import time

import pytest

from graphcycle.app.board import pauses
from graphcycle.app.own_command import spelled_out
from graphcycle.app.project import open_project
from graphcycle.rules.run.nodes import check_stops
from graphcycle.server import forms
from tests.board.boards import Board
from tests.runs.helpers import options, run, stopped
from tests.support.processes import eventually
from tests.support.repos import commit, graphcycle, graphcycle_json, write

LIMIT = {"status": 1, "stdout": "You've hit your usage limit. Try again in 2 hours."}


@pytest.fixture
def told(home, cast):
    """What `[notify] command` has been given so far."""
    file = home / "told"
    file.touch()
    cast.configure(f"[notify]\ncommand = {json.dumps(['sh', '-c', f'cat >> {file}'])}")
    return lambda: list(map(json.loads, file.read_text().splitlines()))


def test_the_user_is_told_once_of_a_question_and_of_the_end(project, cast, told, home, monkeypatch):
    write(home, {"bin/notify-send": f'#!/bin/sh\nprintf "%s\\n" "$@" >> {home}/desktop\n'})
    (home / "bin/notify-send").chmod(0o755)
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=":")
    commit(project, {"app.py": "BROKEN\n"})
    graphcycle(project, "run", "Raise <b>it</b>", "--name", "raise", status=3)
    graphcycle(project, "resume", status=3)
    graphcycle(project, "answer", "writer")
    eventually(lambda: len(told()) == 2)
    stopped(project)
    assert [(notice["run"], notice["task"], notice["state"]) for notice in told()] == [
        ("R1", None, "needs_human"),
        ("R1", None, "done"),
    ]
    assert "the tests fail without this change" in told()[1]["text"]
    assert (home / "desktop").read_text().splitlines()[:2] == ["--", "graphcycle: R1 in my project"]


def test_logs_follow_a_run_and_hold_no_secret_or_plain_text(project, cast, home, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "h4rd-to-guess-9f3kq")
    cast.will("write", files={"app.py": "BROKEN\n"}, hold="go")
    gate = "sh checks/gate.sh || { echo $PGPASSWORD; false; }"
    argv = [sys.executable, "-m", "graphcycle"]
    pipes = {"cwd": project, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [*argv, "run", "Do it", "--gate", gate], stdin=subprocess.DEVNULL, **pipes
    ) as running:
        cast.reached("write")
        with subprocess.Popen([*argv, "logs", "--follow"], **pipes) as following:
            next(line for line in following.stdout if "write (author)" in line)
            cast.release("go")
            rest = following.stdout.read()
        progress = running.communicate()[1]
    assert all(text in rest for text in ("gate: $ sh checks/gate.sh", "1:BROKEN", "critique (reviewer)"))
    assert (rest.splitlines()[-1], "h4rd" in rest) == ("R1: done", False)
    assert " s, 1 call\n" in progress
    assert b"BROKEN" not in (open_project(project).folder / "logs/R1/activity").read_bytes()


@pytest.mark.quick
def test_a_plain_run_offers_to_wait_for_a_limit_to_end(project, cast, monkeypatch):
    cast.will("critique", **LIMIT)
    paused = run(project, status=3)
    assert options(paused)[0] == paused["questions"][0]["recommended"] == "wait"
    graphcycle(project, "answer", "wait")
    eventually(lambda: "for the usage limit to end" in graphcycle(project, "logs").stdout)
    assert (graphcycle_json(project, "status")["state"], len(cast.calls("critique"))) == ("running", 1)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3 * 3600)
    assert stopped(project)["state"] == "done"


@pytest.mark.quick
@pytest.mark.parametrize("step", ["expand", "critique"])
def test_the_loop_goes_on_by_itself_once_a_limit_has_ended(project, cast, told, monkeypatch, step):
    board = Board(project)
    cast.will(step, **LIMIT)
    id = board.add()
    board.tick()
    pauses.end_those_due(board.project)
    assert board.columns(id) == ["blocked"]
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3 * 3600)
    board.tick()
    assert board.columns(id) == ["ready"]
    assert [(notice["task"], notice["state"]) for notice in told()][1:] == [(id, "ready")]


def test_a_form_leads_with_the_cause_and_names_a_command_that_exists(monkeypatch):
    output = "collected 9 items\n" * 9 + "E   KeyError: 'DATABASE_URL'\n1 failed"
    result = {"command": "pytest", "outcome": "failed", "output": output}
    asked = {
        **check_stops.gate_cap({"gate_failures": 3, "mode": "full", "node": "gate"}, result),
        "id": "R1-Q1",
    }
    monkeypatch.setenv("PATH", "/nowhere")
    form = forms.form(asked, "")
    assert form.message.splitlines()[1] == "E   KeyError: 'DATABASE_URL'"
    command = form.requested_schema["properties"]["option"]["description"].split("`")[1]
    assert subprocess.run(f"{command} --help", shell=True, capture_output=True).returncode == 0
    assert spelled_out("graphcycle is no command here") == "graphcycle is no command here"


@pytest.mark.in_process
def test_logs_say_which_tests_failed_and_which_were_meant_to(project, cast):
    test = {"test_app.py": "import app\n\n\ndef test_it():\n    assert app.VALUE == 2\n"}
    cast.will("write", files={"app.py": "VALUE = 1\n", **test}, tested=False)
    cast.will("write", files={"app.py": "VALUE = 2\n"}, tested=False)
    run(project, "--test", "pytest -q")
    ends = re.findall(r"tests: (.*) after [\d.]+ s", graphcycle(project, "logs").stdout)
    assert (ends[0], ends[-2:]) == ("failed", ["passed", "[red first] failed"])


@pytest.mark.quick
def test_an_option_takes_its_words_with_no_flag(project, cast):
    commit(project, {".graphcycle.toml": None})
    run(project, status=3)
    graphcycle(project, "answer", "R1-Q1", "command", "sh checks/gate.sh")
    graphcycle(project, "answer", "command", "sh checks/test.sh")
    assert stopped(project)["state"] == "done"
    said = graphcycle(project, "receipt").stdout
    assert all(text in said for text in ("Gate: sh checks/gate.sh", "Tests: sh checks/test.sh", "1 round;"))


@pytest.mark.quick
def test_having_no_gate_is_no_risk_to_ask_about_but_skipping_one_is(project, cast):
    commit(project, {".graphcycle.toml": '[checks]\ntest = ["sh checks/test.sh"]\n'})
    run(project, status=3)
    graphcycle(project, "answer", "none")
    assert stopped(project)["state"] == run(project)["state"] == "done"
    assert "the gate is skipped" in run(project, "--no-gate", status=3)["questions"][0]["context"]
