"""What an agent replies at each step, once the reply fits its schema in `steps.schemas`."""

from typing import Generic, Literal, TypedDict, TypeVar

Severity = Literal["blocker", "major", "minor", "nit"]
Ruling = Literal["valid", "debatable", "false_positive", "deferred"]
Verdict = Literal["approved", "changes_requested", "rejected"]
StanceStatus = Literal["resolved", "still_open", "withdrawn"]
FailureCause = Literal["implementation", "test", "contract", "environment"]
Reply = TypeVar("Reply")


class Heard(TypedDict, Generic[Reply]):
    agent: str
    reply: Reply
    read: list[str]
    """The files that it was seen to read whole."""
    blind: bool
    """It tried to use tools, and every attempt failed."""


class Criterion(TypedDict):
    text: str
    check: str | None


class SpecReply(TypedDict):
    goal: str
    criteria: list[Criterion]
    scope: list[str]


class WritersAnswer(TypedDict):
    id: str
    action: Literal["fixed", "disputed"]
    note: str


class WriteReply(TypedDict):
    summary: str
    answers: list[WritersAnswer]
    blocked: str | None


class DraftReply(TypedDict):
    plan: str
    answers: list[WritersAnswer]


class ReproFile(TypedDict):
    path: str
    text: str


class Repro(TypedDict):
    """With its files laid over the tree, the command fails for as long as the fault is there."""

    files: list[ReproFile]
    command: str


class Report(TypedDict):
    """A finding as it is reported, before it enters the ledger."""

    severity: Severity
    title: str
    path: str | None
    line: int | None
    problem: str
    evidence: str
    fix: str
    repro: Repro | None


class Stance(TypedDict):
    """A critic's view of an earlier finding."""

    id: str
    status: StanceStatus
    note: str


class ReviewReply(TypedDict):
    verdict: Verdict
    summary: str
    findings: list[Report]
    previous: list[Stance]


class ArbitersRuling(TypedDict):
    id: str
    ruling: Ruling
    reason: str


class TriageReply(TypedDict):
    rulings: list[ArbitersRuling]


class ClassifyReply(TypedDict):
    cause: FailureCause
    reason: str


class OpenPoint(TypedDict):
    text: str
    context: str
    options: list[str]


class ExpandReply(TypedDict):
    brief: str
    questions: list[OpenPoint]


class SuggestedAnswer(TypedDict):
    question: str
    option: str | None
    text: str


class ChatReply(TypedDict):
    reply: str
    answers: list[SuggestedAnswer]
    title: str | None
    text: str | None
