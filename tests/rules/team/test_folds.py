"""Members and messages, and what every one of the team's folds refuses."""

import pytest

from graphcycle.errors import Refused
from graphcycle.rules.events import UnexpectedEvent
from graphcycle.rules.team import labels
from graphcycle.rules.team.handoffs import HANDOFF
from graphcycle.rules.team.mail import MAX_KEY, MAX_TEXT, MESSAGE, require_sendable
from graphcycle.rules.team.members import MEMBER
from graphcycle.rules.team.wake_limits import SESSION_LOG
from tests.rules.team.folding import fold

JOINED = ("joined", {"host": "claude", "name": "ada"})


def sent(to="codex:b", key=None):
    return ("sent", {"sender": "claude:a", "to": to, "key": key})


@pytest.mark.parametrize(
    ("topic", "facts"),
    [
        (MEMBER, [JOINED, ("endded", {})]),
        (MESSAGE, [sent(), ("acknowleged", {})]),
        (HANDOFF, [("offered", {}), ("withdrawen", {})]),
        (SESSION_LOG, [("subagent_paused", {"agent_id": "1", "agent_type": ""})]),
    ],
)
def test_an_unknown_kind_is_refused(topic, facts):
    with pytest.raises(UnexpectedEvent, match=facts[-1][0]):
        fold(topic, *facts)


@pytest.mark.parametrize(
    ("topic", "facts"),
    [(MEMBER, [("seen", {})]), (MESSAGE, [("acknowledged", {})]), (MESSAGE, [sent(), sent()])],
)
def test_an_event_out_of_order_is_refused(topic, facts):
    with pytest.raises(UnexpectedEvent):
        fold(topic, *facts)


def test_a_report_changes_only_what_it_states():
    first, second = {"status": "working", "task": "Prices"}, {"activity": "Reading"}
    member = fold(MEMBER, JOINED, ("reported", first), ("reported", second))
    assert (member["status"], member["task"], member["activity"]) == ("working", "Prices", "Reading")


@pytest.mark.parametrize("sign", [("seen", {}), ("reported", {}), ("caught_up", {"room_read": 7})])
def test_an_end_is_no_activity_and_any_sign_of_life_undoes_it(sign):
    ended = fold(MEMBER, JOINED, ("ended", {}))
    assert (ended["active_at"], ended["ended_at"]) == (1, 2)
    assert labels.ENDED in MEMBER.labels(ended)
    back = fold(MEMBER, JOINED, ("ended", {}), sign)
    assert (back["active_at"], back["ended_at"]) == (3, None)
    assert labels.PRESENT in MEMBER.labels(back)


def test_direct_mail_is_unread_until_acknowledged_and_the_room_s_never_is():
    def labelled(*facts):
        return set(MESSAGE.labels(fold(MESSAGE, *facts))) - {labels.sent_by("claude:a")}

    assert labelled(sent()) == {labels.unread_by("codex:b")}
    assert labelled(sent(key="k"), ("acknowledged", {})) == {labels.retry_key("claude:a", "k")}
    assert labelled(sent(to="room")) == {labels.IN_ROOM}


def test_text_and_keys_are_taken_up_to_their_limits():
    require_sendable("text", "a" * MAX_TEXT, "k" * MAX_KEY)
    for text, key in [(" \n", None), ("a" * (MAX_TEXT + 1), None), ("a", "k" * (MAX_KEY + 1))]:
        with pytest.raises(Refused):
            require_sendable("text", text, key)
