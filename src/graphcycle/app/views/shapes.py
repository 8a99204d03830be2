"""What tools and commands say about runs. Tools' output schemas are derived from these."""

from typing import Literal, NotRequired, TypedDict

from graphcycle.rules.calls import Cost
from graphcycle.rules.run.findings import Stage
from graphcycle.rules.run.proof import CheckOutput
from graphcycle.rules.run.replies import Severity, Verdict
from graphcycle.rules.run.shapes import Kept
from graphcycle.rules.run.state import RunState
from graphcycle.rules.run.table import Mode, Node


class OptionView(TypedDict):
    id: str
    label: str
    needs: NotRequired[str]


class QuestionView(TypedDict):
    id: str
    text: str
    context: str
    now: str
    options: list[OptionView]
    recommended: str


class FindingTexts(TypedDict, total=False):
    problem: str
    evidence: str
    fix: str
    note: str
    reproduction: str


class FindingView(FindingTexts):
    """Only an open finding has its place and its texts."""

    id: str
    severity: Severity
    status: Literal["open"] | Stage
    title: str
    path: NotRequired[str | None]
    line: NotRequired[int | None]


class RunDetails(TypedDict, total=False):
    """Each is left out where it has nothing to say."""

    goal: str
    branch: str
    worktree: str
    reviewed: str
    includes: str
    remarks: list[str]
    round: int
    failed: list[CheckOutput]
    answers: list[str]
    rules: list[str]
    writer_says: str
    summary: str
    tree: str
    independence: str
    cost: Cost
    left_out: list[str]
    kept: list[Kept]
    unreviewed: list[str]
    consider_elevated: list[str]


class RunView(RunDetails):
    run: str
    mode: Mode
    state: RunState
    node: Node
    verdict: Verdict | None
    findings: list[FindingView]
    questions: list[QuestionView]
    next: str
