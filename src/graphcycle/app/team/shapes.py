"""What the doors show of the team."""

from typing import Literal, NotRequired, TypedDict

from graphcycle.rules.team.handoffs import HandoffStatus
from graphcycle.rules.team.members import Status
from graphcycle.rules.team.wake_limits import Subagent

Presence = Literal[Status, "joined", "ended"]


class MemberView(TypedDict):
    name: str
    session: str
    status: Presence
    task: str
    activity: str
    last_active: str


class Roster(TypedDict):
    members: list[MemberView]
    more: bool


class MemberInFull(TypedDict):
    name: str
    session: str
    host: str
    status: Presence
    task: str
    activity: str
    active_at: float
    subagents: list[Subagent]


class MessageView(TypedDict):
    """A reader gets no `acknowledged`, a sender neither `sender` nor `at`, and an onlooker no `text`."""

    id: str
    to: str
    acknowledged: NotRequired[bool]
    """Nobody in particular owes a room message an acknowledgement."""
    sender: NotRequired[str]
    text: NotRequired[str]
    at: NotRequired[str]
    reply_to: NotRequired[str]


class MailOverview(TypedDict):
    messages: list[MessageView]
    inbox: list[MessageView]


class HandoffView(TypedDict):
    id: str
    status: HandoffStatus
    sender: str
    to: str
    run: NotRequired[str]
    receiver: NotRequired[str]
    at: str
    note: NotRequired[str]


class ReceivedHandoff(HandoffView):
    briefing: str
    next: str


class Action(TypedDict):
    do: str
    recommended: bool


class Standing(TypedDict):
    session: str
    handoffs: list[HandoffView]
    briefing: str
    actions: list[Action]
