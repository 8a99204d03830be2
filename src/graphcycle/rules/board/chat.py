"""The human's chat about one task. Its stream's key is the task's id."""

from typing import Literal, NotRequired, TypedDict

from graphcycle.rules.board.events import Saved
from graphcycle.rules.calls import Call
from graphcycle.rules.events import Event, Topic, refuse_unknown

MessageKind = Literal["said", "replied", "failed"]
Settlement = Literal["accepted", "declined"]


class Rewording(TypedDict, total=False):
    title: str
    text: str


class Proposed(TypedDict, total=False):
    """Either an `answer`, with what its question `asks` and its option's `label`, or an `edit`."""

    answer: Saved
    asks: str
    label: str
    edit: Rewording
    version: int
    """Of the task, as the agent read it for the edit."""


class Proposal(Proposed):
    status: Literal["open"] | Settlement


class Spoken(TypedDict):
    by: str
    text: str
    call: NotRequired[Call]
    proposals: NotRequired[list[Proposed]]


class Settled(TypedDict):
    proposal: int
    status: Settlement


ChatFact = (
    tuple[Literal["said"], Spoken]
    | tuple[Literal["replied"], Spoken]
    | tuple[Literal["failed"], Spoken]
    | tuple[Literal["settled"], Settled]
)


class ChatMessage(TypedDict):
    kind: MessageKind
    by: str
    text: str
    at: float
    proposals: list[int]
    """Their numbers in the chat, from 1."""


class Chat(TypedDict):
    messages: list[ChatMessage]
    proposals: list[Proposal]
    calls: list[Call]


def awaits_reply(chat: Chat) -> bool:
    return chat["messages"][-1]["kind"] == "said"


def _add_message(chat: Chat, kind: MessageKind, spoken: Spoken, at: float) -> None:
    numbers = []
    for proposed in spoken["proposals"] if "proposals" in spoken else ():
        chat["proposals"].append({**proposed, "status": "open"})
        numbers.append(len(chat["proposals"]))
    if "call" in spoken:
        chat["calls"].append(spoken["call"])
    chat["messages"].append(
        ChatMessage(kind=kind, by=spoken["by"], text=spoken["text"], at=at, proposals=numbers)
    )


def apply(chat: Chat | None, event: Event[ChatFact]) -> Chat:
    chat, fact = chat or Chat(messages=[], proposals=[], calls=[]), event.fact
    match fact:
        case "said", spoken:
            _add_message(chat, "said", spoken, event.at)
        case "replied", spoken:
            _add_message(chat, "replied", spoken, event.at)
        case "failed", spoken:
            _add_message(chat, "failed", spoken, event.at)
        case "settled", settled:
            chat["proposals"][settled["proposal"] - 1]["status"] = settled["status"]
        case _:
            refuse_unknown(fact)
    return chat


CHAT = Topic("chat", apply, lambda chat: ())
