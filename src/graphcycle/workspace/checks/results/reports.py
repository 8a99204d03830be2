"""Reading the reports that runners wrote, one JSON object a line, into one set of results."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec import DecodeError, Struct, json

from graphcycle.workspace.checks.output import CONTROL
from graphcycle.workspace.checks.results.model import TestCase, TestStatus

MESSAGE = 300
MOST_MESSAGES = 1000
"""Later failures keep no text, which bounds memory when everything fails."""
LONGEST_LINE = 1024 * 1024
CLOCK_TICK = 10_000_000
"""The times of files lag the clock by up to this many nanoseconds."""
SEVERITY: dict[TestStatus, int] = {"skipped": 0, "passed": 1, "failed": 2}


class Test(Struct, tag_field="event", tag="test"):
    file: str | None
    title: str
    name: str
    status: TestStatus
    message: str = ""


class Broken(Struct, tag_field="event", tag="broken"):
    file: str


class End(Struct, tag_field="event", tag="end"):
    selected: bool
    status: int | None
    """The runner's own exit status, if its hook knows it."""
    withheld: bool
    """The runner exits 0 in its place, because the failures in this report are all that is wrong."""


LINE = json.Decoder(Test | Broken | End)


class RunnerStart(NamedTuple):
    """One start of one runner."""

    end: End | None
    has_failures: bool


class Results:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.tests: dict[str, TestCase] = {}
        self.broken_files: set[str] = set()
        self.invocations: list[RunnerStart] = []
        self.may_have_stopped = False
        """Nothing shows that the runner went on past its failure."""
        self._messages = 0
        self._lifetimes: list[range] = []

    def read_folder(self, folder: Path) -> None:
        """A report's name starts with the time at which its runner started."""
        for report in sorted(folder.glob("*")):
            self.read(_lines_of(report))
            started = report.name.partition("-")[0]
            if started.isdecimal():
                self._lifetimes.append(range(int(started) - CLOCK_TICK, report.lstat().st_mtime_ns + 1))

    def had_runner_at(self, nanoseconds: int) -> bool:
        return any(nanoseconds in lifetime for lifetime in self._lifetimes)

    def read(self, lines: Iterable[Test | Broken | End]) -> None:
        """Add one invocation's report."""
        end, has_failures = None, False
        titles: Counter[str] = Counter()
        for line in lines:
            match line:
                case Test():
                    self._add(line, titles)
                    has_failures = has_failures or line.status == "failed"
                case Broken():
                    self.broken_files.add(self._relative(line.file))
                    has_failures = True
                case End():
                    end = line
        self.invocations.append(RunnerStart(end, has_failures))

    def _add(self, test: Test, titles: Counter[str]) -> None:
        file = self._relative(test.file) if test.file else None
        title = self._portable(test.title)
        test_id = f"{file}::{title}" if file else title
        titles[test_id] += 1
        if titles[test_id] > 1:
            test_id = f"{test_id} #{titles[test_id]}"
        earlier = self.tests.get(test_id)  # As when tox runs it on two Pythons.
        if earlier and SEVERITY[earlier.status] >= SEVERITY[test.status]:
            return
        message = ""
        if test.status == "failed" and self._messages < MOST_MESSAGES:
            self._messages += 1
            message = self._portable(CONTROL.sub("", test.message)).strip()
        self.tests[test_id] = TestCase(test.status, file, sys.intern(self._portable(test.name)), message)

    def _relative(self, file: str) -> str:
        inside = f"{self.root}/"
        return sys.intern(file.removeprefix(inside) if file.startswith(inside) else self._outside(file))

    def _outside(self, file: str) -> str:
        real = Path(os.path.realpath(self.root / file))
        return str(real.relative_to(self.root)) if real.is_relative_to(self.root) else file

    def _portable(self, text: str) -> str:
        """The same in any copy of the project, even if a test's parameter is a path."""
        return text.replace(str(self.root), ".")


def _lines_of(report: Path) -> Iterator[Test | Broken | End]:
    """Stops at a line that is cut short or garbled, so that the report has no end."""
    if report.is_symlink() or not report.is_file():
        return
    try:
        with report.open("rb") as file:
            while line := file.readline(LONGEST_LINE):
                yield LINE.decode(line)
    except (OSError, DecodeError, UnicodeError, RecursionError):
        return
