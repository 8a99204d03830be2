from itertools import product

import pytest

from graphcycle.errors import Refused
from graphcycle.rules.events import UnexpectedEvent
from graphcycle.rules.identity import HUMAN, Caller
from graphcycle.rules.team import handoffs, labels
from graphcycle.rules.team.handoffs import HANDOFF
from tests.rules.team.folding import fold

ADA, BOB, CY = Caller("claude", "a"), Caller("codex", "b"), Caller("codex", "c")
RECEIVED = ("received", {"receiver": BOB.id, "receiver_name": "bob"})
WITHDRAWN, TAKEN_OVER = ("withdrawn", {}), ("taken_over", {})


def offered(**fields):
    return ("offered", {"sender": ADA.id, "to": "codex:*", "key": None, "holder": ADA.id, **fields})


def handoff(*later, **fields):
    return fold(HANDOFF, offered(**fields), *later)


def run(**fields):
    return {
        "id": "R1",
        "ended": None,
        "far": False,
        "holder": ADA.id,
        "critics": [],
        "started_at": 0,
        **fields,
    }


def test_only_three_histories_go_past_the_offer():
    facts, possible = (offered(), RECEIVED, WITHDRAWN, TAKEN_OVER), set()
    for length in (1, 2, 3, 4):
        for history in product(facts, repeat=length):
            try:
                possible.add(tuple(fold(HANDOFF, *history)["times"]))
            except UnexpectedEvent:
                continue
    assert possible == {
        ("offered",),
        ("offered", "withdrawn"),
        ("offered", "received"),
        ("offered", "received", "taken_over"),
    }


def test_an_offer_is_indexed_as_open_only_until_it_is_received():
    assert set(HANDOFF.labels(handoff(key="k"))) >= {
        labels.on_offer_to("codex:*"),
        labels.on_offer_from(ADA.id),
        labels.retry_key(ADA.id, "k"),
    }
    assert set(HANDOFF.labels(handoff(RECEIVED))) == {labels.involving(ADA.id), labels.involving(BOB.id)}


@pytest.mark.parametrize(
    ("to", "reached"), [("codex:*", [BOB, CY]), ("codex:b", [BOB]), ("*:c", [CY]), ("claude:*", [])]
)
def test_an_offer_reaches_whom_it_names_but_never_its_sender(to, reached):
    assert [who for who in (ADA, BOB, CY, HUMAN) if handoffs.is_for(handoff(to=to), who)] == reached


def test_only_the_first_addressee_can_receive_it_and_may_do_so_again():
    handoffs.require_receivable(handoff(RECEIVED), BOB)
    for state, caller, reason in [
        (handoff(), ADA, "not offered to you"),
        (handoff(WITHDRAWN), BOB, "withdrawn"),
        (handoff(RECEIVED), CY, "Another session"),
    ]:
        with pytest.raises(Refused, match=reason):
            handoffs.require_receivable(state, caller)


def test_its_sender_or_the_human_can_withdraw_it_until_it_is_received():
    handoffs.require_withdrawable(handoff(), ADA)
    handoffs.require_withdrawable(handoff(), HUMAN)
    with pytest.raises(Refused, match="not your offer"):
        handoffs.require_withdrawable(handoff(), BOB)
    with pytest.raises(Refused, match="already received"):
        handoffs.require_withdrawable(handoff(RECEIVED), HUMAN)


@pytest.mark.parametrize(
    ("state", "carried", "obstacle"),
    [
        (handoff(), run(), None),
        (handoff(sender=HUMAN.id), run(), None),
        (handoff(RECEIVED, TAKEN_OVER), run(holder=BOB.id), None),
        (handoff(), None, "it carries no run"),
        (handoff(), run(ended="cancelled"), "R1 has ended"),
        (handoff(), run(critics=[BOB.id]), "you have reviewed R1"),
        (handoff(sender=CY.id), run(), "its sender did not hold the seat of R1"),
        (handoff(), run(holder=CY.id), "the seat of R1 has changed hands since"),
        (handoff(RECEIVED, TAKEN_OVER), run(), "the seat of R1 has changed hands since"),
    ],
)
def test_a_seat_passes_only_from_its_holder_or_the_human(state, carried, obstacle):
    assert handoffs.seat_obstacle(state, carried, BOB) == obstacle


def test_later_work_overtakes_only_an_offer_that_gives_no_seat():
    later = run(id="R2", started_at=5)
    assert handoffs.is_overtaken(handoff(), None, later, BOB)
    assert not handoffs.is_overtaken(handoff(), run(), later, BOB)
    for current in (None, run(id="R2"), {**later, "ended": "cancelled"}):
        assert not handoffs.is_overtaken(handoff(), None, current, BOB)
