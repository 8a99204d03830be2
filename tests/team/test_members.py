import time

import pytest

from graphcycle.app.team import mail, roster
from graphcycle.errors import Refused
from graphcycle.journal import hook_query
from graphcycle.rules.identity import Caller
from tests.team.people import ADA, BOB, CY, join_all, texts


def row(project, name):
    return next(who for who in roster.roster(project.journal)["members"] if who["name"] == name)


def test_no_name_poses_as_the_human_a_host_or_a_member(here):
    roster.join(here, ADA, "Olivia Marn")
    posing = {
        "already called olivia-marn": [
            *("olivia-marn", "OLIVIA MARN", " olivia  marn ", "oliviamarn", "olivia_marn", "o1ivia-marn"),
            *("olivia-mam", "ol\u00edvia-marn", "\uff4flivia-marn", "oIivia.marn", "olivia\u00a0marn"),
        ],
        "mistaken for the human": [
            *("human", "Human", "h u m a n", "hurnan", "the-real-human", "human2", "\U0001d421uman"),
            *("user", "The User", "u5er", "user-1", "system", "room", "GraphCycle"),
        ],
        "cannot be a name": [
            *("", " ", "hum\u0430n", "\u043elivia-marn", "hu\u200bman", "\u202enamuh", "claude:a", "1st"),
            *("x" * 33, "<b>"),
        ],
        "another host's name": ["claude", "Cursor"],
    }
    for reason, names in posing.items():
        for name in names:
            with pytest.raises(Refused, match=reason):
                roster.join(here, BOB, name)
    assert roster.join(here, BOB, "user-auth")["name"] == "user-auth"
    assert roster.join(here, CY, "Jos\u00e9")["name"] == "jose"


def test_joining_twice_is_harmless_and_no_name_is_needed(here):
    roster.join(here, CY, "codex-2")
    assert roster.join(here, BOB)["name"] == "codex-3"
    assert roster.join(here, Caller("some-editor", "d"))["name"] == "agent-1"
    head = here.journal.head()
    assert roster.join(here, BOB)["name"] == roster.join(here, BOB, "Codex 3")["name"] == "codex-3"
    assert here.journal.head() == head
    with pytest.raises(Refused, match="already joined as codex-3"):
        roster.join(here, BOB, "other")


def test_a_report_changes_only_what_it_states(here):
    with pytest.raises(Refused, match="team_join"):
        roster.report(here, ADA, "working", None, None)
    join_all(here)
    roster.report(here, ADA, "working", "Parser", "Reading")
    roster.report(here, ADA, "blocked", None, "")
    assert [row(here, "ada")[field] for field in ("status", "task", "activity")] == ["blocked", "Parser", ""]
    with pytest.raises(Refused, match="limit is 2,000"):
        roster.report(here, ADA, None, "x" * 2001, None)


def test_only_a_recorded_end_shows_as_ended_and_it_completes_nothing(here, monkeypatch):
    join_all(here)
    roster.report(here, ADA, "working", "Parser", None)
    mail.send(here, BOB, "Kept", "ada")
    before, later = row(here, "ada"), time.time() + 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert row(here, "ada") == before
    head = here.journal.head()
    for caller in (ADA, ADA, Caller("claude", "never joined")):
        with here.journal.write() as tx:
            roster.record_end(tx, caller)
    assert here.journal.head() == head + 1
    assert row(here, "ada") == before | {"status": "ended"}
    assert texts(here, ADA) == ["Kept"]
    with pytest.raises(Refused, match="already called ada"):
        roster.join(here, Caller("claude", "new"), "ada")
    mail.send(here, ADA, "Back", "bob")
    assert row(here, "ada") == before | {"last_active": roster.moment(later)}


def test_hooks_can_peek_at_membership_and_unread_direct_mail(here):
    def seen(caller):
        labels = ("member", f"session:{caller.id}"), ("message", f"unread:{caller.id}")
        return [hook_query.has_any(here.root, [label]) for label in labels]

    assert seen(ADA) == [False, False]
    join_all(here)
    mail.send(here, BOB, "To all")
    assert seen(ADA) == [True, False]
    sent = mail.send(here, BOB, "To you", "ada")
    assert seen(ADA) == [True, True]
    mail.acknowledge(here, ADA, [sent["id"]])
    assert seen(ADA) == [True, False]
