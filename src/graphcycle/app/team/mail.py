"""Sending, reading and acknowledging. Reading records nothing."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from graphcycle.app.project import Project
from graphcycle.app.team import roster
from graphcycle.errors import Refused
from graphcycle.journal.store import Reader, Transaction
from graphcycle.rules.events import Json
from graphcycle.rules.identity import Caller
from graphcycle.rules.team import names
from graphcycle.rules.team.mail import MESSAGE, Message, key_label, require_sendable
from graphcycle.rules.team.members import MEMBER, Member
from graphcycle.rules.team.names import HUMAN, ROOM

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


def _addressee(reader: Reader, to: str) -> Json:
    if found := roster.called(reader, to):
        return {"to": found["session"], "to_name": found["name"], "to_ended": bool(found["ended_at"])}
    if (name := names.spelled(to)) in (HUMAN, ROOM):
        return {"to": name, "to_name": name, "to_ended": False}
    raise Refused(
        f"No member is called {to[:80]!r}. The members are: {roster.listed(reader)}. "
        f"You can also write to {HUMAN} or {ROOM}."
    )


def _envelope(reader: Reader, caller: Caller, to: str | None, reply_to: str | None) -> Json:
    if reply_to is None:
        return _addressee(reader, ROOM if to is None else to) | {"reply_to": None}
    first = named(reader, reply_to)
    if first["to"] not in (caller.id, ROOM):
        raise Refused(f"{first['id']} was not sent to you, so you cannot reply to it. Send a new message.")
    addressee = _addressee(reader, first["sender_name"] if to is None else to)
    if addressee["to"] != first["sender"] and not addressee["to"] == first["to"] == ROOM:
        raise Refused(f"A reply to {first['id']} goes to {first['sender_name']}. Leave out `to`.")
    return addressee | {"reply_to": first["id"]}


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
    # Names and addresses never change, so other writers need not wait while they are looked up.
    me = _member(project.journal, caller)
    content = _envelope(project.journal, caller, to, reply_to) | {"text": text}
    with project.journal.write() as tx:
        for earlier in tx.find(MESSAGE, key_label(caller.id, key), limit=1) if key else ():
            if (earlier["to"], earlier["reply_to"], earlier["text"]) == (
                content["to"],
                content["reply_to"],
                text,
            ):
                return earlier
            raise Refused(f"That key was used for {earlier['id']}, which differs. Use a new key.")
        signed = {"sender": caller.id, "sender_name": me["name"] if me else HUMAN, "key": key}
        # Every key of this topic is a number, so the count gives the next in one read.
        message = tx.append(MESSAGE, f"M{tx.count(MESSAGE) + 1}", ("sent", content | signed))
        if me and message["to"] == ROOM:
            _catch_up(tx, roster.joined(tx, caller), 0)
        elif me:
            roster.touch(tx, me)
        return message


def _catch_up(tx: Transaction, me: Member, seq: int) -> None:
    """Move past the member's own room messages too, so that no read has to."""
    seq = max(seq, me["room_read"])
    while (ahead := tx.find(MESSAGE, ROOM, after=seq, limit=1)) and ahead[0]["sender"] == me["session"]:
        seq = ahead[0]["seq"]
    if seq > me["room_read"]:
        tx.append(MEMBER, me["session"], ("caught_up", {"room_read": seq}))
    else:
        roster.touch(tx, me)


def acknowledge(project: Project, caller: Caller, ids: Sequence[str]) -> list[str]:
    """All of them or none. A room message takes the earlier ones with it, for this member alone."""
    if not 0 < len(ids) <= MAX_IDS:
        raise Refused(f"Give between 1 and {MAX_IDS:,} message ids.")
    with project.journal.write() as tx:
        me = _member(tx, caller)
        messages = {message["id"]: message for message in (named(tx, id) for id in ids)}
        for id, message in messages.items():
            if message["to"] not in (caller.id, ROOM):
                raise Refused(f"{id} was not sent to you. Only its addressee can acknowledge it.")
            if message["to"] != ROOM and not message["acknowledged_at"]:
                tx.append(MESSAGE, id, ("acknowledged", {}))
        heard = [each["seq"] for each in messages.values() if each["to"] == ROOM]
        if me and heard:
            _catch_up(tx, me, max(heard))
        elif me:
            roster.touch(tx, me)
        return list(messages)


def unread(reader: Reader, caller: Caller, *, after: int = 0, limit: int = PAGE) -> list[Message]:
    """Direct mail that is not acknowledged and came after event `after`, oldest first."""
    return reader.find(MESSAGE, f"unread:{caller.id}", after=after, limit=limit)


def unread_count(reader: Reader, caller: Caller) -> int:
    return reader.count(MESSAGE, f"unread:{caller.id}")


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
        found += reader.find(MESSAGE, ROOM, after=max(seq, me["room_read"]), limit=PAGE + 1)
    page = _page(sorted(found, key=lambda message: message["seq"]))
    others = [each for each in page.messages if (each["to"], each["sender"]) != (ROOM, caller.id)]
    return page._replace(messages=others)


def sent(reader: Reader, caller: Caller, after: str | None = None) -> Page:
    """The latest that the caller sent, or those after a given one."""
    label = f"from:{caller.id}"
    if after:
        found = reader.find(MESSAGE, label, after=named(reader, after)["seq"], limit=PAGE + 1)
        return Page(found[:PAGE], found[PAGE - 1]["id"] if found[PAGE:] else None)
    return Page(reader.find(MESSAGE, label, limit=PAGE, newest_first=True)[::-1], None)


def overview(reader: Reader, caller: Caller) -> Json:
    """Everyone's latest messages, and the human's own. Only the human is shown their text."""

    def shown(message: Message) -> Json:
        view = message_view(message) | delivery(message)
        return view if caller.human else {name: value for name, value in view.items() if name != "text"}

    latest = reader.find(MESSAGE, limit=PAGE, newest_first=True)[::-1]
    own = unread(reader, caller) if caller.human else []
    return {"messages": list(map(shown, latest)), "inbox": list(map(shown, own))}


def message_view(message: Message) -> Json:
    shown: Json = {"id": message["id"], "sender": message["sender_name"], "to": message["to_name"]}
    shown |= {"text": message["text"], "at": roster.moment(message["sent_at"])}
    return shown | ({"reply_to": message["reply_to"]} if message["reply_to"] else {})


def delivery(message: Message) -> Json:
    """Nobody in particular owes a room message an acknowledgement."""
    acknowledged = {} if message["to"] == ROOM else {"acknowledged": bool(message["acknowledged_at"])}
    return {"id": message["id"], "to": message["to_name"], **acknowledged}
