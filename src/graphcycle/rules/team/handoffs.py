"""An offer of work to one session, or to whichever session of a host receives it first."""

from collections.abc import Iterator
from typing import Literal, NotRequired, TypedDict

from graphcycle.errors import Refused
from graphcycle.rules.events import Event, Nothing, Topic, UnexpectedEvent, refuse_unknown
from graphcycle.rules.identity import HUMAN_NAME, Caller
from graphcycle.rules.labels import Label
from graphcycle.rules.run import proof
from graphcycle.rules.run.state import Run
from graphcycle.rules.team import addresses, labels

HandoffStatus = Literal["offered", "received", "withdrawn", "taken_over"]

FOLLOWS: dict[HandoffStatus, HandoffStatus] = {
    "received": "offered",
    "withdrawn": "offered",
    "taken_over": "received",
}
"""Each later status, and the only one that it can follow."""


class Offered(TypedDict):
    sender: str
    sender_name: str
    to: str
    """`host:session`, either half of which may be `*`."""
    to_name: str
    note: str
    key: str | None
    run: str | None
    holder: str | None
    """Who held the run's seat when it was offered."""
    travels: NotRequired[bool]
    """Whether the run's files went with it, for a session on another machine."""


class Received(TypedDict):
    receiver: str
    receiver_name: str


class TakenOver(TypedDict):
    run: NotRequired[str]
    """The successor, on the receiver's machine."""


class Handoff(Offered):
    id: str
    seq: int
    status: HandoffStatus
    times: dict[HandoffStatus, float]
    """When it reached each status."""
    receiver: str | None
    receiver_name: str | None


HandoffFact = (
    tuple[Literal["offered"], Offered]
    | tuple[Literal["received"], Received]
    | tuple[Literal["withdrawn"], Nothing]
    | tuple[Literal["taken_over"], TakenOver]
)


def is_for(handoff: Handoff, caller: Caller) -> bool:
    reaches = handoff["to"] in addresses.of_session(caller.host, caller.session)
    return reaches and handoff["sender"] != caller.id


def require_receivable(handoff: Handoff, caller: Caller) -> None:
    if not is_for(handoff, caller):
        raise Refused(f"{handoff['id']} was not offered to you. `handoff_status` lists your offers.")
    if handoff["status"] == "withdrawn":
        raise Refused(f"{handoff['id']} was withdrawn. `handoff_status` says where things stand.")
    if handoff["receiver"] not in (None, caller.id):
        raise Refused(f"Another session has already received {handoff['id']}. Leave that work to it.")


def require_withdrawable(handoff: Handoff, caller: Caller) -> None:
    if not caller.human and handoff["sender"] != caller.id:
        raise Refused(f"{handoff['id']} is not your offer. Only its sender or the human can withdraw it.")
    if handoff["receiver"]:
        raise Refused(f"{handoff['receiver_name']} has already received {handoff['id']}. Tell them instead.")


def seat_obstacle(handoff: Handoff, run: Run | None, caller: Caller) -> str | None:
    """Why the seat of its run cannot pass by this handoff. An old offer must not unseat a later holder."""
    if run is None:
        return "it carries no run"
    if proof.is_over(run):
        return f"{run['id']} has ended"
    if run["far"] and not ("travels" in handoff and handoff["travels"]):
        return f"the files of {run['id']} are on {run['machine']}"
    if run["holder"] == caller.id:
        return None
    if caller.id in run["critics"]:
        return f"you have reviewed {run['id']}"
    if handoff["sender"] not in (handoff["holder"], HUMAN_NAME):
        return f"its sender did not hold the seat of {run['id']}"
    if handoff["status"] == "taken_over" or run["holder"] != handoff["holder"]:
        return f"the seat of {run['id']} has changed hands since"
    return None


def is_overtaken(handoff: Handoff, carried: Run | None, current: Run | None, caller: Caller) -> bool:
    """Offers do not expire, so one that gives no seat must not hide work that began after it."""
    if current is None or proof.is_over(current) or current["started_at"] < handoff["times"]["offered"]:
        return False
    return seat_obstacle(handoff, carried, caller) is not None


def apply(handoff: Handoff | None, event: Event[HandoffFact]) -> Handoff:
    match event.fact:
        case "offered", offered:
            if handoff is not None:
                raise UnexpectedEvent(f"{event.key} has already been offered.")
            return {
                **offered,
                "id": event.key,
                "seq": event.seq,
                "status": "offered",
                "times": {"offered": event.at},
                "receiver": None,
                "receiver_name": None,
            }
        case "received", received:
            handoff = _moved(handoff, "received", event.at)
            handoff["receiver"], handoff["receiver_name"] = received["receiver"], received["receiver_name"]
            return handoff
        case "withdrawn", _:
            return _moved(handoff, "withdrawn", event.at)
        case "taken_over", taken:
            handoff = _moved(handoff, "taken_over", event.at)
            return {**handoff, "run": taken["run"]} if "run" in taken else handoff
        case unknown:
            refuse_unknown(unknown)


def _moved(handoff: Handoff | None, status: HandoffStatus, at: float) -> Handoff:
    if handoff is None or handoff["status"] != FOLLOWS[status]:
        raise UnexpectedEvent(f"Only a handoff that is {FOLLOWS[status]} can be {status}.")
    handoff["status"] = status
    handoff["times"][status] = at
    return handoff


def labels_of(handoff: Handoff) -> Iterator[Label]:
    yield labels.involving(handoff["sender"])
    yield labels.involving(handoff["receiver"] or handoff["to"])
    if handoff["key"]:
        yield labels.retry_key(handoff["sender"], handoff["key"])
    if handoff["status"] == "offered":
        yield labels.ON_OFFER
        yield labels.on_offer_to(handoff["to"])
        yield labels.on_offer_from(handoff["sender"])


HANDOFF = Topic("handoff", apply, labels_of)
