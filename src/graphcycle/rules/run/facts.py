"""Everything that can happen to a run."""

from typing import Literal, NotRequired, TypedDict

from graphcycle.rules.calls import Call, Failure, Thread
from graphcycle.rules.checks import CheckKind, Checks
from graphcycle.rules.events import Nothing
from graphcycle.rules.questions import QuestionFact, Signed
from graphcycle.rules.run.findings import LedgerFact
from graphcycle.rules.run.jobs import EngineResult, Job, SeatResult
from graphcycle.rules.run.replies import ClassifyReply, ReviewReply
from graphcycle.rules.run.seats import Seat
from graphcycle.rules.run.shapes import (
    Checkpoint,
    ChecksEvidence,
    Claim,
    EvidenceKind,
    FollowedPlan,
    Inspection,
    Kept,
    Planning,
    Published,
    ReviewEvidence,
    Settings,
    SettingsChange,
    Spec,
    Target,
    Written,
)
from graphcycle.rules.run.table import Mode, Moved


class Opening(TypedDict):
    """What a run starts with, and keeps under the same names in its state."""

    mode: Mode
    name: str
    goal: str
    root: str
    origin: str
    """The work tree from which it was started; `root` differs with a worktree of its own."""
    branch: str | None
    next_branch: str | None
    """Where the first commit goes, for a run that leaves the user's work as it is until a fix is needed."""
    base: str | None
    base_tree: str
    tree: str
    """The latest tree that the engine has seen."""
    secrets: list[str]
    house_rules: dict[str, str]
    """The rule files that git does not track, as they were at the start. The others are in the base."""
    task: str | None
    target: Target
    plan: FollowedPlan | None
    """The approved plan that a full run carries out."""
    planning: Planning | None
    settings: Settings
    checks: dict[CheckKind, Checks]
    setup: list[str]
    environment: str | None
    """Names what git ignored when the work began, which checks run with. None until it is captured."""
    seats: dict[str, Seat]
    spares: dict[str, Seat]
    """The agents that could take over a seat."""
    holder: str | None
    """The session that holds the writer's and arbiter's seats, where a session fills them."""
    holders: list[str]
    """Every session that has been on the author's side."""
    spec: Spec | None
    inspection: Inspection
    edited: bool
    """Whether the tree has been changed outside a writing step, as a session or the user can."""
    asked: dict[str, object]
    """The options that it was started with."""


class Relocated(TypedDict):
    """The repository has moved."""

    root: str
    origin: str


class Scheduled(TypedDict):
    jobs: list[Job]


class Finished(TypedDict):
    """It has either a `result` or a `failure`."""

    job: Job
    result: NotRequired[EngineResult | SeatResult]
    failure: NotRequired[Failure]
    raw: NotRequired[str]
    """A reply that could not be used."""
    salvaged: NotRequired[ReviewReply]
    call: NotRequired[Call]
    thread: NotRequired[Thread | None]
    found: NotRequired[str | None]
    left: NotRequired[str | None]
    """The tree before a writer's call, and after it. None if git could not take it."""
    kept: NotRequired[list[Kept]]
    by: NotRequired[str]
    digest: NotRequired[str]
    """The session that sent the reply, and the reply's hash, by which a repeat is known."""


class Salvaged(TypedDict):
    """From a session's review that was refused."""

    job: Job
    reply: ReviewReply


class Retried(TypedDict):
    jobs: list[str]


Seated = TypedDict("Seated", {"seat": str, "as": Seat})


class Postponed(TypedDict):
    until: int | None
    """A Unix time. None ends the wait."""


class Held(TypedDict):
    session: str


class Configured(TypedDict):
    settings: SettingsChange


class ChecksChosen(Signed):
    what: CheckKind
    commands: list[str] | None
    """None stands for the command that the human types. With none at all, their words are the reason."""
    sources: str


class Waived(Signed):
    what: str


class Baselined(TypedDict):
    base: str | None
    base_tree: str
    tree: str
    environment: str | None
    in_place: str | None


class CarriedOver(TypedDict):
    """What an earlier run on the same branch was started with."""

    checks: dict[CheckKind, Checks]
    seats: NotRequired[dict[str, Seat]]
    setup: NotRequired[list[str]]


class Specified(TypedDict):
    spec: Spec


class Frozen(TypedDict):
    spec_hash: str


class Briefed(TypedDict):
    source: str
    text: str


class Focused(TypedDict):
    text: str


class Drafted(TypedDict):
    plan: str


class RoundEnded(TypedDict):
    lenses: bool


class Classified(ClassifyReply):
    failures: list[list[str]]
    """Pairs of tree and command."""


class EvidenceDropped(TypedDict):
    kinds: list[EvidenceKind]


class Resubmitted(TypedDict):
    """A review's author asks for another round."""

    tree: str
    secrets: list[str]
    goal: str
    triggers: list[str]


RunFact = (
    # Its course.
    tuple[Literal["started"], Opening]
    | tuple[Literal["moved"], Moved]
    | tuple[Literal["revisited"], Nothing]
    | tuple[Literal["cancelled"], Signed]
    | tuple[Literal["resubmitted"], Resubmitted]
    | tuple[Literal["relocated"], Relocated]
    # Jobs, and who does them.
    | tuple[Literal["scheduled"], Scheduled]
    | tuple[Literal["finished"], Finished]
    | tuple[Literal["salvaged"], Salvaged]
    | tuple[Literal["retried"], Retried]
    | tuple[Literal["postponed"], Postponed]
    | tuple[Literal["seated"], Seated]
    | tuple[Literal["held"], Held]
    | tuple[Literal["claimed"], Claim]
    # What it is held to.
    | tuple[Literal["configured"], Configured]
    | tuple[Literal["unconfined"], Signed]
    | tuple[Literal["internet_allowed"], Signed]
    | tuple[Literal["kept_confined"], Signed]
    | tuple[Literal["checks_chosen"], ChecksChosen]
    | tuple[Literal["waived"], Waived]
    | tuple[Literal["setup_skipped"], Nothing]
    | tuple[Literal["baselined"], Baselined]
    | tuple[Literal["environment_mended"], Nothing]
    | tuple[Literal["carried_over"], CarriedOver]
    | tuple[Literal["specified"], Specified]
    | tuple[Literal["spec_dropped"], Nothing]
    | tuple[Literal["frozen"], Frozen]
    | tuple[Literal["focused"], Focused]
    | tuple[Literal["briefed"], Briefed]
    # The work.
    | tuple[Literal["written"], Written]
    | tuple[Literal["edited_outside"], Nothing]
    | tuple[Literal["inspected"], Inspection]
    | tuple[Literal["checkpointed"], Checkpoint]
    | tuple[Literal["drafted"], Drafted]
    | tuple[Literal["published"], Published]
    # What is known of it.
    | tuple[Literal["witnessed"], ChecksEvidence | ReviewEvidence]
    | tuple[Literal["evidence_dropped"], EvidenceDropped]
    | tuple[Literal["gate_try_failed"], Nothing]
    | tuple[Literal["gate_tries_reset"], Nothing]
    | tuple[Literal["round_ended"], RoundEnded]
    | tuple[Literal["classified"], Classified]
    | LedgerFact
    | QuestionFact
)
