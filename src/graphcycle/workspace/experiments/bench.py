"""Where experiments run: one trial tree that is switched from tree to tree, or the user's own work tree."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypedDict

from graphcycle.errors import Refused
from graphcycle.rules.checks import CheckResult, folder_of
from graphcycle.workspace.checks import run_check, run_tests
from graphcycle.workspace.checks.results.model import Selection, TestCase, TestRun, TestStatus
from graphcycle.workspace.experiments import records
from graphcycle.workspace.git import Repo
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.sandbox.policy import WARMS, Reach
from graphcycle.workspace.trial import Trial, checkout
from graphcycle.workspace.versions.snapshot import snapshot

MOST_SAID = 5
PACKAGE_FOLDERS = {"PYTHONPATH": "*/lib/python*/site-packages", "NODE_PATH": "node_modules"}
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
    has_new_packages: bool = False

    @property
    def records(self) -> Path:
        return self.store / "test-runs"

    def last_pass(self, command: str) -> list[str]:
        """The key that is marked while a part's command passed the last time that a trial tree ran it."""
        return ["passed", command, str(self.confined), self.reach]


class Access(TypedDict):
    confined: bool
    hidden: Sequence[Path]
    readable: Sequence[Path]
    variables: Mapping[str, str]
    reach: Reach


class Bench:
    """Runs commands on trees. With no trial it works in place, and has only the tree that is there."""

    def __init__(self, lab: Lab, trial: Trial | None, lender: "Bench | None" = None) -> None:
        self.lab = lab
        self.trial = trial
        self._lender = lender
        """In place, the trial tree whose packages stand in for those that the user has yet to install."""
        self.root = trial.root if trial else lab.repo.root
        self._has_run = False
        """Whether a command has run since the last switch. With many packages, a switch takes a while."""
        lab.records.mkdir(mode=0o700, parents=True, exist_ok=True)

    def that_counts(self) -> "Bench":
        """Where the new tree's own checks run: in this trial tree, unless they must run in place."""
        if not self.lab.in_place:
            return self
        return Bench(self.lab, None, self if self.lab.has_new_packages else None)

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
            return self.install_failure
        if not self.has(tree):
            raise Refused(f"The checks must run in {self.root}, whose files have just changed. Try again.")
        if self._lender and self._lender.trial:
            self._lender.prepare(tree)
            return self._lender.trial.install_failure
        return None

    @property
    def install_failure(self) -> CheckResult | None:
        """Where the checks pass only in place, a copy of the user's packages serves the experiments."""
        return self.trial.install_failure if self.trial and not self.lab.in_place else None

    def altered(self, tree: str) -> list[str]:
        if self.trial:
            return self.trial.altered()
        return changed_paths(self.lab.repo, tree, snapshot(self.lab.repo).tree)

    def check(self, command: str) -> CheckResult:
        """On the tree that was last prepared."""
        self._has_run = True
        result = run_check(command, self.root, timeout=self.lab.timeout, **self._access())
        self._note_outcome(result)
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
        self._note_outcome(run.result)
        if passed(run) or (run.explained and with_status(run, "passed")):
            records.save(self.lab.records, self._key(tree, run.result["command"]), run)

    def _note_outcome(self, result: CheckResult) -> None:
        if self.trial and folder_of(result["command"]):
            records.mark(
                self.lab.records, self.lab.last_pass(result["command"]), result["outcome"] == "passed"
            )

    def _key(self, tree: str, command: str) -> list[str]:
        place = ("copy" if self.lab.in_place else "trial") if self.trial else str(self.root)
        return [tree, self.lab.environment, command, place, str(self.lab.confined), self.lab.reach]

    def _access(self) -> Access:
        trial, lent = self.trial, self._lender.trial if self._lender else None
        return Access(
            confined=self.lab.confined,
            hidden=[*self.lab.hidden, self.lab.records, *(trial.hidden if trial else ())],
            readable=trial.readable if trial else lent.readable if lent else (),
            variables=trial.variables if trial else _search_paths(lent.root) if lent else {},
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


def _search_paths(root: Path) -> dict[str, str]:
    """The variables with which a program that runs elsewhere finds the packages installed in `root`."""
    found = {name: list(map(str, root.glob(pattern))) for name, pattern in PACKAGE_FOLDERS.items()}
    return {
        name: os.pathsep.join(filter(None, [os.environ.get(name), *folders]))
        for name, folders in found.items()
        if folders
    }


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
