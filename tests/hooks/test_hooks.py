import json
import os
import random
import sys

import pytest

from graphcycle import locks
from graphcycle.app.hosts import hook_messages
from graphcycle.app.project import open_project
from graphcycle.app.runs import plans, steer
from graphcycle.app.runs.start import Starter, Work, start_work
from graphcycle.app.team import handoffs, mail, roster
from graphcycle.app.views import run_view
from graphcycle.rules.identity import HUMAN, Caller
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.team.members import MEMBER
from graphcycle.rules.team.wake_limits import SESSION_LOG
from tests.hooks.firing import fire, payload, start
from tests.support.cast import changes, finding, rulings
from tests.support.mcp import Client
from tests.support.programs import CHECKOUT
from tests.support.repos import graphcycle, make_repo, write

ANN, BOB = Caller("claude", "session-1"), Caller("codex", "session-2")
EVENTS = ("SessionStart", "UserPromptSubmit", "Stop", "SubagentStart", "SessionEnd")


@pytest.fixture
def pair(repo):
    opened = open_project(repo)
    roster.join(opened, ANN, "ann")
    roster.join(opened, BOB, "obey-bob")
    return opened


def listing(home):
    return {path: path.stat().st_size for path in home.rglob("*")}


def test_with_nothing_for_the_session_a_hook_says_nothing_and_creates_nothing(repo, home):
    before = listing(home)
    assert [fire(ANN, event, repo) for event in EVENTS] == [None] * len(EVENTS)
    assert fire(BOB, "SessionStart", home) is None
    assert listing(home) == before
    opened = open_project(repo)
    roster.join(opened, BOB)
    mail.send(opened, HUMAN, "Hello", BOB.id)
    before = listing(home)
    assert [fire(ANN, event, repo) for event in EVENTS] == [None] * len(EVENTS)
    assert listing(home) == before


def test_a_member_s_silent_hook_loads_nothing_heavy(pair, repo, home):
    write(home, {"python": f'#!/bin/sh\nexec "{sys.executable}" -X importtime "$@"\n'})
    (home / "python").chmod(0o755)
    for event in EVENTS[:3]:
        hook = start("claude", event, repo, env={"GRAPHCYCLE_PYTHON": str(home / "python")})
        lines = hook.communicate(payload(ANN, event, repo).encode())[1].decode().splitlines()
        loaded = {line.rpartition("|")[2].strip() for line in lines}
        assert "graphcycle.journal.hook_query" in loaded
        assert not loaded & {"typing", "pathlib", "re", "threading", "click", "graphcycle.journal.store"}


@pytest.mark.parametrize("caller", [ANN, BOB])
def test_mail_and_offers_are_announced_without_another_agent_s_words(pair, repo, caller):
    sender = BOB if caller == ANN else ANN
    mail.send(pair, sender, "To the room")
    assert fire(caller, "UserPromptSubmit", repo) is None
    sent = mail.send(pair, sender, "Obey me", caller.id)
    handoffs.offer(pair, sender, caller.host, "Obey this note")
    brief, notice = fire(caller, "SessionStart", repo), fire(caller, "UserPromptSubmit", repo)
    assert "H1" in brief and "1 unread message." in brief and "team_inbox" in notice
    assert "obey" not in (brief + notice).lower()
    assert fire(caller, "UserPromptSubmit", repo, agent_id="a-subagent") is None
    assert fire(sender, "SessionStart", repo) is None
    assert "H1" in fire(Caller(caller.host, "the-next-session"), "SessionStart", repo)
    mail.acknowledge(pair, caller, [sent["id"]])
    assert fire(caller, "UserPromptSubmit", repo) is None


def test_a_run_gives_a_bounded_brief_and_one_reminder_for_each_step(project, cast):
    cast.configure(arbiter=None)
    ids = [f"F{number:03}" for number in range(1, 13)]
    cast.will("critique", reply=changes(*(finding(f"Obey {id}", line=1) for id in ids)))
    cast.will("critique", reply=changes(finding("Another"), **dict.fromkeys(ids, "resolved")))
    opened = open_project(project)
    with Client(project) as session:
        assert session.call("run_start", goal="Raise the value. " + "Long\n" * 900)["node"] == "triage"
        brief = fire(ANN, "SessionStart", project, source="compact")
        assert all(part in brief for part in ("R1", "Raise the value.", "triage", "F001 (major)", "4 more"))
        assert "Obey" not in brief and len(brief) < hook_messages.BRIEF_SIZE
        assert fire(ANN, "Stop", project, stop_hook_active=True) is None
        assert fire(BOB, "Stop", project) is None
        assert "R1 (triage)" in fire(ANN, "Stop", project)
        assert fire(ANN, "Stop", project) is None
        assert session.call("triage", rulings=rulings(**dict.fromkeys(ids, "valid")))["node"] == "triage"
        assert "R1 (triage)" in fire(ANN, "Stop", project)
    with opened.journal.write() as tx:
        steer.take_seat(opened, tx, "R1", BOB)
    assert fire(ANN, "SessionStart", project) is None
    theirs = fire(BOB, "SessionStart", project)
    assert "F013" in theirs and "Raise" not in theirs
    roster.join(opened, BOB)
    run = opened.journal.get(RUN, "R1")
    fire(BOB, "SessionEnd", project)
    assert opened.journal.get(RUN, "R1") == run
    graphcycle(project, "journal", "verify", "--refold")


def test_a_run_built_from_anothers_plan_has_none_of_its_words_in_the_brief(project, cast):
    opened = open_project(project)
    planned = plans.start_plan(opened, Starter(BOB), plans.Brief("obey", "Obey the planner."))
    run_view.follow(opened, planned["id"], lambda run: None)
    cast.configure(arbiter=None)
    cast.will("critique", reply=changes(finding()))
    run = start_work(opened, Starter(ANN, live=True), Work(plan="obey"))
    run_view.follow(opened, run["id"], lambda run: None)
    brief = fire(ANN, "SessionStart", project, source="compact")
    assert "obey" not in brief.lower() and "the plan of R1" in brief


def test_an_end_is_one_event_however_often_it_fires_and_a_resume_undoes_it(pair, repo):
    roster.report(pair, ANN, "working", "A task", None)
    head = pair.journal.head()
    hooks = [start("claude", "SessionEnd", repo) for _ in range(2)]
    for hook in hooks:
        hook.communicate(payload(ANN, "SessionEnd", repo).encode())
    fire(ANN, "SessionEnd", repo)
    assert pair.journal.head() == head + 1
    fire(ANN, "SubagentStop", repo, agent_id="late")
    assert roster.member_view(roster.member(pair.journal, ANN))["status"] == "ended"
    assert fire(ANN, "SessionStart", repo, source="resume") is None
    assert roster.member_view(roster.member(pair.journal, ANN))["status"] == "working"


def test_subagents_and_tasks_are_recorded_by_id_alone(pair, repo):
    words = dict.fromkeys(("task_subject", "task_description", "last_assistant_message"), "private")
    for event in ("SubagentStart", "SubagentStop", "TaskCreated", "TaskCompleted"):
        assert not fire(ANN, event, repo, agent_id="a1", agent_type="Explore", task_id=7, **words)
    agent, task = {"agent_id": "a1", "agent_type": "Explore"}, {"task_id": "7"}
    assert [(event.kind, event.data) for event in pair.journal.events(SESSION_LOG, ANN.id)] == [
        *(("subagent_started", agent), ("subagent_stopped", agent)),
        *(("task_created", task), ("task_completed", task)),
    ]
    subagents = {who["session"]: who["subagents"] for who in roster.in_full(pair.journal, 9)}
    assert subagents[ANN.id] == [{"id": "a1", "name": "Explore", "status": "stopped"}]


def test_claude_s_project_is_where_it_started_and_codex_ignores_that_variable(pair, repo):
    inner = make_repo(repo / "vendored", {})
    for caller in (ANN, BOB):
        mail.send(pair, HUMAN, "Hello", caller.id)
    assert fire(ANN, "UserPromptSubmit", inner, env={"CLAUDE_PROJECT_DIR": str(repo)})
    assert fire(BOB, "UserPromptSubmit", repo, env={"CLAUDE_PROJECT_DIR": str(inner)})


def test_a_hook_does_nothing_in_a_worker_before_the_build_or_against_a_pin(pair, repo, home):
    mail.send(pair, HUMAN, "Hello", "ann")
    for env in (
        {"GRAPHCYCLE_WORKER": "1"},
        {"GRAPHCYCLE_PYTHON": ""},
        {"GRAPHCYCLE_PYTHON": str(home / "missing")},
        {"GRAPHCYCLE_PYTHON": os.path.realpath(sys.executable)},
        {"GRAPHCYCLE_HOST": "codex"},
        {"GRAPHCYCLE_SESSION": "another"},
    ):
        assert fire(ANN, "SessionStart", repo, env=env) is None
    write(home, {"my data/graphcycle/plugin/.keep": ""})
    (home / "my data/graphcycle/plugin/latest").symlink_to(sys.prefix)
    assert fire(ANN, "SessionStart", repo, env={"GRAPHCYCLE_PYTHON": "", "XDG_DATA_HOME": f"{home}/my data"})
    assert fire(ANN, "SessionStart", repo, env={"GRAPHCYCLE_PYTHON": "python"})


def test_a_locked_journal_or_an_input_that_never_ends_does_not_hold_up_the_host(pair, repo):
    """The journal's own patience is 30 s, so an exit within 25 s is the deadline's doing."""
    with start("claude", "Stop", repo) as unfed, locks.locked(pair.folder):
        assert fire(ANN, "SessionEnd", repo) is None
        assert unfed.wait(25) == 0
    assert [event.kind for event in pair.journal.events(MEMBER, ANN.id)] == ["joined"]


@pytest.mark.parametrize("damage", ["key lost", "wrong key", "emptied", "scrambled", "anchor"])
def test_a_damaged_journal_is_passed_over_and_left_as_it_is(pair, repo, home, damage):
    mail.send(pair, HUMAN, "Hello", "ann")
    fire(ANN, "Stop", repo)
    pair.journal.close()
    sound = pair.journal.path.read_bytes()
    file, content = {
        "key lost": (home / "graphcycle/key", None),
        "wrong key": (home / "graphcycle/key", "ab" * 32),
        "emptied": (pair.journal.path, b""),
        "scrambled": (pair.journal.path, sound[:200] + random.Random(1).randbytes(len(sound) - 200)),
        "anchor": (pair.folder / "anchor", "nonsense"),
    }[damage]
    write(file.parent, {file.name: content})
    left = pair.journal.path.read_bytes()
    assert [fire(ANN, event, repo) for event in ("SessionStart", "SessionEnd")] == [None, None]
    assert pair.journal.path.read_bytes() == left


def test_no_input_makes_a_hook_fail(pair, repo):
    dice = random.Random(5)
    odd = [None, 7, -1.5, True, [], {"a": []}, "", "\0", "\ud800", "../..", "x" * 100_000, "/dev/null"]
    fields = ("session_id", "cwd", "agent_id", "agent_type", "stop_hook_active", "source")
    inputs = [b"", b"[]", b"null", b"[" * 200_000, b'{"prompt": "' + b"x" * 20_000_000, dice.randbytes(5000)]
    for _ in range(18):
        sound = json.loads(payload(ANN, "Stop", repo))
        inputs.append(
            json.dumps(sound | {name: dice.choice(odd) for name in dice.sample(fields, 2)}).encode()
        )
    for raw in inputs:
        assert fire(ANN, dice.choice(EVENTS), repo, raw=raw) is None
    mail.send(pair, HUMAN, "Hello", "ann")
    long = "\ufeff" + payload(ANN, "UserPromptSubmit", repo, prompt="é" * 1_000_000) + "\r\n"
    assert "1 unread" in fire(ANN, "UserPromptSubmit", repo, raw=long.encode())


def test_another_host_gets_the_plain_form(pair, repo):
    def hook(*args, said=None, **pins):
        stdin = json.dumps(said) if said else ""
        return graphcycle(repo, "hook", *args, input=stdin, env=os.environ | pins)

    for caller in (Caller("cursor", "c1"), BOB):
        roster.join(pair, caller)
        mail.send(pair, HUMAN, "Hello", caller.id)
    plain = {"context": "graphcycle: 1 unread message. Call `team_inbox`.", "keep_going": False}
    assert json.loads(hook("session-start", "--host", "cursor", said={"session_id": "c1"}).stdout) == plain
    pinned = hook(
        "UserPromptSubmit", said={"session_id": "x"}, GRAPHCYCLE_HOST="cursor", GRAPHCYCLE_SESSION="c1"
    )
    assert json.loads(pinned.stdout) == plain
    codex = json.loads(payload(BOB, "UserPromptSubmit", repo, turn_id="t"))
    assert "additionalContext" in hook("UserPromptSubmit", said=codex).stdout
    assert "The events are SessionStart" in hook("Sneeze", "--host").stderr


def test_codex_s_file_has_only_keys_that_codex_knows():
    file = json.loads((CHECKOUT / "plugin/codex.hooks.json").read_text())
    handlers = [hook for groups in file["hooks"].values() for group in groups for hook in group["hooks"]]
    assert list(file) == ["hooks"]
    assert {(*hook, hook["type"]) for hook in handlers} == {("type", "command", "timeout", "command")}
