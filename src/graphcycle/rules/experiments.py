"""What the experiments found. These are kept in the journal, so they hold counts and bounded lists."""

from typing import Literal, NotRequired, TypedDict

from graphcycle.rules.checks import CheckResult

MOST_NAMED = 200
"""How many tests or lines a list here names. Its count says how many there are."""

CriterionShown = Literal["proven", "held", "ran no test"]
HowLost = Literal[
    "fails",
    "is skipped",
    "no longer runs",
    "is deleted",
    "is weakened",
    "is silenced",
    "fails as the user wrote it",
]


class Baseline(TypedDict):
    """The project's tests on the base."""

    results: list[CheckResult]
    in_place: str | None
    """Why checks must run in the user's own work tree: the base passes there, and not in a trial tree."""


class Need(TypedDict):
    """A check that fails on the base in the sandbox, and does better once it is given more."""

    what: Literal["the internet", "Docker"]
    result: CheckResult
    tests: list[str]
    """Those that pass only with it, or the whole command."""


class Loss(TypedDict):
    """A test of the base's, or of the user's, that the change has broken or kept from telling."""

    test: str
    """Its id, or the whole command where the runner gives no per-test results."""
    how: HowLost
    output: str


class Experiments(TypedDict):
    results: list[CheckResult]
    """Each test command and each criterion's check, on the new tree."""
    per_test: bool
    """False if any of the project's test commands was judged by its exit status alone."""
    code_changed: list[str]
    """The changed files that are neither tests nor documentation."""
    showing: list[str]
    """The new or changed tests, or whole commands, that fail without the change and pass with it."""
    showing_count: int
    still_passing: int
    """How many of the base's tests pass against the new code."""
    losses: list[Loss]
    loss_count: int
    failing_on_base: list[str]
    """The test commands that fail on the base too, in a way that no result for a single test explains."""
    criteria: dict[str, CriterionShown]
    """By command, for each criterion's check that passes on the new tree."""
    changed: list[str]
    """Tracked files that the tests themselves altered while they ran."""
    ignored: NotRequired[list[str]]
    """Where checks run in the work tree: what a writer has left there under names that git ignores."""


class Line(TypedDict):
    path: str
    line: int


class Probed(TypedDict):
    unpinned: list[Line]
    """Changed lines that could be broken with no test failing."""
    tried: int
    untried: int
    """Probes for which the budget had no room."""
    unparsed: list[str]
    """Changed code in a language with no grammar here. Only whole hunks of it were reverted."""


class Reproduction(TypedDict):
    """What came of a finding's `repro` on one tree."""

    tree: str
    outcome: Literal["fails", "passes", "cannot run"]
    output: str
