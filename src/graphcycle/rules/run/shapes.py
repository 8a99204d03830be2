"""The parts that a run's facts and its state have in common."""

from typing import Literal, NotRequired, TypedDict, final

from graphcycle.rules.checks import CheckResult
from graphcycle.rules.experiments import Experiments, Probed
from graphcycle.rules.run.replies import SpecReply

Elevation = Literal["on", "off", "ask"]
ReviewKind = Literal["change", "plan", "architecture", "hypothesis"]
EvidenceKind = Literal["gate", "tests", "review", "challenge"]
ENCRYPTED = "it is encrypted with git-crypt, so no critic sees the change"


class Settings(TypedDict):
    passes: int
    calls: int
    spend: float
    gate_failures: int
    streak: int
    check_timeout: int
    approve_spec: bool
    criteria_trusted: bool
    """Whether the criteria's commands, which a model wrote, may run without a sandbox."""
    elevated: Elevation
    """`ask` offers it when a trigger matches."""
    confined: bool
    internet: bool
    """Whether confined checks may reach it."""
    kept_confined: bool
    """The human knows that the checks would do better with more, and said no."""
    probe_seconds: int
    """The probes may take this long, or two runs of the suite if that is more. With 0 there are none."""


class SettingsChange(TypedDict, total=False):
    """The settings that a starter or an answer can choose."""

    passes: int
    calls: int
    spend: float
    streak: int
    check_timeout: int
    approve_spec: bool
    criteria_trusted: bool
    elevated: Elevation
    confined: bool
    internet: bool


class Target(TypedDict):
    """What is under review."""

    kind: ReviewKind | Literal["refactor"]
    paths: list[str]
    base: str | None
    branch: str | None
    commits: str | None
    in_work_tree: bool
    """Whether a fix will show in the work tree, so that later rounds look there."""
    follows: str | None
    """The run whose unapproved checkpoints this one builds on."""
    writers: list[str]
    """The agents that wrote those."""
    given: str | None
    """The tree that a write run began with, if the user had already changed it from the base."""
    remarks: list[str]
    """What the user should know of how their own files were taken."""


def whole_change() -> Target:
    return Target(
        kind="change",
        paths=[],
        base=None,
        branch=None,
        commits=None,
        in_work_tree=True,
        follows=None,
        writers=[],
        given=None,
        remarks=[],
    )


class Rework(TypedDict):
    by: str
    asks: str


class Spec(SpecReply):
    plan: NotRequired[str]
    answers: NotRequired[list[str]]
    rework: NotRequired[list[Rework]]


class Draft(TypedDict):
    plan: str
    round: int


@final
class Planning(TypedDict):
    """A plan review's inputs, and its drafts."""

    hash: str
    """Of the requirement."""
    context: dict[str, str]
    first_draft: str | None
    """The hash of a draft that was handed in."""
    path: str
    replaces: list[str]
    """The hashes of what earlier reviews published at `path`."""
    source: str | None
    rounds: list[Draft]


@final
class FollowedPlan(TypedDict):
    run: str
    name: str
    path: str
    hash: str
    text: str


class Published(TypedDict):
    path: str
    hash: str


class Written(TypedDict):
    """The tree that the writer last left. It shows others' edits, and saves the gate a snapshot."""

    tree: str
    secrets: list[str]
    visit: int | None
    """None if the call gave no usable reply."""
    locked: NotRequired[list[str]]
    """The lock files that the engine has updated since. `tree` holds them too."""


class Locked(TypedDict):
    """A tree, once the engine has updated these lock files in it."""

    tree: str
    paths: list[str]


class Problem(TypedDict):
    """Something that the engine itself has found. It stands while something with its `key` is found."""

    key: str
    title: str
    path: str | None
    line: int | None
    problem: str
    evidence: str


class Redefinition(TypedDict):
    """A change to what the checks run."""

    path: str
    why: str
    key: str


class Inspection(TypedDict):
    tree: str
    secrets: list[str]
    problems: list[Problem]
    redefined: list[Redefinition]
    triggers: list[str]
    """Reasons to offer elevated assurance."""
    packages: NotRequired[list[str]]
    """What the manifests ask for, and did not on the base."""
    locked: NotRequired[list[str]]
    """The lock files that the engine has updated in this run."""
    idle: NotRequired[list[str]]
    """The checks of parts that the change has no bearing on."""
    remarks: NotRequired[list[str]]
    """What has become of the user's untracked files."""


def only_triggers(tree: str, triggers: list[str]) -> Inspection:
    return Inspection(tree=tree, secrets=[], problems=[], redefined=[], triggers=triggers)


class Kept(TypedDict):
    """A state of the user's files that can be got back."""

    what: Literal["edits", "untracked"]
    """Edits made outside a writer's call, or ignored and untracked files as they were before they changed."""
    where: str
    """A ref for the first, and a folder for the second."""
    paths: list[str]


class Checkpoint(TypedDict):
    commit: str
    tree: str
    round: int


class Claim(TypedDict):
    """A live critic's hold on the current round."""

    session: str
    job: str | None


class ChecksEvidence(TypedDict):
    what: Literal["gate", "tests"]
    tree: str
    visit: int
    results: list[CheckResult]
    experiments: Experiments | None
    """None for the gate, and for tests that a release with no experiments ran."""


class Probing(TypedDict):
    visit: int
    """That of the tests' evidence which the probes followed."""
    found: Probed | None
    """None if they could not run."""


class ReviewEvidence(TypedDict):
    what: Literal["review", "challenge"]
    tree: str
    visit: int
    summary: str
    rejected: bool
    lenses: bool
    delivered: list[str]
    read: list[str]
    left_out: dict[str, str]
    """Each path that the critic was not shown, and why."""


class Evidence(TypedDict):
    """The latest of each kind. It counts only while it names the run's tree."""

    gate: ChecksEvidence | None
    tests: ChecksEvidence | None
    review: ReviewEvidence | None
    challenge: ReviewEvidence | None
