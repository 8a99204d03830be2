import pytest

from graphcycle.rules import questions
from graphcycle.rules.board import chat, format_1, stops
from graphcycle.rules.events import Event, UnexpectedEvent
from graphcycle.rules.questions import asked
from tests.rules.board.streams import BRANCHED, added, answer, fold, run_seen, stored

NEW_TEXT = ("edited", {"fields": {"text": "Otherwise"}})
FROM_AGENT = asked(questions.question("agent", "Which way?", "", "", questions.option("left", "Left")))
FAILURE = {"kind": "error", "detail": "It broke", "resets_at": None}


def asks(task):
    return [said["text"] for said in task["rework"]]


@pytest.mark.parametrize(
    "fact",
    [
        ("pull_request_merge", {"merge_commit": "m"}),
        ("pull_request_merged", {"merge_commit": "m"}),
        ("added", {"title": "Again", "by": "human"}),
    ],
)
def test_an_event_that_a_new_task_cannot_have_is_refused(fact):
    with pytest.raises(UnexpectedEvent):
        added(fact)


def test_a_task_begins_by_being_added():
    with pytest.raises(UnexpectedEvent):
        fold(None, NEW_TEXT)


def test_a_chat_refuses_an_unknown_kind():
    with pytest.raises(UnexpectedEvent):
        chat.apply(None, Event(1, 1.0, "chat", "T1", "replyed", {"by": "codex", "text": "Yes"}))


@pytest.mark.parametrize("write", [stored, fold], ids=["today", "format 1"])
@pytest.mark.parametrize(
    ("before", "of_edit", "of_answer"),
    [
        ([], False, False),
        ([BRANCHED], True, True),
        ([BRANCHED, run_seen("live")], True, False),
        ([BRANCHED, run_seen("cancelled")], True, True),
        ([BRANCHED, run_seen("done")], False, True),
    ],
)
def test_edits_and_answers_are_rework_where_no_run_would_hear_them(write, before, of_edit, of_answer):
    changed = ["The task's text has changed. Follow it as it is now."]
    assert asks(write(added(*before), NEW_TEXT)) == (changed if of_edit else [])
    retitled = write(added(*before), ("edited", {"fields": {"title": "Other"}}))
    assert asks(retitled) == (changed if of_edit and write is stored else [])
    task = added(*before, FROM_AGENT)
    task = write(task, *answer(task, "left", "at once"))
    assert asks(task) == (["Which way? → Left at once"] if of_answer else [])


def test_the_fold_records_the_rework_that_was_decided_and_no_other():
    assert asks(added(BRANCHED, ("edited", {**NEW_TEXT[1], "rework": None}))) == []
    assert asks(added(("edited", {**NEW_TEXT[1], "rework": "Do this"}))) == ["Do this"]


@pytest.mark.parametrize(
    ("question", "choice", "patch"),
    [
        (stops.no_brief([FAILURE]), "retry", {"failures": []}),
        (stops.no_brief([FAILURE]), "skip", {"failures": [], "brief": ""}),
        (stops.conflict("c2", ["a.py"], "/t1"), "writer", {"resolve": "c2"}),
        (
            stops.no_screenshots("None", "t"),
            "no-ui",
            {"evidence": {"tree": "t", "no_ui": "the human said so"}},
        ),
    ],
)
def test_an_option_of_format_1_does_what_its_patch_did_under_todays_name(question, choice, patch):
    def stopped():
        return added(("expanded", {"call": {}, "failure": FAILURE, "raw": ""}), asked(question))

    answered, today, *rest = answer(stopped(), choice)
    old = ("recorded", {"fields": patch, "by": "human (terminal)", "text": ""})
    assert format_1.renamed(old) == today
    assert stored(stopped(), answered, old, *rest) == fold(stopped(), answered, old, *rest)
    assert patch.items() <= stored(stopped(), answered, today).items()
