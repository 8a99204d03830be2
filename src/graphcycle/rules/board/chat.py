"""The human's chat about one task. Its stream's key is the task's id."""

from typing import TypedDict

from graphcycle.rules.events import Event, Fact, Json, Topic


class Chat(TypedDict):
    messages: list[Json]
    """Each has `kind` (said, replied or failed), `by`, `text`, `at`, and the numbers of its `proposals`."""
    proposals: list[Json]
    """An `answer` or an `edit`, with its `status`: open, accepted or declined."""
    calls: list[Json]


def awaits_reply(chat: Chat) -> bool:
    return bool(chat["messages"][-1]["kind"] == "said")


def apply(chat: Chat | None, event: Event[Fact]) -> Chat:
    chat, data = chat or {"messages": [], "proposals": [], "calls": []}, event.data
    if event.kind == "settled":
        chat["proposals"][data["proposal"] - 1]["status"] = data["status"]
        return chat
    first = len(chat["proposals"]) + 1
    chat["proposals"] += [{**each, "status": "open"} for each in data.get("proposals", ())]
    chat["calls"] += filter(None, [data.get("call")])
    numbers = list(range(first, len(chat["proposals"]) + 1))
    chat["messages"].append(
        {"kind": event.kind, "by": data["by"], "text": data["text"], "at": event.at, "proposals": numbers}
    )
    return chat


CHAT = Topic("chat", apply, lambda chat: ())
