"""Rate limits and outages are waited out, and a usage limit says when it ends."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphcycle.agents import failures
from graphcycle.agents.exchange import PATIENCE_SECONDS
from graphcycle.agents.failures import delay
from graphcycle.rules.calls import exhausted, failure
from graphcycle.workspace.processes import process
from tests.agents.asking import REPLY, ask, seat
from tests.support.processes import eventually
from tests.support.repos import graphcycle, graphcycle_json
from tests.support.script import http_error, read_file, reply

both = pytest.mark.parametrize("name", ["claude", "codex"])
NOW = datetime(2030, 3, 1, 12, 0)


@pytest.fixture
def pauses(monkeypatch):
    """The engine's own pauses, which take no time."""
    taken = []
    monkeypatch.setattr(process, "pause", lambda seconds: taken.append(seconds) or True)
    return taken


def saying(text):
    return seat("mine", command=["sh", "-c", 'echo "$0" >&2; exit 1', text])


@both
def test_retry_after_is_waited_out_in_the_same_turn_and_in_plain_sight(hosts, repo, name):
    times, told = [], []

    def timed(step):
        return lambda _: times.append(time.monotonic()) or step

    refusal = http_error(429, headers={"retry-after": 1})
    hosts[name].script(*map(timed, [refusal, refusal, reply(REPLY)]))
    outcome = ask(name, repo, "Only once.", on_wait=told.append)
    assert outcome["reply"] == REPLY and hosts[name].requests[-1].text.count("Only once.") == 1
    assert times[1] - times[0] >= 1 and times[2] - times[1] >= 1
    assert "rate limit" in told[0] and told[-1] == ""


def test_a_wait_longer_than_the_patience_is_a_limit_with_its_end(hosts, repo):
    hosts.claude.script(http_error(429, headers={"retry-after": 3600}), repeat=True)
    before = time.time()
    outcome = ask("claude", repo)
    assert (outcome["failure"], len(hosts.claude.requests)) == ("limit", 1)
    assert outcome["resets_unix"] >= before + 3600 and outcome["resets_at"]


def test_codex_is_stopped_when_its_silent_wait_outlasts_the_patience(hosts, repo):
    hosts.codex.script(http_error(429, headers={"retry-after": 3600}), repeat=True)
    outcome = ask("codex", repo, patience=0.2)
    assert (outcome["failure"], len(hosts.codex.requests)) == ("transient", 1) and "429" in outcome["detail"]


def test_a_turn_that_gave_up_goes_on_in_its_thread_and_all_is_counted(hosts, repo, pauses):
    hosts.codex.script(read_file("README.md"), http_error(429), reply(REPLY))
    outcome = ask("codex", repo)
    assert (outcome["reply"], outcome["tokens_in"], pauses) == (REPLY, 2000, [4])
    assert "# Example" in hosts.codex.requests[-1].text


def test_pauses_grow_for_about_ten_minutes_and_then_the_human_is_asked(repo, pauses):
    outcome = ask(saying("HTTP 503"), repo)
    assert pauses[:7] == [4, 8, 16, 32, 64, 120, 120] and sum(pauses) < PATIENCE_SECONDS + 120
    assert outcome["waited"] >= PATIENCE_SECONDS and "HTTP 503" in outcome["detail"]
    assert exhausted([failure(outcome["failure"], outcome["detail"])])


def test_a_command_s_retry_after_is_honoured(repo, pauses):
    ask(saying("HTTP 429, Retry-After: 300"), repo, patience=200)
    assert pauses == [pytest.approx(300, abs=60)]


def test_a_pause_ends_with_the_run(repo):
    told = []
    agent = saying("HTTP 429, Retry-After: 500")
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(ask, agent, repo, on_wait=told.append)
        eventually(lambda: told)
        eventually(lambda: process.stop_all() or asking.done())
    assert asking.result()["failure"] == "transient" and told[1:] == [""]


@pytest.mark.parametrize(
    ("words", "kind", "moment"),
    [
        ("You've hit your usage limit. Try again at Mar 3rd, 2030 4:05 PM.", "limit", "03-03 16:05:59"),
        ("usage limit; try again at 4:05 PM.", "limit", "03-01 16:05:59"),
        ("usage limit, resets 9am", "limit", "03-02 09:00:59"),
        ("usage limit, resets at 2030-03-05T08:00:00", "limit", "03-05 08:00:00"),
        ("usage limit. Try again in 2 days 3 hours and 1 minute.", "limit", "03-03 15:01:00"),
        ("You have exhausted your capacity. Your quota will reset after 2h3m4s.", "limit", "03-01 14:03:04"),
        ("You exceeded your current quota. Please retry in 30.5s.", "transient", "03-01 12:00:30"),
        ("429 Too Many Requests\nRetry-After: 45\n7 more", "transient", "03-01 12:00:45"),
        ("usage limit, resets on the 1st of next month", "limit", None),
    ],
)
def test_the_end_of_a_limit_is_read_from_the_agent_s_words(words, kind, moment):
    found = failures.reset_moment(words, NOW)
    assert (failures.classify(words), found and f"{found:%m-%d %H:%M:%S}") == (kind, moment)


@given(
    st.lists(st.sampled_from(["retry in ", "resets at ", "999999999", "d", " 9", "0001-01-01", "pm", ":"]))
)
def test_no_words_break_the_reading_of_a_time(parts):
    moment = failures.reset_moment("".join(parts), NOW)
    assert moment is None or moment.timestamp() > 0


def test_a_run_shows_its_wait_and_can_be_cancelled_in_it(cast, project):
    cast.will("spec", stdout="HTTP 429, Retry-After: 500", status=1)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(graphcycle, project, "run", "Do it", status=None)
        cast.reached("spec")
        try:
            eventually(
                lambda: "judge, waiting out a rate limit" in graphcycle_json(project, "status")["next"]
            )
        finally:
            graphcycle(project, "cancel")
    assert "ancelled" in running.result().stdout and cast.steps() == ["spec"]


def test_retry_after_may_be_a_date():
    assert 200 < delay(f"HTTP 429\nRetry-After: {formatdate(time.time() + 500, usegmt=True)}") <= 500
