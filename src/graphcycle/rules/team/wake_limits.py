"""What a session has been told, and when it may be woken. A stream's key is the session's id."""

from typing import NamedTuple, TypedDict

from graphcycle.rules.events import Event, Fact, Json, Topic

WAKE_LIMITS = {3600: 10, 86_400: 40}
"""The most wake-ups in so many seconds."""
STEPS_KEPT = 200
SUBAGENTS_KEPT = 5


class Session(TypedDict):
    reminded: list[str]
    nudged: list[str]
    mail: int
    """The event up to which mail has had its chance to wake the session."""
    wakes: list[float]
    subagents: list[Json]
    """The latest, each with the `status` that was last recorded: `started` or `stopped`."""


class News(NamedTuple):
    steps: list[str]
    mail: int
    """The event of the newest unread message, or 0."""
    from_human: bool


def new() -> Session:
    return Session(reminded=[], nudged=[], mail=0, wakes=[], subagents=[])


def wake(session: Session, news: News, now: float) -> Fact | None:
    """Past the limit, mail wakes nobody even later, which ends a rally for good. A step only waits."""
    steps = [step for step in news.steps if step not in session["reminded"] + session["nudged"]]
    mail = max(news.mail, session["mail"])
    if not steps and mail == session["mail"]:
        return None
    rested = all(sum(now - at < span for at in session["wakes"]) < most for span, most in WAKE_LIMITS.items())
    if rested or news.from_human:
        return "woken", {"steps": steps, "mail": mail}
    return ("left_asleep", {"mail": mail}) if mail > session["mail"] else None


def apply(session: Session | None, event: Event[Fact]) -> Session:
    """Task events are history only, and leave the state as it is."""
    session = session or new()
    session["mail"] = event.data.get("mail", session["mail"])
    if event.kind == "reminded":
        session["reminded"] = (session["reminded"] + event.data["steps"])[-STEPS_KEPT:]
    elif event.kind == "woken":
        session["nudged"] = (session["nudged"] + event.data["steps"])[-STEPS_KEPT:]
        session["wakes"] = [*session["wakes"], event.at][-max(WAKE_LIMITS.values()) :]
    elif (status := event.kind.removeprefix("subagent_")) != event.kind:
        known = {each["id"]: each for each in session["subagents"]}
        earlier = known.pop(id := event.data["agent_id"], {"name": id})
        latest = {"id": id, "name": event.data["agent_type"] or earlier["name"], "status": status}
        session["subagents"] = [*known.values(), latest][-SUBAGENTS_KEPT:]
    return session


SESSION = Topic("session", apply, lambda session: ())
