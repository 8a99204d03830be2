"""The pull request of a run that is no task. The loop follows it, and makes a task once it needs rework."""

from typing import Literal, NotRequired, TypedDict

from graphcycle.rules.events import Event, Nothing, Topic, UnexpectedEvent, refuse_unknown
from graphcycle.rules.labels import Label

FOLLOWED = Label("followed")


def of_branch(name: str) -> Label:
    return Label(f"branch:{name}")


class Manner(TypedDict, total=False):
    """How the human wants work shipped."""

    local: bool
    message: str
    no_verify: bool


class Pushed(TypedDict):
    number: int
    url: str
    commit: str
    forge: NotRequired[str]
    repository: NotRequired[list[str]]
    """Its host and name. The demo's scripted pull requests have none."""
    reviews: NotRequired[list[str]]
    """The ids of the comments, requests for changes and failed checks that have been dealt with."""
    branch: NotRequired[str]
    """On the remote. Without it, that has the name of the task's branch."""


class Shipped(TypedDict):
    run: str
    pull_request: Pushed


class Shipment(Shipped):
    followed: bool


ShipmentFact = tuple[Literal["shipped"], Shipped] | tuple[Literal["let_go"], Nothing]


def apply(shipment: Shipment | None, event: Event[ShipmentFact]) -> Shipment:
    match event.fact:
        case "shipped", shipped:
            return Shipment(run=shipped["run"], pull_request=shipped["pull_request"], followed=True)
        case "let_go", _:
            if shipment is None:
                raise UnexpectedEvent(f"{event.key} was never shipped.")
            return {**shipment, "followed": False}
        case unknown:
            refuse_unknown(unknown)


def _labels(shipment: Shipment) -> list[Label]:
    branch = of_branch(shipment["pull_request"]["branch"])
    return [branch, FOLLOWED] if shipment["followed"] else [branch]


SHIPMENT = Topic("shipment", apply, _labels)
"""The key is the pull request's URL."""
