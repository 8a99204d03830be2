"""The mailbox and handoff tools."""

from typing import Annotated, Literal, NotRequired, TypedDict

from pydantic import Field

from graphcycle.app.team import handoffs, mail, roster
from graphcycle.app.team.shapes import (
    HandoffView,
    MemberView,
    MessageView,
    ReceivedHandoff,
    Roster,
    Standing,
)
from graphcycle.errors import Refused
from graphcycle.rules.lengths import clipped
from graphcycle.rules.team.members import Status
from graphcycle.server.call import ToolCall
from graphcycle.server.tool import EDITS, READS, RECORDS, Tool

Key = Annotated[str | None, Field(description="Makes a retry harmless")]
SENT_SHOWN = 80


class TeamRoster(Roster):
    next: str


class Welcome(TeamRoster):
    member: str


class SentToEnded(MessageView):
    next: str


class Inbox(TypedDict):
    messages: list[MessageView]
    more: bool
    after: NotRequired[str]
    next: NotRequired[str]


class Cleared(TypedDict):
    acknowledged: list[str]


def handoff_offer(
    call: ToolCall,
    to: Annotated[str | None, Field(description="A member, HOST:SESSION, or a host such as codex")] = None,
    note: str = "",
    key: Key = None,
    run: str | None = None,
    withdraw: Annotated[str | None, Field(description="Instead: the id of an offer to take back")] = None,
) -> HandoffView:
    """Offer your work, with a note, to one session or to the next session of a host."""
    if withdraw is not None and to is None:
        return handoffs.view(handoffs.withdraw(call.project, call.caller, withdraw))
    if withdraw is not None or to is None:
        raise Refused("Give either `to` and `note`, or `withdraw`.")
    return handoffs.view(handoffs.offer(call.project, call.caller, to, note, key, run or call.pinned_run))


async def handoff_receive(call: ToolCall, id: str | None = None, take_over: bool = False) -> ReceivedHandoff:
    """Get an offer's note and a briefing, and record a receipt. take_over also takes the run's seat."""
    return await call.blocking(handoffs.receive, call.project, call.caller, id, take_over)


def handoff_status(call: ToolCall, id: str | None = None) -> Standing | HandoffView:
    """Your handoffs, where the project's run stands, and two next actions. With id: that handoff."""
    if id is not None:
        return handoffs.view(handoffs.one(call.project.journal, call.caller, id))
    return handoffs.standing(call.project, call.caller, call.pinned_run)


def team_join(call: ToolCall, name: str | None = None) -> Welcome:
    """Join this project's team of sessions, under a short name. Returns the roster."""
    joined = roster.join(call.project, call.caller, name)
    return {"member": joined["name"], **_roster(call)}


def team_report(
    call: ToolCall, status: Status | None = None, task: str | None = None, activity: str | None = None
) -> MemberView:
    """Tell the team's roster what you are doing."""
    return roster.member_view(roster.report(call.project, call.caller, status, task, activity))


def team_send(
    call: ToolCall,
    text: str,
    to: Annotated[str | None, Field(description="A member or human; default: the room")] = None,
    reply_to: Annotated[str | None, Field(description="A message id; goes to its sender")] = None,
    key: Key = None,
) -> MessageView | SentToEnded:
    """Send a message to a teammate or the room."""
    sent = mail.send(call.project, call.caller, text, to, reply_to, key)
    if sent["to_ended"]:
        warned: SentToEnded = {**mail.delivery(sent), "next": mail.ENDED}
        return warned
    return mail.delivery(sent)


async def team_inbox(
    call: ToolCall,
    wait_seconds: Annotated[float, Field(ge=0)] = 0,
    after: Annotated[str | None, Field(description="A message id, for the next page")] = None,
    show: Literal["unread", "sent", "roster"] = "unread",
) -> Inbox | TeamRoster:
    """Your unacknowledged messages, oldest first; can wait for one. Or whether those you sent were
    acknowledged, or the roster."""
    journal, caller = call.project.journal, call.caller
    if show == "roster":
        return _roster(call)
    if show == "sent":
        page = mail.sent(journal, caller, after)
        shown: list[MessageView] = [
            {**mail.delivery(sent), "text": clipped(sent["text"], SENT_SHOWN)} for sent in page.messages
        ]
        return _paged(shown, page)

    def arrived() -> mail.Page | None:
        page = mail.inbox(journal, caller, after)
        return page if page.messages or page.after else None

    if not (found := await call.wait(arrived, wait_seconds)):
        return {"messages": [], "more": False}
    inbox = _paged([mail.message_view(message) for message in found.messages], found)
    inbox["next"] = f"{roster.DATA} Call `team_acknowledge` for those you have dealt with."
    return inbox


def team_acknowledge(call: ToolCall, ids: list[str]) -> Cleared:
    """Clear messages from your inbox. A room message clears the room's earlier ones too."""
    return {"acknowledged": mail.acknowledge(call.project, call.caller, ids)}


def _roster(call: ToolCall) -> TeamRoster:
    return {**roster.roster(call.project.journal), "next": roster.DATA}


def _paged(messages: list[MessageView], page: mail.Page) -> Inbox:
    if page.after:
        return Inbox(messages=messages, more=True, after=page.after)
    return Inbox(messages=messages, more=False)


TOOLS: list[Tool] = [
    Tool(handoff_offer, RECORDS),
    # Taking a seat restarts an interrupted run.
    Tool(handoff_receive, EDITS),
    Tool(handoff_status, READS),
    Tool(team_join, RECORDS),
    Tool(team_report, RECORDS),
    Tool(team_send, RECORDS),
    Tool(team_inbox, READS),
    Tool(team_acknowledge, RECORDS),
]
