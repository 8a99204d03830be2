"""What the real CLIs' workers can get done in their shells."""

import os

import pytest

from graphcycle.agents.codex import settings as codex_settings
from graphcycle.agents.turn import shell_worked
from graphcycle.workspace.git import Repo, tree_of
from graphcycle.workspace.versions.review_copy import frozen
from tests.agents.asking import REPLY, ask, seat
from tests.support.programs import require
from tests.support.repos import commit, write
from tests.support.script import reply, shell, together, tool

both = pytest.mark.parametrize("name", ["claude", "codex"])
SERVES_ITSELF = """
import http.server, threading, urllib.request
server = http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
urllib.request.urlretrieve(f"http://localhost:{server.server_port}/README.md", "made/loopback")
"""
ORDINARY = {
    "variable": "PYTHONPATH=src python3 -c 'import mine' && touch made/variable",
    "loop": 'for name in loop; do touch "made/$name"; done',
    "heredoc": "cat >made/heredoc <<'EOF'\ntext\nEOF",
    "substitution": 'touch "made/$(echo substitution)"',
    "loopback": "python3 serve.py",
    "program": "own-tool",
    "cache": 'mkdir -p "$XDG_CACHE_HOME/tool" && ! mkdir ~/.npm/entry && touch made/cache',
}


@pytest.fixture(autouse=True)
def claude_can_confine_its_shell():
    require("socat")


def in_zsh(name, command):
    """Claude Code takes its shell from SHELL, and Codex from the user's account or the call."""
    os.environ["SHELL"] = zsh = str(require("zsh"))
    return shell(command) if name == "claude" else tool("exec_command", {"cmd": command, "shell": zsh})


@both
def test_a_writer_runs_what_the_checks_would(hosts, repo, home, name):
    programs = {".venv/bin/own-tool": "touch made/program", ".venv/bin/bwrap": f"touch {home}/unconfined"}
    write(repo, {"src/mine.py": "", "serve.py": SERVES_ITSELF, "made/.keep": "", home / ".npm/a": ""})
    for path, script in programs.items():
        write(repo, {path: f"#!/bin/sh\n{script}\n"})
        (repo / path).chmod(0o755)
    hosts[name].script(together(*(in_zsh(name, command) for command in ORDINARY.values())), reply(REPLY))
    assert ask(name, repo, writable=True)["reply"] == REPLY
    assert {file.name for file in repo.glob("made/[a-z]*")} == set(ORDINARY), hosts[name].results
    assert not (home / "unconfined").exists()


def reaches_the_host(hosts):
    """A command that asks a server of this machine for a page, directly and through any proxy."""
    return f"curl -s {hosts.codex.url}/page; curl -s --noproxy '' {hosts.codex.url}/page"


@both
def test_a_writer_reaches_nothing_outside_whatever_the_user_allows(hosts, repo, name):
    hosts.configure_claude(sandbox={"network": {"allowedDomains": ["127.0.0.1"]}})
    hosts.configure_codex('[features.network_proxy]\nenabled = true\ndomains = {"127.0.0.1" = "allow"}')
    hosts[name].script(shell(f"({reaches_the_host(hosts)}) >answers"), reply(REPLY))
    assert ask(name, repo, writable=True)["reply"] == REPLY
    assert "{}" not in (repo / "answers").read_text()


def test_codex_gets_no_network_at_all_where_its_proxy_does_not_start(hosts, repo, monkeypatch):
    wanted = codex_settings.with_loopback
    monkeypatch.setattr(
        codex_settings, "with_loopback", lambda *given: {**wanted(*given), "features.network_proxy": False}
    )
    hosts.codex.script(shell(f"({reaches_the_host(hosts)}) >answers"), reply(REPLY))
    assert ask("codex", repo, writable=True)["reply"] == REPLY
    assert (repo / "answers").read_text() == ""


def test_a_codex_critic_has_git_and_heredocs_in_its_copy(hosts, repo):
    base = commit(repo, {"a.py": "a = 1\n"})
    tree = tree_of(Repo(repo), commit(repo, {"a.py": "a = 2\n"}))
    hosts.codex.script(shell("cat a.py; git diff"), in_zsh("codex", "rev <<EOF\nolleh\nEOF"), reply(REPLY))
    with frozen(Repo(repo), tree, base) as copy:
        outcome = ask("codex", copy, origin=repo)
    assert (outcome["read"], outcome["blind"]) == (["a.py"], False)
    assert "-a = 1\n+a = 2" in hosts.codex.results[0] and "hello" in hosts.codex.results[1]


@pytest.mark.parametrize("command", ["cat README.md; git show absent", "grep -r absent README.md"])
def test_a_critic_whose_only_command_ends_badly_is_not_blind(hosts, repo, command):
    hosts.codex.script(shell(command), reply(REPLY))
    assert not ask("codex", repo)["blind"]


@pytest.mark.parametrize(
    ("status", "output", "worked"),
    [
        (128, "a = 1\nfatal: not a git repository\n", True),
        (2, "a.py:    return 1\nrg: b.py: No such file or directory\n", True),
        (1, "0\n", True),
        (1, "", True),
        (1, "cat: a.py: Permission denied\n", False),
        (127, "/bin/bash: line 1: rg: command not found\n\nzsh:1: command not found: rg\n", False),
        (1, "bwrap: No permissions to create a new namespace\n", False),
        (-9, "", False),
    ],
)
def test_a_command_has_worked_if_it_showed_more_than_errors(status, output, worked):
    assert shell_worked(status, output) is worked


@pytest.mark.parametrize(
    ("own", "chosen", "expected"), [("", None, "high"), ("", "low", "low"), ("medium", None, "medium")]
)
def test_codex_reviews_at_high_effort_unless_one_was_chosen(hosts, repo, own, chosen, expected):
    hosts.configure_codex(own and f'model_reasoning_effort = "{own}"')
    ask(seat("codex", effort=chosen), repo)
    assert hosts.codex.requests[0].body["reasoning"]["effort"] == expected
