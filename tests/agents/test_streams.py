"""The event parsers, on streams that no well-behaved CLI prints."""

import json
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphcycle.agents.claude.turn import ClaudeTurn
from graphcycle.agents.codex.turn import CodexTurn
from graphcycle.agents.turn import MAX_MESSAGE_BYTES
from tests.agents.asking import REPLY, request, seat

HERE = Path(__file__).with_name("test_harness.py")
TEXT = HERE.read_text()
USAGE = {"input_tokens": 7, "output_tokens": 2}
READ = {"type": "tool_use", "id": "u", "name": "Read", "input": {"file_path": HERE.name}}
COMMAND = {"type": "command_execution", "command": f"sh -c 'ls && nl {HERE.name} | head'", "exit_code": 0}
STREAMS = {
    "claude": [
        {"type": "system", "subtype": "init", "session_id": "one", "claude_code_version": "2"},
        {"type": "system", "subtype": "api_retry", "error": "rate_limit", "retry_delay_ms": 500},
        {"type": "rate_limit_event", "rate_limit_info": {"status": "allowed", "resetsAt": 2e9}},
        {"type": "assistant", "message": {"id": "m", "model": "x", "usage": USAGE, "content": [READ]}},
        {
            "type": "user",
            "message": {"content": [{"type": "tool_result", "tool_use_id": "u", "content": TEXT}]},
        },
        {
            "type": "result",
            "subtype": "success",
            "is_error": False,
            "structured_output": REPLY,
            "usage": USAGE,
            "model_usage_since_last_result": {"x": {"costUSD": 0.5, "inputTokens": 7, "outputTokens": 2}},
        },
    ],
    "codex": [
        {"type": "thread.started", "thread_id": "one"},
        {"type": "error", "message": "Reconnecting... 1/5 (unexpected status 401)"},
        {"type": "item.completed", "item": {**COMMAND, "aggregated_output": TEXT}},
        {"type": "item.completed", "item": {"type": "agent_message", "text": json.dumps(REPLY)}},
        {"type": "turn.completed", "usage": USAGE},
    ],
}
both = pytest.mark.parametrize("name", STREAMS)
junk = st.sampled_from([None, True, -1, 1e400, 10**400, "", "\0", "'", "\udce9", [], [[]], {}, {"type": []}])


def lines(events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def follow(name, chunks, **options):
    turn = {"claude": ClaudeTurn, "codex": CodexTurn}[name](seat(name), request(HERE.parent, **options))
    for chunk in chunks:
        if turn.feed(chunk):
            break
    return turn.outcome()


def damaged(value, draw):
    """The same JSON with one value, at any depth, replaced."""
    if not isinstance(value, dict | list) or draw(st.integers(0, 9)) == 9:
        return draw(junk)
    copy = value.copy()
    key = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    copy[key] = damaged(value[key], draw)
    return copy


@both
@given(size=st.integers(1, 400), noise=st.binary(max_size=30))
def test_chunk_sizes_and_stray_lines_change_nothing(name, size, noise):
    stream = noise + b"\n" + b"[" * 2000 + b"\n" + lines(STREAMS[name]).replace(b"\n", b"\r\n")
    outcome = follow(name, (stream[at : at + size] for at in range(0, len(stream), size)))
    assert (outcome["reply"], outcome["tokens_in"], outcome["read"]) == (REPLY, 7, [HERE.name])


@both
def test_a_file_is_read_only_once_all_its_lines_were_shown(name):
    halves = (TEXT.splitlines()[:5], TEXT.splitlines()[5:])
    first, second = (json.dumps("\n".join(half)).encode() for half in halves)
    looks = [lines(STREAMS[name]).replace(json.dumps(TEXT).encode(), half) for half in (first, second)]
    assert (follow(name, looks[:1])["read"], follow(name, looks)["read"]) == ([], [HERE.name])


@both
def test_a_stream_cut_anywhere_gives_no_reply(name):
    stream = lines(STREAMS[name])
    assert {follow(name, [stream[:cut]])["failure"] for cut in range(len(stream) - 1)} == {"empty"}


@both
@settings(max_examples=300)
@given(data=st.data())
def test_damaged_events_give_an_outcome_that_can_be_recorded(name, data):
    events = [damaged(event, data.draw) if data.draw(st.booleans()) else event for event in STREAMS[name]]
    outcome = follow(name, [lines(events)])
    json.dumps(outcome, allow_nan=False)
    assert outcome["tokens_in"] >= 0 and (outcome["failure"] is None or outcome["reply"] is None)


@both
def test_a_reply_from_another_thread_than_the_one_asked_for_is_refused(name):
    outcome = follow(name, [lines(STREAMS[name])], thread={"agent": name, "id": "two"})
    assert (outcome["failure"], outcome["reply"], outcome["thread"]) == ("error", None, None)


def test_an_endless_line_takes_bounded_memory_and_voids_the_message_before_it():
    *before, last = STREAMS["codex"]
    tracemalloc.start()
    outcome = follow("codex", [lines(before), *[b"x" * 65536] * 2000, b"\n", lines([last])])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert outcome["failure"] == "empty" and peak < 2.5 * MAX_MESSAGE_BYTES
