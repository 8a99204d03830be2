"""What a human has decided once for the whole project."""

from typing import Literal, TypedDict

from graphcycle.rules.checks import CheckKind, Checks
from graphcycle.rules.events import Event, Nothing, Topic, refuse_unknown
from graphcycle.rules.questions import Signed
from graphcycle.rules.run.facts import ChecksChosen, RunFact, Waived
from graphcycle.rules.run.fold import chosen
from graphcycle.rules.run.proof import ON_BASE, base_waiver_key, chosen_commands
from graphcycle.rules.run.state import Run

MOST_WAIVERS = 20

ChoiceFact = (
    tuple[Literal["checks_chosen"], ChecksChosen]
    | tuple[Literal["unconfined"], Signed]
    | tuple[Literal["internet_allowed"], Signed]
    | tuple[Literal["kept_confined"], Signed]
    | tuple[Literal["waived"], Waived]
    | tuple[Literal["forgotten"], Nothing]
)


class Choices(TypedDict):
    checks: dict[CheckKind, Checks]
    unconfined: bool
    internet: bool
    kept_confined: bool
    waivers: list[Waived]
    """Of commands that fail on some base. Only the latest are kept, since bases move on."""


def key(machine: str) -> str:
    """Each machine of a shared journal has choices of its own."""
    return f"project {machine}".strip()


def none() -> Choices:
    return Choices(checks={}, unconfined=False, internet=False, kept_confined=False, waivers=[])


def outlasting(fact: RunFact) -> ChoiceFact | None:
    """The fact, if it holds for later runs too."""
    match fact:
        case "checks_chosen" | "unconfined" | "internet_allowed" | "kept_confined", _:
            return fact
        case "waived", waived if waived["what"].startswith(ON_BASE):
            return ("waived", waived)
    return None


def for_run(choices: Choices, run: Run) -> list[RunFact]:
    """The waivers that other runs were given for this run's base."""
    due = {base_waiver_key(run, command) for command in chosen_commands(run)} - run["waivers"].keys()
    return [("waived", waived) for waived in choices["waivers"] if waived["what"] in due]


def apply(choices: Choices | None, event: Event[ChoiceFact]) -> Choices:
    choices = choices or none()
    match event.fact:
        case "checks_chosen", choice:
            choices["checks"][choice["what"]] = chosen(choice)
        case "unconfined", _:
            choices["unconfined"] = True
        case "internet_allowed", _:
            choices["internet"] = True
        case "kept_confined", _:
            choices["kept_confined"] = True
        case "waived", waived:
            others = [other for other in choices["waivers"] if other["what"] != waived["what"]]
            choices["waivers"] = [*others, waived][-MOST_WAIVERS:]
        case "forgotten", _:
            choices = none()
        case unknown:
            refuse_unknown(unknown)
    return choices


CHOICES = Topic("remembered", apply, lambda choices: ())
