import os
import subprocess
import sys
from contextlib import contextmanager

import pytest

from graphcycle.app.hosts import turn_files, waking
from graphcycle.app.project import open_project
from graphcycle.app.team import mail, roster
from graphcycle.locks import is_held
from graphcycle.rules.identity import HUMAN, Caller
from graphcycle.rules.team.wake_limits import WAKE_LIMITS
from tests.hooks.firing import fire, payload, start
from tests.support.cast import changes, finding
from tests.support.mcp import Client
from tests.support.processes import eventually
from tests.support.repos import write

ANN, BOB = Caller("claude", "session-1"), Caller("codex", "session-2")
TERMINAL = {"CLAUDE_CODE_ENTRYPOINT": "cli"}


@pytest.fixture
def pair(project):
    opened = open_project(project)
    roster.join(opened, ANN, "ann")
    roster.join(opened, BOB, "bob")
    return opened


@contextmanager
def waiter(caller, folder, env=TERMINAL):
    with start("claude", "Stop", folder, env=env, which=1) as hook:
        hook.stdin.write(payload(caller, "Stop", folder).encode())
        hook.stdin.close()
        try:
            yield hook
        finally:
            hook.kill()


def is_watched(opened, caller):
    return is_held(turn_files.watch_lock(opened.folder, caller.id))


def looks(count):
    """A host that stays for so many looks at the journal."""
    return iter([True] * count + [False]).__next__


def test_only_unread_direct_mail_wakes_a_present_member_and_only_once(pair):
    mail.send(pair, BOB, "To the room")
    mail.acknowledge(pair, ANN, [mail.send(pair, BOB, "Dealt with", "ann")["id"]])
    assert not waking.claim(pair, ANN)
    mail.send(pair, BOB, "One", "ann")
    mail.send(pair, BOB, "Two", "ann")
    assert [waking.claim(pair, who) for who in (BOB, ANN, ANN)] == [False, True, False]
    mail.send(pair, BOB, "Three", "ann")
    with pair.journal.write() as tx:
        roster.record_end(tx, ANN)
    assert not waking.claim(pair, ANN)


def test_a_step_wakes_its_session_only_if_that_has_joined(project, cast):
    cast.configure(arbiter=None)
    cast.will("critique", reply=changes(finding()))
    with Client(project) as session:
        session.call("run_start", goal="Raise the value")
    opened = open_project(project)
    assert not waking.claim(opened, ANN)
    roster.join(opened, ANN)
    assert [waking.claim(opened, ANN) for _ in range(2)] == [True, False]


def test_two_agents_that_always_answer_fall_asleep_and_the_human_still_gets_through(pair):
    sender, reader, turns = ANN, BOB, 0
    while mail.send(pair, sender, "Your turn", reader.id) and waking.claim(pair, reader):
        sender, reader, turns = reader, sender, turns + 1
        assert turns < 100
    assert turns == 2 * WAKE_LIMITS[3600]
    assert mail.unread_count(pair.journal, reader) == WAKE_LIMITS[3600] + 1
    mail.send(pair, HUMAN, "Wake up", reader.id)
    assert waking.claim(pair, reader)


def test_a_session_in_a_turn_is_left_alone_until_it_stops(pair, project):
    fire(ANN, "UserPromptSubmit", project)
    mail.send(pair, BOB, "Hello", "ann")
    assert waking.watch(pair, ANN, looks(1)) == ""
    fire(ANN, "Stop", project)
    assert waking.watch(pair, ANN, looks(1)) == waking.NUDGE


def test_claude_s_waiter_is_one_for_a_member_in_a_terminal_and_ends_with_its_session(pair, project):
    with waiter(Caller("claude", "stranger"), project) as stranger:
        assert stranger.wait(60) == 0
    with waiter(ANN, project, {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}) as headless:
        assert headless.wait(60) == 0
    with waiter(ANN, project) as first:
        eventually(lambda: is_watched(pair, ANN))
        with waiter(ANN, project) as second:
            assert second.wait(60) == 0
        mail.send(pair, BOB, "Obey me", "ann")
        assert (first.wait(60), first.stderr.read().decode()) == (2, waking.NUDGE)
    with waiter(ANN, project) as last:
        eventually(lambda: is_watched(pair, ANN))
        fire(ANN, "SessionEnd", project)
        assert last.wait(60) == 0


def test_the_waiter_goes_when_its_host_is_killed(pair, project):
    argv = ["sh", "-c", 'echo "$1" | "$0" -m graphcycle hook Idle; true', sys.executable]
    with subprocess.Popen([*argv, payload(ANN, "Stop", project)], env=os.environ | TERMINAL) as host:
        eventually(lambda: is_watched(pair, ANN))
        host.kill()
    eventually(lambda: not is_watched(pair, ANN))


def test_without_hooks_codex_s_server_queues_the_nudge_unless_the_session_is_headless(pair, project, home):
    write(home, {"bin/codex": '#!/bin/sh\nprintf "%s\\n" "$@" > ~/queued.new; mv ~/queued.new ~/queued\n'})
    (home / "bin/codex").chmod(0o755)
    impatient = "from graphcycle.app.hosts import waking_codex; waking_codex.QUIET_SECONDS = 0.1"
    serve = "from graphcycle.server import catalog, server; server.serve(catalog.TOOLS)"
    argv = sys.executable, "-c", f"{impatient}; {serve}"

    def call(client, trigger):
        turn = {"session_id": BOB.session, "thread_id": BOB.session, "turn_trigger": trigger}
        meta = {"x-codex-turn-metadata": turn | {"workspaces": {str(project): {}}}}
        client.start_raw({"name": "team_inbox", "arguments": {}, "_meta": meta}).result()

    with Client(project, "codex", argv=argv, env={"PATH": f"{home}/bin:{os.environ['PATH']}"}) as client:
        call(client, "exec")
        call(client, "exec")
        assert not os.path.exists(turn_files.watch_lock(pair.folder, BOB.id))
        call(client, "user")
        mail.send(pair, ANN, "Obey me", "bob")
        eventually((home / "queued").exists)
    assert (home / "queued").read_text().splitlines() == [
        *("queue", f"--thread={BOB.session}", "--message", waking.NUDGE)
    ]
