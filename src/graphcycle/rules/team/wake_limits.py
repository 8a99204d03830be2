"""What a session has been told, and when it may be woken. A stream's key is the session's id."""

from typing import Literal, NamedTuple, TypedDict

from graphcycle.rules.events import Event, Topic, refuse_unknown

WAKE_LIMITS = {3600: 10, 86_400: 40}
"""The most wake-ups in so many seconds."""
STEPS_KEPT = 200
SUBAGENTS_KEPT = 5


WorkKind = Literal["subagent_started", "subagent_stopped", "task_created", "task_completed"]
SubagentStatus = Literal["started", "stopped"]


class Subagent(TypedDict):
    id: str
    name: str
    status: SubagentStatus


class SessionLog(TypedDict):
    reminded: list[str]
    nudged: list[str]
    mail: int
    """The event up to which mail has had its chance to wake the session."""
    wakes: list[float]
    subagents: list[Subagent]
    """The latest few."""


class Reminded(TypedDict):
    steps: list[str]


class Woken(TypedDict):
    steps: list[str]
    mail: int


class LeftAsleep(TypedDict):
    mail: int


class HostAgent(TypedDict):
    agent_id: str
    agent_type: str


class HostTask(TypedDict):
    task_id: str


SessionFact = (
    tuple[Literal["reminded"], Reminded]
    | tuple[Literal["woken"], Woken]
    | tuple[Literal["left_asleep"], LeftAsleep]
    | tuple[Literal["subagent_started"], HostAgent]
    | tuple[Literal["subagent_stopped"], HostAgent]
    | tuple[Literal["task_created"], HostTask]
    | tuple[Literal["task_completed"], HostTask]
)


class News(NamedTuple):
    steps: list[str]
    mail: int
    """The event of the newest unread message, or 0."""
    from_human: bool


def new() -> SessionLog:
    return SessionLog(reminded=[], nudged=[], mail=0, wakes=[], subagents=[])


def wake(session: SessionLog, news: News, now: float) -> SessionFact | None:
    """Past the limit, mail wakes nobody even later, which ends a rally for good. A step only waits."""
    steps = [step for step in news.steps if step not in session["reminded"] + session["nudged"]]
    mail = max(news.mail, session["mail"])
    if not steps and mail == session["mail"]:
        return None
    if news.from_human or _within_limits(session["wakes"], now):
        return ("woken", Woken(steps=steps, mail=mail))
    return ("left_asleep", LeftAsleep(mail=mail)) if mail > session["mail"] else None


def _within_limits(wakes: list[float], now: float) -> bool:
    return all(len([at for at in wakes if now - at < span]) < most for span, most in WAKE_LIMITS.items())


def worked(kind: WorkKind, names: dict[str, str]) -> SessionFact:
    """`names` has the fields of the host's own event."""
    match kind:
        case "subagent_started":
            return (kind, HostAgent(agent_id=names["agent_id"], agent_type=names["agent_type"]))
        case "subagent_stopped":
            return (kind, HostAgent(agent_id=names["agent_id"], agent_type=names["agent_type"]))
        case "task_created":
            return (kind, HostTask(task_id=names["task_id"]))
        case "task_completed":
            return (kind, HostTask(task_id=names["task_id"]))


def apply(session: SessionLog | None, event: Event[SessionFact]) -> SessionLog:
    session = session or new()
    match event.fact:
        case "reminded", reminded:
            session["reminded"] = (session["reminded"] + reminded["steps"])[-STEPS_KEPT:]
        case "woken", woken:
            session["mail"] = woken["mail"]
            session["nudged"] = (session["nudged"] + woken["steps"])[-STEPS_KEPT:]
            session["wakes"] = [*session["wakes"], event.at][-max(WAKE_LIMITS.values()) :]
        case "left_asleep", left_asleep:
            session["mail"] = left_asleep["mail"]
        case "subagent_started", agent:
            _note_subagent(session, agent, "started")
        case "subagent_stopped", agent:
            _note_subagent(session, agent, "stopped")
        case ("task_created", _) | ("task_completed", _):
            pass  # History only.
        case unknown:
            refuse_unknown(unknown)
    return session


def _note_subagent(session: SessionLog, agent: HostAgent, status: SubagentStatus) -> None:
    id = agent["agent_id"]
    known = {subagent["id"]: subagent for subagent in session["subagents"]}
    earlier = known.pop(id, None)
    name = agent["agent_type"] or (earlier["name"] if earlier else id)
    session["subagents"] = [*known.values(), Subagent(id=id, name=name, status=status)][-SUBAGENTS_KEPT:]


SESSION_LOG = Topic("session", apply, lambda session: ())
