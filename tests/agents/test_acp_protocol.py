"""An Agent Client Protocol agent of the user's own, and how any such agent is seated."""

import json
import os
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphcycle.agents import probe
from graphcycle.agents.acp import home as private_home
from graphcycle.agents.acp import profiles
from graphcycle.agents.acp.turn import AcpTurn
from graphcycle.app import config, seating
from graphcycle.errors import Refused
from graphcycle.rules.run.seats import independence
from graphcycle.workspace.processes import activity
from tests.agents.asking import REPLY, ask, request, seat
from tests.agents.test_streams import damaged, lines
from tests.support.repos import write

AGENT = [sys.executable, "-I", "-S", str(Path(__file__).with_name("own_acp_agent.py"))]
REPLIES = f"say({json.dumps(REPLY)!r})"


def configured(repo, toml):
    write(Path(os.environ["GRAPHCYCLE_HOME"]), {"config.toml": toml})
    return config.load(repo)


def doing(statement, **choices):
    return seat("mine", command=[*AGENT, statement], acp=True, folders=[], **choices)


def test_a_configured_agent_s_last_message_is_its_reply(repo, home):
    statement = f"""
say("Let me look."); update("tool_call", toolCallId="1", title="Read a", status="completed")
options = [{{"kind": "reject_once", "optionId": "no"}}, {{"kind": "allow_once", "optionId": "yes"}}]
assert request("session/request_permission", options=options)["result"]["outcome"]["optionId"] == "yes"
assert request("fs/write_text_file", path="made", content="")["error"]
for folder in ("{home}/.mine", "{home}/state"):
    open(folder + "/prompt", "w").write(asked["params"]["prompt"][0]["text"])
{REPLIES}
update("usage_update", cost={{"amount": 0.25, "currency": "USD"}})
result["usage"] = {{"inputTokens": 2, "cachedReadTokens": 5, "outputTokens": 3, "totalTokens": 10}}
"""
    write(home, {".mine/prompt": "", "state/prompt": ""})
    toml = f'[agents.Mine]\nacp = {json.dumps([*AGENT, statement])}\nfolders = ["~/state"]\nmodel = "big"'
    loaded = configured(repo, toml)
    critic = seating.fill(loaded, "review", "", seating.Wishes(critics=["mine"]))["lens-1"]
    assert probe.problem(critic, repo) is None and list(seating.spares(loaded)) == ["mine"]
    doings = []
    with activity.heard_by(doings.append):
        outcome = ask(critic, repo, "/quit " + "long " * 200_000)
    assert doings == ["Let me look.", "Read a"]
    assert (outcome["reply"], outcome["model"], outcome["thread"]) == (REPLY, "big", None), outcome
    assert (outcome["tokens_in"], outcome["tokens_out"], outcome["cost_usd"]) == (7, 3, 0.25)
    prompt = (home / "state/prompt").read_text()
    assert "/quit" in prompt[1:] and not prompt.startswith("/") and '"blocked"' in prompt


@pytest.mark.parametrize(
    ("agent", "failure", "words"),
    [
        (doing("pass"), "empty", "without a reply"),
        (doing(f"{REPLIES}; sys.exit('It broke')"), "error", "It broke"),
        (doing(f"{REPLIES}; result['stopReason'] = 'max_tokens'"), "error", "max_tokens"),
        (doing("fail(-32000, 'Who are you?')"), "auth", "Who are you?"),
        (doing("fail(429, 'Slow down')"), "transient", "Slow down"),
        (doing("fail(429, 'Quota exceeded. It will reset after 3h.')"), "limit", "3h"),
        (doing(REPLIES, model="unknown"), "error", "No such model"),
        (doing("input()", timeout=1), "timeout", "1 s"),
        (doing("open('README.md', 'w')"), "error", "Read-only file system"),
        (seat("mine", command=["true"], acp=True), "empty", "without a reply"),
        (seat("mine", command=["absent"], acp=True), "missing", "Fix `acp`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_no_failure_yields_a_reply(repo, agent, failure, words):
    outcome = ask(agent, repo, patience=0)
    assert (outcome["failure"], outcome["reply"]) == (failure, None) and words in outcome["detail"], outcome


@pytest.mark.parametrize(
    ("model", "key"), [("fireworks-ai/a", "FIREWORKS_API_KEY"), ("google/a", "GEMINI_API_KEY")]
)
def test_an_agent_gets_only_its_provider_s_key_and_its_shell_gets_none(repo, model, key):
    os.environ |= dict.fromkeys(["FIREWORKS_API_KEY", "GEMINI_API_KEY", "STRIPE_API_KEY"], "secret")
    statement = f"""
import os, subprocess
assert [name for name in os.environ if name.endswith("_KEY")] == ["{key}"]
command = ["bash", "-c", "pwd; cat; env | grep _KEY=; echo é >&2; exit 7"]
done = subprocess.run(command, cwd="/usr", input=b"in", capture_output=True)
assert (done.stdout, done.stderr.decode(), done.returncode) == (b"/usr\\nin", "é\\n", 7), done
assert b"_KEY=" not in subprocess.check_output("env", shell=True)
subprocess.Popen(["/bin/bash", "-c", "echo; sleep 600"], stdout=subprocess.PIPE).stdout.readline()
{REPLIES}
"""
    launched = seat("mine", command=["sh", "-c", 'exec "$@"', "", *AGENT, statement], acp=True, model=model)
    assert (outcome := ask(launched, repo, writable=True))["reply"] == REPLY, outcome


def chunk(text, **fields):
    return {"sessionUpdate": "agent_message_chunk", "content": {"text": text}, **fields}


def followed(name, updates, result=None):
    turn = AcpTurn(seat(name), request(Path(__file__).parent), profiles.BUILT_IN[name])
    turn.feed(lines({"method": "session/update", "params": {"update": update}} for update in updates))
    turn.concluded(result or {"stopReason": "end_turn"})
    return turn.outcome()


def test_an_agent_s_own_remarks_are_no_part_of_the_reply():
    said = json.dumps(REPLY)
    assert followed("copilot", [chunk("Info: Retrying"), chunk(said)])["reply"] == REPLY
    assert followed("copilot", [chunk("Error: 429 Too Many Requests")])["failure"] == "transient"
    assert followed("gemini", [chunk('{"sum'), chunk(said, _meta={"reset": True})])["reply"] == REPLY


@given(data=st.data())
def test_damaged_updates_give_an_outcome_that_can_be_recorded(data):
    usage = {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2}
    read = {"locations": [{"path": "asking.py"}], "content": [{"content": {"text": "x"}}]}
    updates = [
        {"sessionUpdate": "tool_call", "toolCallId": "1", "status": "completed", **read},
        {"sessionUpdate": "usage_update", "cost": {"amount": 1, "currency": "USD"}},
        chunk("{}", _meta={"usage": usage}),
    ]
    result = damaged({"stopReason": "end_turn", "usage": usage}, data.draw)
    json.dumps(followed("qwen", [damaged(update, data.draw) for update in updates], result), allow_nan=False)


def test_a_renewed_token_goes_back_to_the_user_and_nothing_else_does(home):
    stored = home / ".local/share/opencode/auth.json"
    others = {"xai": {"type": "oauth", "refresh": "kept"}}
    write(home, {stored: json.dumps({"openai": {"type": "oauth", "refresh": "old"}} | others)})
    with private_home.private(profiles.BUILT_IN["opencode"], {}, "openai") as folder:
        assert list(json.loads((folder / "data/opencode/auth.json").read_text())) == ["openai"]
        planted = {"openai": {"type": "wellknown", "refresh": "new"}, "other": {"refresh": "x"}}
        write(folder, {"data/opencode/auth.json": json.dumps(planted)})
    assert json.loads(stored.read_text()) == {"openai": {"type": "oauth", "refresh": "new"}} | others
    assert stored.stat().st_mode & 0o777 == 0o600 and not folder.exists()


@pytest.mark.parametrize(
    ("installed", "logged_out", "named", "expected"),
    [
        ("claude codex gemini", "", {}, "claude codex"),
        ("claude codex gemini", "", {"critics": ["gemini"]}, "claude gemini"),
        ("claude codex gemini", "", {"writer": "opencode"}, "opencode claude"),
        ("codex gemini qwen", "", {}, "codex gemini"),
        ("codex gemini qwen", "gemini", {}, "codex qwen"),
        ("codex gemini", "gemini", {}, "codex codex"),
        ("gemini opencode", "", {}, "gemini opencode"),
    ],
)
def test_such_an_agent_is_seated_when_named_or_needed(
    repo, monkeypatch, installed, logged_out, named, expected
):
    monkeypatch.setattr(probe, "installed", lambda name: name in installed)
    monkeypatch.setattr(probe, "problem", lambda seat, _: "No login" if seat["agent"] == logged_out else None)
    seats = seating.fill(config.load(repo), "full", "", seating.Wishes(**named))
    assert f"{seats['writer']['agent']} {seats['critic']['agent']}" == expected
    assert {seats[f"lens-{n}"]["agent"] for n in (1, 2, 3)} <= {*expected.split(), "claude", "codex"}


@pytest.mark.parametrize(("name", "level"), [("gemini", "cross-vendor"), ("opencode", "different agents")])
def test_an_agent_that_runs_any_model_is_not_called_another_vendor(repo, name, level):
    critic = seating.seat(config.load(repo), "critic", name, seating.Wishes())
    assert independence(["claude"], [name], [critic]).startswith(level)


def test_a_built_in_agent_keeps_its_precautions_under_a_command_of_the_user_s():
    for name, command in (("gemini", ["npx", "@google/gemini-cli"]), ("fast", ["/opt/gemini", "--acp"])):
        profile = profiles.of_command(seat(name, command=command, acp=True))
        assert profile.emptied == [".gemini"] and profile.command[-2:] == ["--acp", "--skip-trust"]


def test_an_agent_has_a_command_of_one_kind(repo):
    loaded = configured(repo, '[agents.mine]\nacp = ["a"]\ncommand = ["b"]')
    with pytest.raises(Refused, match="both `command` and `acp`"):
        seating.seat(loaded, "critic", "mine", seating.Wishes())
