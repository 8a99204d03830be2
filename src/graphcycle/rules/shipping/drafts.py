"""The loop's review of a pull request that asks for the user's. It is a draft: nothing is posted."""

from typing import Literal, TypedDict

from graphcycle.rules.events import Event, Nothing, Topic, UnexpectedEvent, refuse_unknown
from graphcycle.rules.labels import Label

WANTED = Label("wanted")


class Begun(TypedDict):
    number: int
    url: str
    title: str
    head: str
    run: str


class Draft(Begun):
    wanted: bool
    """Whether the code host still asks for the user's review."""


DraftFact = tuple[Literal["begun"], Begun] | tuple[Literal["unwanted"], Nothing]


def apply(draft: Draft | None, event: Event[DraftFact]) -> Draft:
    match event.fact:
        case "begun", begun:
            return {**begun, "wanted": True}
        case "unwanted", _:
            if draft is None:
                raise UnexpectedEvent(f"{event.key} was never reviewed.")
            return {**draft, "wanted": False}
        case unknown:
            refuse_unknown(unknown)


DRAFT = Topic("draft", apply, lambda draft: [WANTED] if draft["wanted"] else [])
"""The key is the pull request's URL."""
