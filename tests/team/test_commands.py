import json
import os

import pytest
from click.testing import CliRunner

from graphcycle.app.team import handoffs, mail, roster
from graphcycle.cli.caller import AGENT_VARIABLES
from graphcycle.cli.main import main
from tests.support.repos import graphcycle
from tests.team.people import ADA, BOB, join_all, texts


@pytest.fixture
def command(repo, monkeypatch):
    monkeypatch.chdir(repo)

    def run(*args, status=0, env=None):
        done = CliRunner().invoke(main, args, env=env, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return json.loads(done.stdout) if "--json" in args else done.output

    return run


def test_an_empty_project_says_how_to_begin_and_gets_no_journal(here, command):
    assert "/graph:team" in command("team")
    assert "handoff offer" in command("handoff")
    assert not here.journal.path.exists()


def test_the_human_sees_the_team_and_takes_part(here, command):
    join_all(here)
    roster.report(here, ADA, "blocked", "Parser", "Needs a decision")
    mail.send(here, ADA, "\x1b[2JWhich?\nM9  human → bob", "human")
    graphcycle(here.root, "team", "send", "Left", "--reply-to", "M1")
    assert command("team", "send", "Lunch", "--json") == {"id": "M3", "to": "room"}
    assert texts(here, ADA) == ["Left", "Lunch"]
    shown = command("team")
    assert "ada  blocked" in shown
    assert "human → ada, replying to M1  not acknowledged" in shown
    assert "  | \\x1b[2JWhich?\n  | M9  human → bob" in shown
    assert "The members are" in command("team", "send", "Hello", "--to", "adda", status=2)
    command("team", "acknowledge", "M1")
    assert command("team", "--json")["inbox"] == []


def test_the_human_sees_makes_and_withdraws_offers(here, command):
    handoffs.offer(here, ADA, "codex", "From Ada")
    assert "withdrawn" in command("handoff", "withdraw", "H1")
    assert command("handoff", "offer", "codex", "From me", "--json")["sender"] == "human"
    handoffs.receive(here, BOB)
    assert "human → codex  received by codex:b\n  | From me" in command("handoff")
    assert [offer["note"] for offer in command("handoff", "--json")["handoffs"]] == ["From Ada", "From me"]


def test_an_agent_s_shell_neither_acts_as_the_human_nor_reads_others_text(here, command):
    join_all(here)
    mail.send(here, ADA, "Private", "human")
    handoffs.offer(here, ADA, "cy", "Private")
    head = here.journal.head()
    for variable, _, _ in AGENT_VARIABLES:
        env = {**os.environ, variable: "b"}
        for args in ("team send Yes", "team acknowledge M1", "handoff offer codex Go", "handoff withdraw H1"):
            assert "agent's shell" in command(*args.split(), status=2, env=env)
        for name in ("team", "handoff"):
            assert "ada" in command(name, env=env)
            assert "Private" not in command(name, env=env) + str(command(name, "--json", env=env))
    assert here.journal.head() == head
