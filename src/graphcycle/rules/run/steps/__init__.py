"""The table of steps: all that is particular to each kind of call, for runs, briefs and chats alike."""

from collections.abc import Callable
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from graphcycle.rules.run.jobs import SeatStep
from graphcycle.rules.run.steps import faults, schemas
from graphcycle.rules.run.steps.schemas import Schema

StepName = SeatStep | Literal["expand", "chat"]
Context = TypeVar("Context")
Result = TypeVar("Result")


class Step(NamedTuple, Generic[Context, Result]):
    known_as: StepName
    """What an agent is told that the step is. To it, a merge is a critique with other instructions."""
    seat: str
    """Who usually takes it. Further critics and the lenses take a critique too."""
    prompts: tuple[str, ...]
    """Its instructions, by their names in `agents/prompts`."""
    schema: Schema
    faults: Callable[[Context, Result], list[str]]
    """What a reply must satisfy beyond its schema."""
    writes: bool = False


EXPAND = Step("expand", "arbiter", ("expand",), schemas.EXPAND, faults.of_brief)
CHAT = Step("chat", "arbiter", ("chat",), schemas.CHAT, faults.of_chat)

STEPS: dict[StepName, Step[Any, Any]] = {
    "spec": Step("spec", "arbiter", ("spec",), schemas.SPEC, faults.of_spec),
    "write": Step("write", "writer", ("write",), schemas.WRITE, faults.of_write, writes=True),
    "draft": Step("draft", "writer", ("draft",), schemas.DRAFT, faults.of_draft),
    "critique": Step("critique", "critic", ("critique", "findings"), schemas.REVIEW, faults.of_review),
    "challenge": Step("critique", "lens-1", ("challenge", "findings"), schemas.REVIEW, faults.of_review),
    "merge": Step("critique", "lens-1", ("merge",), schemas.REVIEW, faults.of_merge),
    "rebut": Step("rebut", "critic", ("rebut", "findings"), schemas.REVIEW, faults.of_review),
    "classify": Step("classify", "critic", ("classify",), schemas.CLASSIFY, faults.of_classification),
    "triage": Step("triage", "arbiter", ("triage",), schemas.TRIAGE, faults.of_triage),
    "expand": EXPAND,
    "chat": CHAT,
}
