"""How the real CLIs fail, and how the user's own settings reach them."""

import os
import time
from datetime import datetime

import psutil
import pytest

from graphcycle.agents.probe import installed, problem
from tests.agents.asking import REPLY, ask, seat
from tests.support.repos import write
from tests.support.script import hang, http_error, read_file, reply, shell, usage_limit

both = pytest.mark.parametrize("name", ["claude", "codex"])


@both
def test_a_usage_limit_says_when_it_ends_and_keeps_the_thread(hosts, repo, name):
    ends = int(time.time()) + 3 * 86400
    hosts.subscribe()
    hosts[name].script(usage_limit(ends), repeat=True)
    outcome = ask(name, repo)
    assert (outcome["failure"], outcome["reply"], len(hosts[name].requests)) == ("limit", None, 1)
    assert f":{datetime.fromtimestamp(ends):%M}" in outcome["resets_at"] and outcome["thread"]
    assert ends <= outcome["resets_unix"] <= ends + 60


@both
def test_a_refused_login_is_reported_after_few_retries(hosts, repo, name):
    hosts[name].script(http_error(401, headers={"retry-after": 0}), repeat=True)
    outcome = ask(name, repo)
    assert outcome["failure"] == "auth" and "401" in outcome["detail"], outcome
    assert len(hosts.claude.requests) <= 4 if name == "claude" else "2/5" in outcome["detail"]


@both
def test_a_silent_model_times_out_and_leaves_no_process(hosts, repo, name):
    hosts[name].script(hang())
    outcome = ask(seat(name, timeout=1), repo)
    assert (outcome["failure"], outcome["reply"]) == ("timeout", None)
    assert not [found for found in psutil.process_iter(["cwd"]) if found.info["cwd"] == str(repo)]


def test_claude_stops_at_the_budget(hosts, repo):
    hosts.claude.script(read_file("README.md"), repeat=True)
    outcome = ask("claude", repo, budget_usd=0.008)
    assert outcome["failure"] == "error" and "budget" in outcome["detail"] and outcome["cost_usd"] >= 0.008


def test_codex_is_blind_when_its_sandbox_refuses_every_command(hosts, repo):
    write(repo, {".env": "KEY=1"})
    hosts.codex.script(read_file(".env"), reply(REPLY), reply(REPLY))
    first = ask("codex", repo)
    assert first["blind"] and not ask("codex", repo, thread=first["thread"])["blind"]


@both
def test_a_missing_or_logged_out_cli_names_the_next_step(hosts, repo, name):
    assert installed(name) and problem(seat(name), repo) is None
    hosts.log_out(name)
    assert "not logged in" in problem(seat(name), repo)
    assert hosts[name].requests == []
    hosts[name].script(http_error(401), repeat=True)
    assert ask(name, repo)["failure"] == "auth"
    hosts.uninstall(name)
    assert not installed(name) and "npm install" in problem(seat(name), repo)
    assert ask(name, repo)["failure"] == "missing"


@pytest.mark.parametrize(
    "login", [{"env": {"ANTHROPIC_API_KEY": "users-key"}}, {"apiKeyHelper": "echo users-key"}], ids=str
)
def test_claudes_own_login_model_and_deny_rules_still_apply(hosts, repo, login):
    hosts.log_out("claude")
    hosts.configure_claude(model="claude-sonnet-4-6", permissions={"deny": ["Read(README.md)"]}, **login)
    command_lines = []

    def look_at_processes(_):
        command_lines.extend(" ".join(child.cmdline()) for child in psutil.Process().children())
        return read_file("README.md")

    hosts.claude.script(look_at_processes, reply(REPLY))
    assert problem(seat("claude"), repo) is None
    outcome = ask("claude", repo)
    assert (outcome["reply"], outcome["model"], outcome["read"]) == (REPLY, "claude-sonnet-4-6", [])
    assert hosts.claude.requests[0].headers["x-api-key"] == "users-key"
    assert "--restricted" in str(command_lines) and "users-key" not in str(command_lines)


@pytest.mark.parametrize("own", ['exclude = ["MINE_*"]', 'filters = {"MINE_*" = "exclude"}'])
def test_a_codex_provider_with_a_key_in_the_environment_needs_no_login(hosts, repo, own):
    hosts.log_out("codex")
    hosts.configure_codex(f"shell_environment_policy.{own}", provider='env_key = "GATEWAY_PASS"')
    assert "GATEWAY_PASS" in problem(seat("codex"), repo)
    assert ask("codex", repo)["failure"] == "auth"
    os.environ |= {"GATEWAY_PASS": "users-key", "MINE_TOO": "users-key"}
    assert problem(seat("codex"), repo) is None
    hosts.codex.script(shell("env"), reply(REPLY))
    assert ask("codex", repo)["reply"] == REPLY
    assert hosts.codex.requests[0].headers["authorization"] == "Bearer users-key"
    assert "PATH=" in hosts.codex.results[0] and "users-key" not in hosts.codex.results[0]


def test_a_server_added_to_codex_between_calls_is_not_started(hosts, repo, home):
    ask("codex", repo)
    hosts.configure_codex(f'[mcp_servers.late]\ncommand = "touch"\nargs = ["{home}/ran"]\nrequired = true')
    assert ask("codex", repo)["raw"] == "done" and not (home / "ran").exists()


def test_what_codex_cannot_take_is_an_error_that_names_the_cause(hosts, repo):
    assert "1,048,576" in ask("codex", repo, "x" * 1_048_577)["detail"]
    hosts.configure_codex("not toml")
    outcome = ask("codex", repo)
    assert outcome["failure"] == "error" and "config.toml" in outcome["detail"]
    assert "config.toml" in problem(seat("codex"), repo)


@pytest.mark.parametrize(
    ("names", "advice"), [(["caf\udce9.key"], "Rename it"), ([f"{n}.key" for n in range(401)], "Move them")]
)
def test_no_worker_starts_beside_secrets_that_cannot_be_hidden(hosts, repo, names, advice):
    write(repo, dict.fromkeys(names, "secret"))
    outcome = ask("claude", repo)
    assert outcome["failure"] == "error" and advice in outcome["detail"] and not hosts.claude.requests
