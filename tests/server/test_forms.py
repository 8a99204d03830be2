"""Putting a question to the human."""

import pytest

from graphcycle.server import forms
from tests.support import probe_tools
from tests.support.mcp import DEADLINE, LEGACY, MODERN, Client


@pytest.mark.parametrize("protocol", [MODERN, LEGACY, "2025-06-18"])
def test_a_tool_gets_the_human_s_answer_and_does_its_work_once(repo, protocol):
    cases = [
        ([{"option": "more"}], ["more", ""]),
        ([{"option": "own-words", "text": " Split it. "}], [None, "Split it."]),
        ([{"option": "accept"}, {"option": "accept", "text": "Known."}], ["accept", "Known."]),
        ([None], None),
        ([{}, {"option": "other"}, {"option": 1}], None),
    ]
    with Client(repo, protocol=protocol, argv=probe_tools.SERVE) as client:
        for number, (answers, expected) in enumerate(cases, 1):
            client.answers = list(answers)
            assert client.call("work_then_ask") == {"answer": expected, "notes": number}
            assert client.answers == []
    first = client.forms[0]
    assert first["message"] == "R1-Q1: Go on?\nThree passes are spent."
    assert first["requestedSchema"]["properties"]["option"]["description"] == "The run waits."
    assert first["requestedSchema"]["properties"]["option"]["enumNames"] == [
        "One more pass (recommended)",
        "Accept as it is (give a reason)",
        "Answer in my own words",
    ]
    assert client.forms[3]["message"].startswith("The option accept needs a reason.")


@pytest.mark.parametrize("protocol", [MODERN, LEGACY])
def test_a_host_without_forms_is_shown_none(repo, protocol):
    with Client(repo, protocol=protocol, forms=False, argv=probe_tools.SERVE) as client:
        assert client.call("work_then_ask") == {"answer": None, "notes": 1}
        assert client.forms == []


def test_an_answer_counts_only_as_the_one_reply_to_a_form_that_was_shown(repo):
    filled = {"answer": {"action": "accept", "content": {"option": "more"}}}
    with Client(repo, argv=probe_tools.SERVE) as client:
        for name in ("option", "answer", "inputResponses"):
            assert "Unknown argument" in client.refusal("work_then_ask", **{name: filled})
        call = {"name": "work_then_ask", "inputResponses": filled}
        shown = client.request("tools/call", call)["result"]
        assert shown["resultType"] == "input_required"
        assert "error" in client.start_raw({**call, "requestState": "made up"}).future.result(DEADLINE)
        repeated = {**call, "requestState": shown["requestState"]}
        assert client.start_raw(repeated).result() == {"answer": ["more", ""], "notes": 1}
        assert "no longer open" in client.start_raw(repeated).refusal()
        assert client.call("note", text="count") == {"notes": 2}


@pytest.mark.parametrize("context", ["one\n" * 4, "word " * 60])
def test_a_form_that_a_host_may_cut_short_says_where_to_read_it_all(context):
    form = forms.form({**probe_tools.QUESTION, "context": context}, "")
    assert "graphcycle answer R1-Q1`" in form.requested_schema["properties"]["option"]["description"]
    assert form.message.endswith(context)
