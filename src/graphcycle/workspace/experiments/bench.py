"""Where experiments run: one trial tree that is switched from tree to tree, or the user's own work tree."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypedDict

from graphcycle.errors import Refused
from graphcycle.rules.checks import CheckResult
from graphcycle.workspace.checks import run_check, run_tests
from graphcycle.workspace.checks.results.model import Selection, TestCase, TestRun, TestStatus
from graphcycle.workspace.experiments import records
from graphcycle.workspace.git import Repo
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.git.snapshot import snapshot
from graphcycle.workspace.sandbox.policy import WARMS, Reach
from graphcycle.workspace.trial import Trial, checkout

MOST_SAID = 5
NEARLY_FULL = 1024 * 1024
"""With fewer bytes free than this, a failure says nothing about the code."""


class Lab(NamedTuple):
    repo: Repo
    store: Path
    """Holds the environment, the trial trees and the records of test runs."""
    environment: str
    timeout: int
    confined: bool
    hidden: Sequence[Path]
    in_place: bool = False
    """The new tree's checks run in the user's work tree."""
    reach: Reach = "loopback"

    @property
    def records(self) -> Path:
        return self.store / "test-runs"


class Access(TypedDict):
    confined: bool
    hidden: Sequence[Path]
    readable: Sequence[Path]
    variables: Mapping[str, str]
    reach: Reach


class Bench:
    """Runs commands on trees. With no trial it works in place, and has only the tree that is there."""

    def __init__(self, lab: Lab, trial: Trial | None) -> None:
        self.lab = lab
        self.trial = trial
        self.root = trial.root if trial else lab.repo.root
        self._has_run = False
        """Whether a command has run since the last switch. With many packages, a switch takes a while."""
        lab.records.mkdir(mode=0o700, parents=True, exist_ok=True)

    def has(self, tree: str) -> bool:
        return self.trial is not None or snapshot(self.lab.repo).tree == tree

    def prepare(self, tree: str) -> CheckResult | None:
        """Undoes what earlier commands did to the files. Gives the install that failed, if one did."""
        if self.trial:
            if self.lab.reach in WARMS:
                self.trial.start_afresh(tree)
            elif self._has_run or self.trial.tree != tree:
                self.trial.switch(tree)
                self._has_run = False
            return self.trial.install_failure
        if not self.has(tree):
            raise Refused(f"The checks must run in {self.root}, whose files have just changed. Try again.")
        return None

    def altered(self, tree: str) -> list[str]:
        if self.trial:
            return self.trial.altered()
        return changed_paths(self.lab.repo, tree, snapshot(self.lab.repo).tree)

    def check(self, command: str) -> CheckResult:
        """On the tree that was last prepared."""
        self._has_run = True
        result = run_check(command, self.root, timeout=self.lab.timeout, **self._access())
        return self._explained(result)

    def test(
        self, tree: str, command: str, only: Selection | None = None, *, hurry: float | None = None
    ) -> TestRun:
        """In a `hurry`, it stops at the first failure or after that many seconds."""
        if self.trial and (install := self.prepare(tree)):
            self._require_room(install)
            output = f"`{install['command']}` failed:\n{install['output']}"
            result: CheckResult = {**install, "command": command, "output": output}
            return TestRun(result, None, [], finished=False, selected=False, explained=False)
        return self.test_as_it_stands(command, only, hurry=hurry)

    def test_as_it_stands(
        self, command: str, only: Selection | None = None, *, hurry: float | None = None
    ) -> TestRun:
        self._has_run = True
        run = run_tests(
            command,
            self.root,
            timeout=min(hurry or self.lab.timeout, self.lab.timeout),
            only=only,
            stop_at_first_failure=hurry is not None,
            **self._access(),
        )
        return run._replace(result=self._explained(run.result))

    def recall(self, tree: str, command: str) -> TestRun | None:
        return records.load(self.lab.records, self._key(tree, command))

    def remember(self, tree: str, run: TestRun) -> None:
        """A run in which nothing passed may be the machine's fault, and is tried again next time."""
        if passed(run) or (run.explained and with_status(run, "passed")):
            records.save(self.lab.records, self._key(tree, run.result["command"]), run)

    def _key(self, tree: str, command: str) -> list[str]:
        place = "trial" if self.trial else str(self.root)
        return [tree, self.lab.environment, command, place, str(self.lab.confined), self.lab.reach]

    def _access(self) -> Access:
        trial = self.trial
        return Access(
            confined=self.lab.confined,
            hidden=[*self.lab.hidden, self.lab.records, *(trial.hidden if trial else ())],
            readable=trial.readable if trial else (),
            variables=trial.variables if trial else {},
            reach=self.lab.reach,
        )

    def _explained(self, result: CheckResult) -> CheckResult:
        """With what a failure may owe to the trial tree."""
        self._require_room(result)
        if not self.trial or result["outcome"] == "passed":
            return result
        why = "is left out of the trial tree: it is too large to copy, and has changed since the run began"
        return noted(result, [f"{path} {why}." for path in self.trial.withheld])

    def _require_room(self, result: CheckResult) -> None:
        for folder in (self.root, tempfile.gettempdir()):
            if result["outcome"] != "passed" and shutil.disk_usage(folder).free < NEARLY_FULL:
                raise Refused(f"The disk that holds {folder} is full. Free some room, then try again.")


@contextmanager
def trial_bench(lab: Lab) -> Iterator[Bench]:
    """It holds no tree until one is needed, since many answers are in the records."""
    with checkout(
        lab.repo.root,
        lab.store,
        lab.environment,
        None,
        confined=lab.confined,
        hidden=lab.hidden,
        objects=lab.repo.store,
    ) as trial:
        yield Bench(lab, trial)


def noted(result: CheckResult, notes: list[str]) -> CheckResult:
    said = "".join(f"\ngraphcycle: {note}" for note in notes[:MOST_SAID])
    return {**result, "output": result["output"] + said}


def passed(run: TestRun) -> bool:
    return run.result["outcome"] == "passed"


def cases(run: TestRun) -> dict[str, TestCase]:
    return run.tests or {}


def with_status(run: TestRun, status: TestStatus) -> dict[str, TestCase]:
    return {test: case for test, case in cases(run).items() if case.status == status}


def selecting(tests: Mapping[str, TestCase]) -> Selection:
    """Whole files where they are known, since a test may lean on those before it."""
    files = {case.file for case in tests.values() if case.file}
    return Selection(sorted(files), [test for test, case in tests.items() if not case.file])
