"""A receipt, as `receipt --json` prints it."""

from typing import Literal, TypedDict

from graphcycle.rules.calls import Cost
from graphcycle.rules.checks import Waiver
from graphcycle.rules.experiments import Line, Loss
from graphcycle.rules.run.findings import Stage
from graphcycle.rules.run.proof import Standing
from graphcycle.rules.run.shown import CriterionStatus


class MaybeWaived(TypedDict, total=False):
    by: str
    reason: str


class CheckEntry(MaybeWaived):
    command: str
    status: Standing | Literal["not run", "not needed"]
    """`not needed` is for a part of a monorepo that the change has no bearing on."""
    excused: list[str]
    """The tests that fail on the base too."""


class CriterionEntry(MaybeWaived):
    text: str
    check: str | None
    status: CriterionStatus


class ChecksEntry(TypedDict):
    checks: list[CheckEntry]
    opt_out: Waiver | None


class ExperimentsEntry(TypedDict):
    per_test: bool
    showing: list[str]
    showing_count: int
    still_passing: int
    losses: list[Loss]
    loss_count: int
    probes_run: int
    probes_not_run: int


class ReviewEntry(TypedDict):
    rounds: int
    elevated: bool
    tree: str
    summary: str
    left_out: dict[str, str]


class FindingEntry(TypedDict):
    id: str
    title: str
    status: Literal["open"] | Stage
    by: str | None
    reason: str | None
    """Why it was set aside, if it was."""
    reproduced: bool


class PlanEntry(TypedDict):
    run: str
    name: str
    path: str
    hash: str


class NoReceipt(TypedDict):
    run: None
    fresh: bool
    problems: list[str]


class Receipt(TypedDict):
    run: str
    fresh: bool
    problems: list[str]
    shown: str
    goal: str
    branch: str | None
    base: str | None
    tree: str
    spec_hash: str | None
    plan: PlanEntry | None
    criteria: list[CriterionEntry]
    gate: ChecksEntry
    tests: ChecksEntry
    experiments: ExperimentsEntry | None
    unpinned: list[Line]
    new_packages: list[str]
    review: ReviewEntry | None
    findings: list[FindingEntry]
    confined: bool
    internet: bool
    in_place: str | None
    independence: str
    cost: Cost
