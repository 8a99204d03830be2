import json

import pytest

from graphcycle.app.team import handoffs, mail, roster
from graphcycle.errors import Refused
from graphcycle.journal.sqlite.database import Database
from graphcycle.rules.identity import HUMAN, Caller
from graphcycle.rules.team.mail import MAX_TEXT
from tests.team.people import ADA, BOB, CY, join_all, texts


@pytest.fixture(autouse=True)
def members(here):
    join_all(here)


def test_mail_to_a_misspelt_name_is_refused_with_the_members(here):
    for name in ("bbo", "b0b", ""):
        with pytest.raises(Refused, match="The members are: ada, bob, cy"):
            mail.send(here, ADA, "Hello", name)
    for name in (" Bob ", "codex:b"):
        assert mail.send(here, ADA, "Hello", name)["to"] == BOB.id


def test_a_reply_returns_to_the_sender_and_to_nobody_else(here):
    direct, room = mail.send(here, ADA, "Ready?", "bob")["id"], mail.send(here, ADA, "Anyone?")["id"]
    assert mail.send(here, BOB, "Yes", reply_to=direct.lower())["to_name"] == "ada"
    assert mail.send(here, CY, "Me", reply_to=room)["to_name"] == "ada"
    assert mail.send(here, CY, "Me", "room", reply_to=room)["to_name"] == "room"
    for elsewhere in ("cy", "room"):
        with pytest.raises(Refused, match="goes to ada"):
            mail.send(here, BOB, "Yes", elsewhere, reply_to=direct)
    with pytest.raises(Refused, match="not sent to you"):
        mail.send(here, CY, "Yes", reply_to=direct)
    assert texts(here, BOB) == ["Ready?", "Anyone?", "Me"]


def test_a_key_is_a_retry_only_with_the_same_content_and_sender(here):
    first = mail.send(here, ADA, "Once", "bob", key="k")
    assert mail.send(here, ADA, "Once", "Bob", key="k") == first
    for text, to in (("Twice", "bob"), ("Once", "cy"), ("Once", None)):
        with pytest.raises(Refused, match="used for M1"):
            mail.send(here, ADA, text, to, key="k")
    assert mail.send(here, CY, "Once", "bob", key="k")["id"] == "M2"


def test_one_wrong_id_acknowledges_nothing(here):
    own, other = mail.send(here, ADA, "Yours", "bob")["id"], mail.send(here, ADA, "Theirs", "cy")["id"]
    for ids, reason in (([own, other], "not sent to you"), ([own, "M9"], "no message"), ([], "between 1")):
        with pytest.raises(Refused, match=reason):
            mail.acknowledge(here, BOB, ids)
    assert (texts(here, BOB), texts(here, CY)) == (["Yours"], ["Theirs"])


def test_any_text_arrives_as_it_was_sent_and_is_sealed(here):
    odd = "\ufeffsecret-word \x00\r\n'; DROP TABLE events; \U0001f600 \udcff "
    mail.send(here, HUMAN, odd, "ada", key=odd)
    assert texts(here, ADA) == [odd]
    assert not any(b"secret-word" in path.read_bytes() for path in here.folder.iterdir() if path.is_file())
    for text, reason in ((" \n", "empty"), ("x" * (MAX_TEXT + 1), "limit is 16,000")):
        with pytest.raises(Refused, match=reason):
            mail.send(here, ADA, text)


def test_pages_are_bounded_in_number_and_in_size(here):
    sent = [str(n) for n in range(45)] + ["x" * MAX_TEXT] * 3
    for n, text in enumerate(sent):
        mail.send(here, ADA, text, "bob" if n % 2 else None)
    assert texts(here, BOB) == sent
    assert [len(mail.inbox(here.journal, BOB, after).messages) for after in (None, "M40", "M46")] == [
        20,
        6,
        1,
    ]
    assert mail.sent(here.journal, ADA).messages[-1]["id"] == "M48"
    assert mail.sent(here.journal, ADA, "M1").after == "M21"


def test_a_member_s_own_room_messages_never_hide_another_s(here):
    first = mail.send(here, BOB, "First")
    for _ in range(2 * mail.PAGE):
        mail.send(here, ADA, "Mine")
    mail.send(here, BOB, "Last")
    assert texts(here, ADA) == ["First", "Last"]
    mail.acknowledge(here, ADA, [first["id"]])
    assert [message["text"] for message in mail.inbox(here.journal, ADA).messages] == ["Last"]
    late = Caller("claude", "late")
    roster.join(here, late)
    assert texts(here, late) == []


def test_no_read_or_state_grows_with_the_traffic(here, monkeypatch):
    def traffic(rounds):
        for _ in range(rounds):
            mail.acknowledge(here, BOB, [mail.send(here, ADA, "Read", "bob")["id"]])
            mail.send(here, ADA, "Unread", "bob")
            mail.send(here, ADA, "To all")
            handoffs.receive(here, BOB, handoffs.offer(here, ADA, "codex", "Note")["id"])

    def rows_read():
        counted, rows = [], Database.rows
        with monkeypatch.context() as patch:
            patch.setattr(Database, "rows", lambda *a: counted.extend(found := rows(*a)) or found)
            for caller in (ADA, BOB):
                mail.inbox(here.journal, caller), mail.sent(here.journal, caller)
                handoffs.standing(here, caller)
            roster.roster(here.journal), mail.overview(here.journal, HUMAN)
        return len(counted)

    traffic(25)
    few = rows_read()
    traffic(50)
    assert rows_read() == few > 0
    assert len(json.dumps(roster.joined(here.journal, ADA))) < 300
