"""What a human has decided once for the whole project."""

from typing import Literal, TypedDict

from graphcycle.rules.checks import CheckKind, Checks
from graphcycle.rules.events import Event, Nothing, Topic, refuse_unknown
from graphcycle.rules.fold_versions import FOLD_VERSIONS
from graphcycle.rules.questions import Signed
from graphcycle.rules.run.facts import ChecksChosen, RunFact
from graphcycle.rules.run.fold import chosen

KEY = "project"

ChoiceFact = (
    tuple[Literal["checks_chosen"], ChecksChosen]
    | tuple[Literal["unconfined"], Signed]
    | tuple[Literal["forgotten"], Nothing]
)


class Choices(TypedDict):
    checks: dict[CheckKind, Checks]
    unconfined: bool


def none() -> Choices:
    return Choices(checks={}, unconfined=False)


def outlasting(fact: RunFact) -> ChoiceFact | None:
    """The fact, if it holds for later runs too."""
    match fact:
        case "checks_chosen" | "unconfined", _:
            return fact
    return None


def apply(choices: Choices | None, event: Event[ChoiceFact]) -> Choices:
    choices = choices or none()
    match event.fact:
        case "checks_chosen", choice:
            choices["checks"][choice["what"]] = chosen(choice)
        case "unconfined", _:
            choices["unconfined"] = True
        case "forgotten", _:
            choices = none()
        case unknown:
            refuse_unknown(unknown)
    return choices


CHOICES = Topic("remembered", apply, lambda choices: (), FOLD_VERSIONS["remembered"])
