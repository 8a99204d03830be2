"""What is asked of a test run, and what it found."""

from collections.abc import Collection
from typing import Literal, NamedTuple

from graphcycle.rules.checks import CheckResult

TestStatus = Literal["passed", "failed", "skipped"]


class TestCase(NamedTuple):
    status: TestStatus
    """An expected failure counts as skipped."""
    file: str | None
    """Relative to the root."""
    name: str
    """Without its file, groups or parameters."""
    message: str = ""
    """The start of a failure's text."""


class Selection(NamedTuple):
    """Every test in `files`, and also the tests with these `ids`. An id needs no entry in `files`.

    Some runners cannot narrow that far and run more, so judge by the ids that were asked for.
    """

    files: Collection[str] = ()
    ids: Collection[str] = ()


class TestRun(NamedTuple):
    result: CheckResult
    tests: dict[str, TestCase] | None
    """By id, which is `file::title`. None if no known runner started."""
    broken_files: list[str]
    """Files or packages that failed to import or compile, and so have no test ids."""
    finished: bool
    """False if a runner started and never reached its end, or the command ran out of time."""
    selected: bool
    """Whether there was a selection, and every runner narrowed its run by it."""
    explained: bool
    """Whether the command failed, and only through the failed tests and broken files named here."""
