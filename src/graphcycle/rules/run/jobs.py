"""The work that a node's rule asks for, and what each kind of it brings back."""

from collections.abc import Iterable
from typing import Literal, NotRequired, TypedDict, cast

from graphcycle.rules.checks import CheckResult
from graphcycle.rules.events import Nothing
from graphcycle.rules.experiments import Experiments, Need, Probed, Reproduction
from graphcycle.rules.run.replies import (
    ClassifyReply,
    DraftReply,
    Heard,
    ReviewReply,
    SpecReply,
    TriageReply,
    WriteReply,
)
from graphcycle.rules.run.shapes import Inspection, Locked, Published, Written

ReadingStep = Literal["critique", "challenge"]
SeatStep = Literal["spec", "write", "draft", "triage", "classify", "rebut", "merge"] | ReadingStep
EngineStep = Literal[
    "baseline", "base_tests", "capture", "inspect", "gate", "tests", "probe", "reproduce",
    "wait", "checkpoint", "look", "publish",
]  # fmt: skip
READING_STEPS: tuple[ReadingStep, ...] = ("critique", "challenge")


class Given(TypedDict):
    since: str | None
    """For a reading: the tree that the change is shown against."""
    cold: bool
    """The reader is told nothing of earlier rounds."""
    fresh: bool
    """The call starts a thread of its own."""
    unread: list[str] | None
    """For a later part of a reading: the pieces that are left."""
    known: Written | None
    """For an inspection: the tree, if the writer has only just left it."""


NOTHING_GIVEN = Given(since=None, cold=False, fresh=False, unread=None, known=None)


class SeatJob(TypedDict):
    name: str
    step: SeatStep
    seat: str
    visit: int
    ids: list[str]
    """The findings that the reply must account for."""
    given: Given


class EngineJob(TypedDict):
    name: str
    step: EngineStep
    seat: Literal[""]
    visit: int
    ids: list[str]
    given: Given


Job = SeatJob | EngineJob


def with_seats(jobs: Iterable[Job]) -> list[SeatJob]:
    return [job for job in map(as_seat_job, jobs) if job]


def as_seat_job(job: Job) -> SeatJob | None:
    return cast(SeatJob, job) if job["seat"] else None


def is_critic(job: Job) -> bool:
    return job["seat"].startswith("critic")


class Wrote(Heard[WriteReply]):
    tree: str
    secrets: list[str]


class Triaged(Heard[TriageReply]):
    changed: list[str]
    """What a session edited while it ruled."""


class Reading(Heard[ReviewReply]):
    """One part of a critique or a challenge."""

    delivered: list[str]
    unread: list[str]
    left_out: dict[str, str]
    touched: list[str]
    """The paths that have changed since the last review."""
    changed: list[str]
    """The paths that changed while the critic read."""


class Checked(TypedDict):
    results: list[CheckResult]
    changed: list[str]
    """The tracked files that the checks rewrote."""
    locked: NotRequired[Locked]
    """If present there are no results, since the tree is no longer the one that was to be checked."""
    failing_on_base: NotRequired[list[str]]
    """The failed commands of a part that fail on the base too."""


class Captured(TypedDict):
    environment: str


class BaseChecked(Checked):
    """`results` are the gate's. None counts with `no_sandbox`, and none runs past a failed `setup`."""

    no_sandbox: str | None
    """Why, with the cure."""
    need: Need | None
    setup: list[CheckResult]
    base_gate: list[CheckResult]
    """The failed ones among them again, on the base. That differs if the run builds on earlier work."""
    environment: str | None
    in_place: str | None
    tree: str
    base: str | None
    base_tree: str


class BaseTested(TypedDict):
    """The results themselves are in the trial store, where the experiments find them."""

    need: Need | None
    in_place: str | None


class Reproduced(TypedDict):
    by_finding: dict[str, Reproduction]


class Committed(TypedDict):
    commit: str | None
    """None if the tree had changed."""


class Looked(TypedDict):
    tree: str
    committed: str
    """The tree of the branch's tip."""


class Results(TypedDict):
    """Of the current visit. Each is None until its job has finished.

    What a capture, a probe or a reproduction finds holds beyond the visit, so it is in the run's state.
    """

    baseline: BaseChecked | None
    base_tests: BaseTested | None
    inspect: Inspection | None
    gate: Checked | None
    tests: Experiments | None
    checkpoint: Committed | None
    look: Looked | None
    publish: Published | None
    spec: Heard[SpecReply] | None
    write: Wrote | None
    draft: Heard[DraftReply] | None
    triage: Triaged | None
    classify: Heard[ClassifyReply] | None
    rebut: Heard[ReviewReply] | None
    merge: Heard[ReviewReply] | None
    readings: dict[str, Reading]
    """By the job's name, since several seats may read at once, each in several parts."""
    salvaged: dict[str, ReviewReply]
    """By the job's name, what its refused reviews held. It joins the review that is accepted."""


def no_results() -> Results:
    return Results(
        baseline=None, base_tests=None, inspect=None, gate=None, tests=None, checkpoint=None, look=None,
        publish=None, spec=None, write=None, draft=None, triage=None, classify=None, rebut=None, merge=None,
        readings={}, salvaged={},
    )  # fmt: skip


EngineResult = (
    BaseChecked
    | BaseTested
    | Captured
    | Inspection
    | Checked
    | Experiments
    | Probed
    | Reproduced
    | Committed
    | Looked
    | Published
    | Nothing
)
SeatResult = (
    Heard[SpecReply]
    | Wrote
    | Heard[DraftReply]
    | Triaged
    | Heard[ClassifyReply]
    | Heard[ReviewReply]
    | Reading
)
