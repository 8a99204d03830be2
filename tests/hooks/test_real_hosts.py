"""The hooks in the real Claude Code and the real Codex, with scripted models."""

import json
import os

from graphcycle.app.hosts import turn_files
from graphcycle.app.hosts.waking import NUDGE
from graphcycle.app.project import open_project
from graphcycle.app.setup import doctor
from graphcycle.app.team import mail, roster
from graphcycle.locks import is_held
from graphcycle.rules.identity import Caller
from graphcycle.rules.team.wake_limits import SESSION_LOG
from tests.hooks.conversation import Conversation
from tests.support.cast import changes, finding
from tests.support.hosts import in_session
from tests.support.plugin import TRUST_HOOKS, install
from tests.support.processes import eventually
from tests.support.script import mcp, say, tool

OTHER = Caller("cursor", "other")
# Claude Code otherwise gives an end hook a second and a half, however loaded the machine is.
PATIENT = {"CLAUDE_CODE_SESSIONEND_HOOKS_TIMEOUT_MS": "60000"}


def woken(model):
    return [asked for asked in model.requests if NUDGE in asked.text and in_session(asked)]


def report(folder, check):
    return [result[:2] for result in doctor.CHECKS[check](folder)]


def test_claude_is_woken_from_idle_in_its_terminal_and_again_when_resumed(hosts, terminals, repo):
    install(hosts, "claude")
    opened = open_project(repo)
    roster.join(opened, OTHER)
    hosts.claude.script(mcp("team_join", {"name": "ann"}), say("I have joined"))
    hosts.claude.script(mcp("team_inbox"), say("I have read it"), say("I am back"))
    os.environ |= PATIENT
    terminals.open("claude", repo, "Join the team")
    terminals.shows("claude", "I have joined")
    assert not woken(hosts.claude)
    mail.send(opened, OTHER, "The port is 8417", "ann")
    terminals.shows("claude", "I have read it")
    nudged, read = woken(hosts.claude)
    assert "The port" not in nudged.text and "The port is 8417" in read.text

    terminals.type("claude", "/exit", lambda: not terminals.screen("claude"))
    ann = eventually(lambda: (member := roster.called(opened.journal, "ann"))["ended_at"] and member)
    lock = turn_files.watch_lock(opened.folder, ann["session"])
    eventually(lambda: not is_held(lock))
    terminals.open("claude", repo, "--resume", ann["session"].partition(":")[2])
    eventually(lambda: is_held(lock))
    mail.send(opened, OTHER, "One more thing", "ann")
    terminals.shows("claude", "I am back")


def test_codex_is_woken_from_idle_in_its_terminal(hosts, terminals, repo):
    install(hosts, "codex")
    opened = open_project(repo)
    roster.join(opened, OTHER)
    hosts.codex.script(mcp("team_join", {"name": "bob"}), say("I have joined"), when=in_session)
    hosts.codex.script(mcp("team_inbox"), say("I have read it"), when=in_session)
    terminals.open("codex", repo)
    config = hosts.home / ".codex/config.toml"
    terminals.choose("codex", 2, "Trust all and continue", lambda: "trusted_hash" in config.read_text())
    terminals.shows("codex", "Ask Codex")
    terminals.type("codex", "$graph:team as bob", lambda: hosts.codex.requests)
    terminals.shows("codex", "I have joined")
    assert not woken(hosts.codex)
    mail.send(opened, OTHER, "The port is 8417", "bob")
    terminals.shows("codex", "I have read it")
    nudged, read = woken(hosts.codex)
    assert nudged.prompt == NUDGE and "1 unread message" in nudged.text
    assert "The port" not in nudged.text and "The port is 8417" in read.text


def test_claude_is_reminded_once_is_briefed_after_compaction_and_is_not_held_up(hosts, project, cast):
    install(hosts, "claude")
    cast.configure(arbiter=None)
    cast.will("critique", reply=changes(finding("Off by one")))
    errand = tool("Agent", {"description": "Look", "prompt": "Errand", "run_in_background": False})
    steps = mcp("team_join", {"name": "ann"}), errand, mcp("run_start", {"goal": "Raise the value"})
    hosts.claude.script(*steps, when="Begin")
    # As when a terminal session's agent starts it.
    os.environ |= {"CLAUDECODE": "1", "CLAUDE_CODE_ENTRYPOINT": "cli"} | PATIENT
    with Conversation(hosts, project) as claude:
        session = claude.send("Begin")
        assert hosts.claude.requests[-1].text.count("a step waits on this session in R1") >= 1
        assert "a step waits" not in hosts.claude.requests[-2].text
        claude.send("/compact")
        claude.send("Carry on")
    after = hosts.claude.requests[-1].text
    assert all(part in after for part in ("run R1 (full) is at triage", "Goal: Raise the value", "F001"))
    journal = open_project(project).journal
    kinds = [event.kind for event in journal.events(SESSION_LOG, f"claude:{session}")]
    assert kinds == ["subagent_started", "subagent_stopped", "reminded"]
    assert roster.called(journal, "ann")["ended_at"]
    assert "claude: last seen to fire" in report(project, "hooks")[0][1]


def test_doctor_tells_trusted_codex_hooks_from_skipped_ones_and_codex_is_reminded_once(hosts, project, cast):
    install(hosts, "codex")
    cast.configure(arbiter=None)
    cast.will("critique", reply=changes(finding()))
    hosts.codex.script(mcp("team_join", {"name": "bob"}), mcp("run_start", {"goal": "Raise the value"}))
    session = hosts.session("codex", "$graph:run", project)[0]["thread_id"]
    assert report(project, "hooks") == [("note", "codex: not seen to fire yet; tools work without them")]
    before = len(hosts.codex.requests)
    hosts.session("codex", "Hello again", project, TRUST_HOOKS, "resume", session, "-")
    briefed, reminded = hosts.codex.requests[before:]
    assert "run R1 (full) is at triage" in briefed.text and "a step waits on this session" in reminded.text
    assert roster.called(open_project(project).journal, "bob")["ended_at"]
    assert "codex: last seen to fire" in report(project, "hooks")[0][1]


def test_doctor_finds_a_server_added_beside_the_plugin(hosts, repo):
    install(hosts, "claude", "codex")
    assert [status for status, _ in report(repo, "registration")] == ["ok", "ok"]
    for name in ("claude", "codex"):
        hosts.run(name, "mcp", "add", "mine", "--", "graphcycle", "serve", cwd=repo)
    for status, detail in report(repo, "registration"):
        assert status == "problem" and "2 times: the plugin in" in detail and "; mine in" in detail


def test_claude_without_hooks_is_rightly_known_after_clear_and_when_continued(hosts, repo):
    def known_as():
        return json.loads(hosts.claude.results[-1])["session"]

    install(hosts, "claude")
    hooks_off = "--settings", '{"disableAllHooks": true}', "--allowedTools", "mcp__plugin_graph_graph"
    for _ in range(3):
        hosts.claude.script(mcp("handoff_status"), say("Done"))
    with Conversation(hosts, repo, *hooks_off) as claude:
        first = claude.send("Before")
        assert known_as() == f"claude:{first}"
        claude.send("/clear")
        second = claude.send("After")
        assert known_as() == f"claude:{second}" != f"claude:{first}"
    hosts.session("claude", "Later", repo, "--continue", *hooks_off)
    assert known_as() == f"claude:{second}"
