"""A project's checks: which commands they are, and what came of running one."""

import posixpath
import re
from typing import Literal, NotRequired, TypedDict

CheckKind = Literal["gate", "test"]
CHECK_KINDS: tuple[CheckKind, ...] = ("gate", "test")
CheckOutcome = Literal["passed", "failed", "missing", "timeout", "denied"]


class Candidate(TypedDict):
    commands: list[str]
    why: str


class Waiver(TypedDict):
    by: str
    reason: str


class Checks(TypedDict):
    commands: list[str] | None
    """None until chosen; empty only with an `opt_out`, or for the tests of a refactor."""
    why: str
    candidates: list[Candidate]
    sources: str
    """A hash of the files that define the checks. A remembered choice lasts while it stays the same."""
    opt_out: Waiver | None


class Tally(TypedDict):
    passed: int
    failed: int
    skipped: int


class CheckResult(TypedDict):
    command: str
    outcome: CheckOutcome
    status: int
    output: str
    seconds: float
    flaky: bool
    """A test passed only on a retry."""
    tally: NotRequired[Tally]
    """Present where the runner gave per-test results."""
    excused: NotRequired[list[str]]
    """Present only if every failure is of a test that the base fails too, and some test passed."""
    retried: NotRequired[list[str]]
    """The tests that make it `flaky`, where they are known."""
    mendable: NotRequired[bool]
    """It is flaky or could not finish, and the change is the likely cause, so a writer hears of it first."""


_IN_FOLDER = re.compile(r"""cd (?P<folder>'[^']+'|"[^"$]+"|[\w@./-]+) *&&(?P<rest>.*)""", re.DOTALL)


def folder_of(command: str) -> str | None:
    """The folder of a command that begins `cd FOLDER &&`, and stays in it."""
    found = _IN_FOLDER.fullmatch(command.strip())
    if not found or re.search(r"\b(cd|pushd)\b|(?<!\.)\.\.(?!\.)", found["rest"]):
        return None
    folder = posixpath.normpath(found["folder"].strip("'\""))
    return None if folder.partition("/")[0] in ("", ".", "..") else folder


def retried(result: CheckResult) -> list[str]:
    return result["retried"] if "retried" in result else []


def failed_check(what: str, output: str) -> CheckResult:
    """A failure that the engine finds itself, in the form in which a writer is told of one."""
    return CheckResult(command=what, outcome="failed", status=1, output=output, seconds=0, flaky=False)
