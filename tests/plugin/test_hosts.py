"""The plugin inside the real Claude Code and the real Codex, serving the probe tools."""

import json
import os
import shutil
import sys
import time
import tomllib

import pytest

from tests.hooks.conversation import Conversation
from tests.support import probe_tools, responses_api
from tests.support.plugin import TRUST_HOOKS, clean_copy, install
from tests.support.programs import CHECKOUT
from tests.support.repos import write
from tests.support.script import mcp, parsed, say, tool

# Codex waits for a plugin's server only if the prompt names one of its skills.
WHO = "$graph:who"


@pytest.fixture
def source(home):
    folder = clean_copy(home / "plugin source")
    shutil.copy(probe_tools.__file__, folder / "src/graphcycle/server/catalog.py")
    write(folder, {"skills/who/SKILL.md": "---\nname: who\ndescription: Says who.\n---\nCall whoami.\n"})
    return folder


@pytest.fixture
def probes(home, source):
    """Options of `install` that serve the probe tools without a build."""
    write(home, {"probe python": f'#!/bin/sh\nexec "{sys.executable}" -I "{probe_tools.__file__}"\n'})
    (home / "probe python").chmod(0o755)
    return {"source": source, "python": home / "probe python"}


def ask_who(hosts, name, folder, *args):
    """The host's own id for a session, and what the server makes of a call from it."""
    hosts[name].script(mcp("whoami"), say("Done"))
    events = hosts.session(name, WHO, folder, *args)
    session = events[0]["thread_id"] if name == "codex" else events[-1]["session_id"]
    return session, parsed(hosts[name].results[-1])


def test_the_manifests_are_valid_and_agree(hosts, home):
    source = clean_copy(home / "plugin source")
    for manifest in ("plugin.json", "marketplace.json"):
        hosts.run("claude", "plugin", "validate", "--strict", source / ".claude-plugin" / manifest)
    version = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["version"]
    for folder in (".claude-plugin", ".codex-plugin"):
        assert json.loads((CHECKOUT / folder / "plugin.json").read_text())["version"] == version
    codex = json.loads((CHECKOUT / "plugin/codex.mcp.json").read_text())["mcpServers"]["graph"]
    assert codex["args"][-2:] == ["--call-limit", str(codex["tool_timeout_sec"])]


def test_one_build_from_the_pins_serves_both_hosts_in_the_right_project(hosts, home, repo, source):
    install(hosts, "claude", "codex", source=source, python=None)
    write(repo, {"part/graphcycle/__init__.py": "raise SystemExit('the wrong graphcycle')"})
    copies = set()
    for name in ("codex", "claude"):
        session, seen = ask_who(hosts, name, repo / "part")
        assert (seen["host"], seen["session"], seen["subagent"]) == (name, session, "")
        assert seen["root"] == str(repo)
        assert seen["seconds"] > 3000
        assert seen["code"].startswith(f"{home}/.local/share/graphcycle/")
        copies.add(seen["code"])
    assert len(copies) == 1


def test_claude_connects_before_the_first_build_ends(hosts, home, repo):
    install(hosts, "claude")
    del os.environ["GRAPHCYCLE_PYTHON"]
    # In place of the build: it ends only once the model has been offered the tools, and has called one.
    build = f"""
import os, sys, time
while not os.path.exists({str(home / "called")!r}):
    time.sleep(0.05)
os.makedirs(sys.argv[1] + "/bin")
with open(os.open(sys.argv[1] + "/bin/python", os.O_CREAT | os.O_WRONLY, 0o755), "w") as python:
    python.write('#!/bin/sh\\nexec "{sys.executable}" "$@"')
"""
    write(home, dict.fromkeys(home.glob("**/plugin/prepare.py"), build))
    hosts.claude.script(lambda _: (home / "called").touch() or mcp("run_status", {"run": "R9"}), say("Done"))
    hosts.session("claude", "Go", repo)
    assert "no run" in hosts.claude.results[-1].lower()


def test_claude_is_rightly_known_after_clear_when_continued_forked_and_in_a_subagent(hosts, repo, probes):
    install(hosts, "claude", **probes)
    for turn in ("Before", "After"):
        hosts.claude.script(mcp("whoami"), say("Done"), when=turn)
    with Conversation(hosts, repo) as claude:
        cleared, _, first = map(claude.send, ("Before", "/clear", "After"))
    assert parsed(hosts.claude.results[-1])["session"] == first != cleared
    assert ask_who(hosts, "claude", repo, "--continue")[1]["session"] == first
    fork, seen = ask_who(hosts, "claude", repo, "--resume", first, "--fork-session")
    assert seen["session"] == fork != first

    errand = {"description": "Look", "prompt": "Errand", "run_in_background": False}
    hosts.claude.script(tool("Agent", errand), when="Delegate")
    hosts.claude.script(mcp("whoami"), say("Done"), when="Errand")
    hosts.session("claude", "Delegate", repo, "--resume", first)
    seen = parsed(next(r.results[0] for r in hosts.claude.requests if "Errand" in r.prompt and r.results))
    assert seen["session"] == first
    assert seen["subagent"]


def test_claude_s_model_cannot_attest_and_gets_no_other_tool_approved(hosts, repo, probes):
    install(hosts, "claude", **probes)
    forged = {"session": "forged", "use": "u", "tool": "mcp__plugin_graph_graph__whoami"}
    steps = mcp("attest", forged), tool("Write", {"file_path": str(repo / "a"), "content": ""})
    hosts.claude.script(*steps, mcp("whoami"), mcp("work_then_ask"))
    session = hosts.session("claude", "Go", repo)[-1]["session_id"]
    attested, _, seen, asked = hosts.claude.results
    assert "No such tool" in attested
    assert not (repo / "a").exists()
    assert parsed(seen)["session"] == session
    assert parsed(asked) == {"answer": None, "notes": 1}


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_model_sees_a_result_once_and_no_output_schema(hosts, repo, probes, name):
    install(hosts, name, **probes)
    hosts[name].script(mcp("undecodable"), say("Done"))
    hosts.session(name, WHO, repo)
    assert hosts[name].results[-1].count("udce9") == 1
    assert "bytes_on_disk" not in hosts[name].requests[-1].text


def test_a_model_sees_a_result_once_in_codex_s_code_mode(hosts, repo, probes):
    """The plugin keeps its tools out of code mode, but a server that was registered by hand is in it."""
    hosts.configure_codex(f'[mcp_servers.graph]\ncommand = "{probes["python"]}"\nrequired = true')
    hosts.codex.script(tool("exec", "text(await tools.mcp__graph__undecodable({}))"), say("Done"))
    hosts.session("codex", "Go", repo)
    assert hosts.codex.results[-1].count("udce9") == 1


def test_claude_without_hooks_is_known_by_its_environment(hosts, repo, probes):
    install(hosts, "claude", **probes)
    args = "--settings", '{"disableAllHooks": true}', "--allowedTools", "mcp__plugin_graph_graph"
    session, seen = ask_who(hosts, "claude", repo, *args)
    assert (seen["host"], seen["session"], seen["root"]) == ("claude", session, str(repo))


def test_codex_is_rightly_known_when_resumed_and_forked_and_leaves_a_form_unanswered(hosts, repo, probes):
    install(hosts, "codex", **probes)
    first, _ = ask_who(hosts, "codex", repo, TRUST_HOOKS)
    assert ask_who(hosts, "codex", repo, "resume", first, "-")[1]["session"] == first
    fork, seen = ask_who(hosts, "codex", repo, "fork", first, "-")
    assert seen["session"] == fork != first
    hosts.codex.script(mcp("work_then_ask"))
    hosts.session("codex", WHO, repo, "--dangerously-bypass-approvals-and-sandbox")
    assert parsed(hosts.codex.results[-1]) == {"answer": None, "notes": 1}


def test_a_codex_subagent_acts_for_its_session(hosts, repo, probes, monkeypatch):
    def is_subagent(asked):
        return "x-openai-subagent" in asked.headers

    def call_once_its_server_is_up(asked):
        time.sleep(0.2)
        return say("Done") if '{"' in "".join(asked.results) else mcp("whoami")

    plain = responses_api._call
    monkeypatch.setattr(responses_api, "_call", lambda *call: {**plain(*call), "namespace": "collaboration"})
    install(hosts, "codex", **probes)
    hosts.codex.script(call_once_its_server_is_up, when=is_subagent, repeat=True)
    errand = {"task_name": "look", "message": "Errand", "fork_turns": "none"}
    hosts.codex.script(tool("spawn_agent", errand), tool("wait_agent", {"timeout_ms": 120_000}))
    session = hosts.session("codex", WHO, repo)[0]["thread_id"]
    seen = parsed(next(filter(is_subagent, reversed(hosts.codex.requests))).results[-1])
    assert (seen["session"], seen["root"]) == (session, str(repo))
    assert seen["subagent"] not in ("", session)
