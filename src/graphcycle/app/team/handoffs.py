"""Offering work to another session, and picking it up."""

import re

from graphcycle.app import lookup
from graphcycle.app.project import Project
from graphcycle.app.runs import steer
from graphcycle.app.team import roster
from graphcycle.app.team.shapes import HandoffView, ReceivedHandoff, Standing
from graphcycle.app.views import briefing
from graphcycle.errors import Refused
from graphcycle.journal.store import Reader, Transaction
from graphcycle.rules.events import Nothing
from graphcycle.rules.identity import Caller
from graphcycle.rules.run import labels as run_labels
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.state import Run
from graphcycle.rules.team import addresses, handoffs, labels, names
from graphcycle.rules.team.addresses import ANY
from graphcycle.rules.team.handoffs import HANDOFF, Handoff, Offered, Received, TakenOver
from graphcycle.rules.team.mail import require_sendable
from graphcycle.rules.team.members import MEMBER
from graphcycle.workspace.secrets import masking

PAGE = 20
MAX_OPEN = 100
NO_RUN = "No run is attached."

_SESSION = r"([A-Za-z0-9-]{1,40}):([!-~]{1,200})"
_BARE_ID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def named(reader: Reader, id: str) -> Handoff:
    if handoff := reader.get(HANDOFF, id.strip().upper()):
        return handoff
    raise Refused(f"There is no handoff {id[:40]!r}. `handoff_status` or `graphcycle handoff` lists them.")


def _host(name: str) -> str:
    return names.spelled(name).replace("claude-code", "claude")


def _addressee(reader: Reader, to: str) -> tuple[str, str]:
    """A known host's name comes before a member's, so that joining cannot capture a host's offers."""
    to, host = to.strip(), _host(to)
    if host not in names.HOSTS and (found := roster.called(reader, to)):
        return found["session"], found["name"]
    if host in names.HOSTS or reader.count(MEMBER, labels.on_host(host)):
        return f"{host}:{ANY}", host
    if exact := re.fullmatch(_SESSION, to):
        return f"{_host(exact[1])}:{exact[2]}", to
    if re.fullmatch(_BARE_ID, to.lower()):
        return f"{ANY}:{to.lower()}", to
    raise Refused(
        f"{to[:80]!r} is no member, session or host. The members are: {roster.listed(reader)}. "
        f"The hosts are {', '.join(names.HOSTS)}, or any other as HOST:*. A session is HOST:ID."
    )


def _own_run(reader: Reader, caller: Caller) -> Run | None:
    if caller.human:
        return lookup.latest(reader, run_labels.LIVE_HERE)
    return lookup.latest(reader, run_labels.live_of_session(caller.id)) or lookup.latest(
        reader, run_labels.of_session(caller.id)
    )


def offer(
    project: Project, caller: Caller, to: str, note: str, key: str | None = None, run: str | None = None
) -> Handoff:
    """It carries the named run, or else the caller's own. The seat stays put until it is taken over."""
    require_sendable("note", note, key)
    note = masking.recent(project.root).text(note)  # A retry is compared with what was stored.
    journal = project.journal
    address, name = _addressee(journal, to)
    if address in (caller.id, f"{ANY}:{caller.session}"):
        raise Refused("That is this session. Offer it to another, or to a host.")
    attached = lookup.named(journal, run) if run else _own_run(journal, caller)
    run_id, travels = attached["id"] if attached else None, False
    if attached and journal.machine and (caller.human or caller.id == attached["holder"]):
        from graphcycle.app.runs import takeover

        travels = takeover.send_files(project, attached)
    with journal.write(HANDOFF) as tx:
        keyed = tx.find(HANDOFF, labels.retry_key(caller.id, key), limit=1) if key else []
        for earlier in keyed:
            if (earlier["to"], earlier["note"]) == (address, note) and (not run or earlier["run"] == run_id):
                return earlier
            raise Refused(f"That key was used for {earlier['id']}, which differs. Use a new key.")
        if tx.count(HANDOFF, labels.on_offer_from(caller.id)) >= MAX_OPEN:
            raise Refused(f"You have {MAX_OPEN} offers open. Withdraw one first.")
        roster.record_activity(tx, caller)
        data: Offered = {
            "sender": caller.id,
            "sender_name": roster.name_of(tx, caller),
            "to": address,
            "to_name": name,
            "note": note,
            "key": key,
            "run": run_id,
            "holder": attached["holder"] if attached else None,
            "travels": travels,
        }
        return tx.append(HANDOFF, tx.next_key(HANDOFF, "H"), ("offered", data))


def withdraw(project: Project, caller: Caller, id: str) -> Handoff:
    with project.journal.write() as tx:
        handoff = named(tx, id)
        handoffs.require_withdrawable(handoff, caller)
        if handoff["status"] == "withdrawn":
            return handoff
        return tx.append(HANDOFF, handoff["id"], ("withdrawn", Nothing()))


def _newest(found: list[Handoff]) -> list[Handoff]:
    distinct = {handoff["id"]: handoff for handoff in found}
    return sorted(distinct.values(), key=lambda handoff: handoff["seq"], reverse=True)[:PAGE]


def waiting(reader: Reader, caller: Caller) -> list[Handoff]:
    """The open offers that this session can receive, newest first."""
    limit = PAGE + reader.count(HANDOFF, labels.on_offer_from(caller.id))
    found: list[Handoff] = []
    for address in addresses.of_session(caller.host, caller.session):
        found += reader.find(HANDOFF, labels.on_offer_to(address), limit=limit, newest_first=True)
    return _newest([handoff for handoff in found if handoffs.is_for(handoff, caller)])


def _only_waiting(reader: Reader, caller: Caller) -> Handoff:
    offers = waiting(reader, caller)
    if len(offers) > 1:
        raise Refused(f"Several offers wait: {', '.join(handoff['id'] for handoff in offers)}. Name one.")
    if not offers:
        raise Refused(
            "No offer waits for this session. For one that you have received, give its `id`. "
            "`handoff_status` says where things stand."
        )
    return offers[0]


def _take_over(project: Project, tx: Transaction, handoff: Handoff, caller: Caller) -> Handoff:
    if obstacle := handoffs.seat_obstacle(handoff, _run_of(tx, handoff), caller):
        raise Refused(f"{handoff['id']} gives no seat: {obstacle}. Receive it without take_over.")
    if handoff["status"] == "taken_over" or lookup.named(tx, str(handoff["run"]))["far"]:
        return handoff
    steer.take_seat(project, tx, str(handoff["run"]), caller)
    return tx.append(HANDOFF, handoff["id"], ("taken_over", TakenOver()))


def _take_over_from_afar(project: Project, handoff: Handoff, run: Run, caller: Caller) -> tuple[Handoff, Run]:
    """Its git work is too slow for a transaction."""
    from graphcycle.app.runs import takeover

    successor = takeover.take_seat(project, caller, run)
    with project.journal.write() as tx:
        return tx.append(HANDOFF, handoff["id"], ("taken_over", TakenOver(run=successor["id"]))), successor


def _run_of(reader: Reader, handoff: Handoff) -> Run | None:
    return reader.get(RUN, handoff["run"]) if handoff["run"] else None


def receive(
    project: Project, caller: Caller, id: str | None = None, take_over: bool = False
) -> ReceivedHandoff:
    """Its receiver may repeat this, for a fresh briefing or to take over after all."""
    with project.journal.write(HANDOFF) as tx:
        handoff = _only_waiting(tx, caller) if id is None else named(tx, id)
        handoffs.require_receivable(handoff, caller)
        if handoff["status"] == "offered":
            receipt = Received(receiver=caller.id, receiver_name=roster.name_of(tx, caller))
            handoff = tx.append(HANDOFF, handoff["id"], ("received", receipt))
        if take_over:
            handoff = _take_over(project, tx, handoff, caller)
        roster.record_activity(tx, caller)
        run = _run_of(tx, handoff)
    advice = roster.DATA
    if take_over and run and run["far"]:
        handoff, run = _take_over_from_afar(project, handoff, run, caller)
        advice += f" It goes on here as {run['id']}, whose files are in {run['root']}."
    if run and run["holder"] != caller.id and not handoffs.seat_obstacle(handoff, run, caller):
        advice += f" You have only read it. To take the seat: {_taking(handoff)}."
    shown = view(handoff)
    shown["note"] = handoff["note"]
    return {
        **shown,
        "briefing": briefing.briefing(project, run, caller.id) if run else NO_RUN,
        "next": advice,
    }


def _taking(handoff: Handoff) -> str:
    return f'`handoff_receive(id="{handoff["id"]}", take_over=true)`'


def view(handoff: Handoff) -> HandoffView:
    """Without the note, which a session gets only with a receipt."""
    shown = HandoffView(
        id=handoff["id"],
        status=handoff["status"],
        sender=handoff["sender_name"],
        to=handoff["to_name"],
        at=roster.moment(handoff["times"][handoff["status"]]),
    )
    if handoff["run"]:
        shown["run"] = handoff["run"]
    if handoff["receiver_name"]:
        shown["receiver"] = handoff["receiver_name"]
    return shown


def latest(reader: Reader, limit: int = PAGE) -> list[Handoff]:
    """The open offers, however old, and then the others. Each group is newest first."""
    offered = reader.find(HANDOFF, labels.ON_OFFER, limit=limit, newest_first=True)
    recent = reader.find(HANDOFF, limit=limit, newest_first=True)
    return offered + [handoff for handoff in recent if handoff["status"] != "offered"]


def overview(reader: Reader, caller: Caller) -> list[HandoffView]:
    """Everyone's latest handoffs. Only the human is shown their notes."""
    shown = []
    for handoff in reversed(latest(reader)):
        entry = view(handoff)
        if caller.human:
            entry["note"] = handoff["note"]
        shown.append(entry)
    return shown


def one(reader: Reader, caller: Caller, id: str) -> Handoff:
    handoff = named(reader, id)
    if handoff["sender"] != caller.id and not handoffs.is_for(handoff, caller):
        raise Refused(f"{handoff['id']} is between other sessions. `handoff_status` with no id lists yours.")
    return handoff


def _first_still_relevant(
    reader: Reader, offers: list[Handoff], current: Run | None, caller: Caller
) -> Handoff | None:
    for handoff in offers:
        if not handoffs.is_overtaken(handoff, _run_of(reader, handoff), current, caller):
            return handoff
    return None


def standing(project: Project, caller: Caller, pinned_run: str | None = None) -> Standing:
    """This session's handoffs, the run that it would carry on with or without an offer, and how."""
    journal = project.journal
    offers = waiting(journal, caller)
    past = _newest(journal.find(HANDOFF, labels.involving(caller.id), limit=PAGE, newest_first=True))
    current = (
        (lookup.named(journal, pinned_run) if pinned_run else None)
        or lookup.latest(journal, run_labels.live_of_session(caller.id))
        or lookup.latest(journal, run_labels.LIVE_HERE)
        or lookup.latest(journal)
    )
    lead = _first_still_relevant(journal, offers, current, caller)
    offered = _run_of(journal, lead) if lead else None
    run = offered or current
    first, second = briefing.actions(project, run, caller.id)
    if lead:
        read = f'Read the note, taking nothing over: `handoff_receive(id="{lead["id"]}")`.'
        take = f"Read the note, take the seat and carry on here: {_taking(lead)}."
        first, second = (read, first) if handoffs.seat_obstacle(lead, offered, caller) else (take, read)
    settled = [handoff for handoff in past if handoff not in offers]
    return {
        "session": caller.id,
        "handoffs": [view(handoff) for handoff in offers + settled],
        "briefing": briefing.briefing(project, run, caller.id) if run else "This project has no run yet.",
        "actions": [{"do": first, "recommended": True}, {"do": second, "recommended": False}],
    }
