"""Sending, reading and acknowledging. Reading records nothing."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from graphcycle.app.project import Project
from graphcycle.app.team import roster
from graphcycle.app.team.shapes import MailOverview, MessageView
from graphcycle.errors import Refused
from graphcycle.journal.store import Reader, Transaction
from graphcycle.rules.events import Nothing
from graphcycle.rules.identity import HUMAN_NAME, Caller, person_at
from graphcycle.rules.sharing.machines import MACHINE
from graphcycle.rules.team import labels, names
from graphcycle.rules.team.mail import MESSAGE, Addressee, Envelope, Message, Sent, party, require_sendable
from graphcycle.rules.team.members import MEMBER, CaughtUp, Member
from graphcycle.rules.team.names import ROOM

PAGE = 20
# Hosts cut a result at about 40,000 characters.
PAGE_CHARACTERS = 24_000
MAX_IDS = 1000
ENDED = "That session has ended, and reads this only if it is resumed. Do not wait for an answer."


class Page(NamedTuple):
    messages: list[Message]
    after: str | None
    """Where the next page begins, if there is one."""


def _member(reader: Reader, caller: Caller) -> Member | None:
    """The human takes part without joining."""
    return None if caller.human else roster.joined(reader, caller)


def named(reader: Reader, id: str) -> Message:
    if message := reader.get(MESSAGE, id.strip().upper()):
        return message
    raise Refused(f"There is no message {id[:40]!r}. Use an id from the inbox, such as M1.")


def _addressee(reader: Reader, to: str) -> Addressee:
    if found := roster.called(reader, to):
        return {"to": found["session"], "to_name": found["name"], "to_ended": bool(found["ended_at"])}
    if (name := names.spelled(to)) in (HUMAN_NAME, ROOM):
        return {"to": name, "to_name": name, "to_ended": False}
    people = {person_at(known["name"]): party(HUMAN_NAME, known["name"]) for known in reader.find(MACHINE)}
    for person, address in people.items():
        if name in (person, names.spelled(address)):
            address = HUMAN_NAME if address == party(HUMAN_NAME, reader.machine) else address
            return {"to": address, "to_name": address, "to_ended": False}
    raise Refused(
        f"No member is called {to[:80]!r}. The members are: {roster.listed(reader)}. "
        f"You can also write to {', '.join([*people, HUMAN_NAME])} or {ROOM}."
    )


def _envelope(reader: Reader, caller: Caller, to: str | None, reply_to: str | None) -> Envelope:
    if reply_to is None:
        return {**_addressee(reader, ROOM if to is None else to), "reply_to": None}
    first = named(reader, reply_to)
    if first["to"] not in (caller.id, ROOM):
        raise Refused(f"{first['id']} was not sent to you, so you cannot reply to it. Send a new message.")
    addressee = _addressee(reader, first["sender_name"] if to is None else to)
    stays_in_room = addressee["to"] == ROOM and first["to"] == ROOM
    if addressee["to"] != first["sender"] and not stays_in_room:
        raise Refused(f"A reply to {first['id']} goes to {first['sender_name']}. Leave out `to`.")
    return {**addressee, "reply_to": first["id"]}


def send(
    project: Project,
    caller: Caller,
    text: str,
    to: str | None = None,
    reply_to: str | None = None,
    key: str | None = None,
) -> Message:
    """With neither `to` nor `reply_to`, it goes to the room."""
    require_sendable("text", text, key)

    def addressed(reader: Reader) -> tuple[Member | None, Sent]:
        me = _member(reader, caller)
        envelope, name = _envelope(reader, caller, to, reply_to), me["name"] if me else HUMAN_NAME
        return me, {**envelope, "text": text, "sender": caller.id, "sender_name": name, "key": key}

    # Names and addresses never change, so other writers need not wait while they are looked up. In a shared
    # journal that would cost a round trip.
    early = None if project.journal.machine else addressed(project.journal)
    if early:
        project.journal.mask(text)  # Nor while this process first looks for the secrets to mask.

    def post(tx: Transaction) -> Message:
        me, sending = early or addressed(tx)
        if earlier := _sent_before(tx, sending):
            return earlier
        message = tx.append(MESSAGE, tx.next_key(MESSAGE, "M"), ("sent", sending))
        if me and message["to"] == ROOM:
            _catch_up(tx, roster.joined(tx, caller), 0)
        elif me:
            roster.touch(tx, me)
        return message

    return project.journal.change(post, MESSAGE)


def _sent_before(tx: Transaction, sending: Sent) -> Message | None:
    """The message of which this is a retry."""
    if not sending["key"]:
        return None
    label = labels.retry_key(party(sending["sender"], tx.machine), sending["key"])
    for earlier in tx.find(MESSAGE, label, limit=1):
        same_place = earlier["to"] == sending["to"] and earlier["reply_to"] == sending["reply_to"]
        if not same_place or earlier["text"] != tx.mask(sending["text"]):
            raise Refused(f"That key was used for {earlier['id']}, which differs. Use a new key.")
        return earlier
    return None


def _catch_up(tx: Transaction, me: Member, seq: int) -> None:
    """Move past the member's own room messages too, so that no read has to."""
    seq = max(seq, me["room_read"])
    while ahead := tx.find(MESSAGE, labels.IN_ROOM, after=seq, limit=1):
        if ahead[0]["sender"] != me["session"]:
            break
        seq = ahead[0]["seq"]
    if seq > me["room_read"]:
        tx.append(MEMBER, me["session"], ("caught_up", CaughtUp(room_read=seq)))
    else:
        roster.touch(tx, me)


def acknowledge(project: Project, caller: Caller, ids: Sequence[str]) -> list[str]:
    """All of them or none. A room message takes the earlier ones with it, for this member alone."""
    if not 0 < len(ids) <= MAX_IDS:
        raise Refused(f"Give between 1 and {MAX_IDS:,} message ids.")
    with project.journal.write(MESSAGE) as tx:
        me = _member(tx, caller)
        messages = {message["id"]: message for message in (named(tx, id) for id in ids)}
        for id, message in messages.items():
            if message["to"] not in (caller.id, ROOM):
                raise Refused(f"{id} was not sent to you. Only its addressee can acknowledge it.")
            if message["to"] != ROOM and not message["acknowledged_at"]:
                tx.append(MESSAGE, id, ("acknowledged", Nothing()))
        heard = [message["seq"] for message in messages.values() if message["to"] == ROOM]
        if me and heard:
            _catch_up(tx, me, max(heard))
        elif me:
            roster.touch(tx, me)
        return list(messages)


def unread(reader: Reader, caller: Caller, *, after: int = 0, limit: int = PAGE) -> list[Message]:
    """Direct mail that is not acknowledged and came after event `after`, oldest first."""
    return reader.find(MESSAGE, labels.unread_by(party(caller.id, reader.machine)), after=after, limit=limit)


def unread_count(reader: Reader, caller: Caller) -> int:
    return reader.count(MESSAGE, labels.unread_by(party(caller.id, reader.machine)))


def replies(reader: Reader, caller: Caller, messages: Sequence[Message]) -> dict[str, list[Message]]:
    """The caller's replies to each of these messages, by its id."""
    found: dict[str, list[Message]] = {message["id"]: [] for message in messages}
    if messages:
        earliest = min(message["seq"] for message in messages)
        for later in reader.find(MESSAGE, labels.sent_by(party(caller.id, reader.machine)), after=earliest):
            if later["reply_to"] and later["reply_to"] in found:
                found[later["reply_to"]].append(later)
    return found


def _page(candidates: list[Message]) -> Page:
    messages: list[Message] = []
    room = PAGE_CHARACTERS
    for message in candidates[:PAGE]:
        room -= len(json.dumps(message["text"], ensure_ascii=False))
        if room < 0 and messages:
            break
        messages.append(message)
    return Page(messages, messages[-1]["id"] if len(messages) < len(candidates) else None)


def inbox(reader: Reader, caller: Caller, after: str | None = None) -> Page:
    """What this member has not acknowledged, direct or from the room, oldest first."""
    me = _member(reader, caller)
    seq = named(reader, after)["seq"] if after else 0
    found = unread(reader, caller, after=seq, limit=PAGE + 1)
    if me:
        found += reader.find(MESSAGE, labels.IN_ROOM, after=max(seq, me["room_read"]), limit=PAGE + 1)
    page = _page(sorted(found, key=lambda message: message["seq"]))
    others = [message for message in page.messages if (message["to"], message["sender"]) != (ROOM, caller.id)]
    return page._replace(messages=others)


def sent(reader: Reader, caller: Caller, after: str | None = None) -> Page:
    """The latest that the caller sent, or those after a given one."""
    label = labels.sent_by(party(caller.id, reader.machine))
    if after:
        found = reader.find(MESSAGE, label, after=named(reader, after)["seq"], limit=PAGE + 1)
        return Page(found[:PAGE], found[PAGE - 1]["id"] if found[PAGE:] else None)
    return Page(reader.find(MESSAGE, label, limit=PAGE, newest_first=True)[::-1], None)


def overview(reader: Reader, caller: Caller) -> MailOverview:
    """Everyone's latest messages, and the human's own. Only the human is shown their text."""

    def shown(message: Message) -> MessageView:
        view = message_view(message)
        if message["to"] != ROOM:
            view["acknowledged"] = bool(message["acknowledged_at"])
        if not caller.human:
            del view["text"]
        return view

    latest = reader.find(MESSAGE, limit=PAGE, newest_first=True)[::-1]
    own = unread(reader, caller) if caller.human else []
    return {"messages": list(map(shown, latest)), "inbox": list(map(shown, own))}


def message_view(message: Message) -> MessageView:
    shown = MessageView(
        id=message["id"],
        sender=message["sender_name"],
        to=message["to_name"],
        text=message["text"],
        at=roster.moment(message["sent_at"]),
    )
    if message["reply_to"]:
        shown["reply_to"] = message["reply_to"]
    return shown


def delivery(message: Message) -> MessageView:
    shown = MessageView(id=message["id"], to=message["to_name"])
    if message["to"] != ROOM:
        shown["acknowledged"] = bool(message["acknowledged_at"])
    return shown
