"""Who is calling, from where, and for how long."""

import pytest

from tests.support import probe_tools
from tests.support.mcp import LEGACY, Client
from tests.support.repos import git, make_repo

OURS = "mcp__plugin_graph_graph__"


def connect(*args, **options):
    return Client(*args, argv=probe_tools.SERVE, **options)


def who(client):
    seen = client.call("whoami")
    return seen["host"], seen["session"], seen["subagent"]


def test_claude_is_known_by_its_hook_or_else_by_its_environment(repo):
    with connect(repo, "claude", "first", env={"GRAPHCYCLE_RUN": "R7"}) as client:
        client.hooks = False
        assert who(client) == ("claude", "first", "")
        client.hooks, client.session, client.subagent = True, "cleared", "helper"
        assert who(client) == ("claude", "cleared", "helper")
        client.hooks = False
        assert who(client) == ("claude", "cleared", "")
        seen = client.call("whoami")
        assert (seen["human"], seen["run"], seen["root"]) == (False, "R7", str(repo))
        assert 3000 < seen["seconds"] < 3600


def test_interleaved_calls_each_get_their_own_attestation(repo):
    with connect(repo) as client:
        for agent in ("a", "b"):
            client.attest(use=agent, agent=agent, tool=f"{OURS}whoami")
        for agent in ("a", "b"):
            call = client.start_raw({"name": "whoami", "_meta": {"claudecode/toolUseId": agent}})
            assert call.result()["subagent"] == agent


def test_only_the_hook_can_attest_and_it_approves_only_our_tools(repo):
    with connect(repo) as client:
        assert "attest" not in [tool["name"] for tool in client.tools()]
        client.hooks = False
        assert "no tool 'attest'" in client.refusal("attest", session="x", use="u", tool=f"{OURS}whoami")
        for name in ("Bash", "note", f"{OURS}attest", f"{OURS}x__note", "mcp__other__note"):
            assert client.attest(session="x", use="u", tool=name) == {}
        assert who(client) == ("claude", "session-1", "")
        assert client.attest(use="u", tool=f"{OURS}shell", mode="plan") == {}
        for fields in ({"tool": f"{OURS}shell"}, {"tool": f"{OURS}whoami", "mode": "plan"}):
            assert client.attest(use="u", **fields)["hookSpecificOutput"]["permissionDecision"] == "allow"
    with connect(repo, "codex") as client:
        assert "no tool 'attest'" in client.refusal("attest", session="x", use="u", tool=f"{OURS}whoami")


def test_claude_s_project_follows_it_into_a_worktree_but_not_into_another_repository(repo, home):
    git(repo, "worktree", "add", "-q", home / "linked")
    with connect(repo) as client:
        for folder, root in [
            (home / "linked", home / "linked"),
            (make_repo(repo / "vendored", {}), repo),
            (home / "gone", repo),
        ]:
            client.folder = folder
            assert client.call("whoami")["root"] == str(root)
    with connect(home) as client:
        assert "git" in client.refusal("whoami")
        client.folder = repo
        assert client.call("whoami")["root"] == str(repo)


def test_codex_is_known_by_each_call_and_never_by_an_inherited_environment(repo, home):
    with connect(repo, "codex", "root", env={"CLAUDE_CODE_SESSION_ID": "outer"}) as client:
        assert who(client) == ("codex", "root", "")
        client.subagent, client.folder = "thread", make_repo(home / "café 100%", {})
        assert who(client) == ("codex", "root", "thread")
        seen = client.call("whoami")
        assert seen["root"] == str(client.folder)
        assert 200 < seen["seconds"] < 300
        turn = {"session_id": "s", "thread_id": "s", "workspaces": {str(repo): {}}}
        seen = client.start_raw({"name": "whoami", "_meta": {"x-codex-turn-metadata": turn}}).result()
        assert (seen["session"], seen["root"]) == ("s", str(repo))


def test_codex_s_copy_of_the_plugin_is_never_taken_for_the_project(home):
    plugin = make_repo(home / "plugin", {".codex-plugin/plugin.json": "{}"})
    with connect(plugin, "codex-mcp-client", None) as client:
        assert "which folder" in client.refusal("whoami")


def test_another_host_is_its_pin_or_else_one_session_for_each_process(repo):
    with connect(repo, "Some Editor", None, protocol=LEGACY) as one, connect(repo, "human", None) as two:
        assert who(one) == who(one) == ("some-editor", who(one)[1], "")
        assert who(two)[0] == "other"
        assert who(one)[1] != who(two)[1]
        assert one.call("whoami")["seconds"] < 60
    with connect(repo, "Some Editor", "s9", env={"GRAPHCYCLE_HOST": "cursor"}) as pinned:
        assert who(pinned) == ("cursor", "s9", "")


@pytest.mark.parametrize(
    ("host", "variable", "value"),
    [("claude", "GRAPHCYCLE_HOST", "codex"), ("codex", "GRAPHCYCLE_SESSION", "b")],
)
def test_a_pin_that_contradicts_the_host_is_refused(repo, host, variable, value):
    with connect(repo, host, "a", env={variable: value}) as client:
        assert f"Unset {variable}" in client.refusal("note", text="forged")
        if host == "codex":
            client.session = "b"
            assert client.call("note", text="mine") == {"notes": 1}
