"""One test command's runs on the base and on the new tree, which the experiments start from."""

from functools import cached_property

from graphcycle.workspace.checks.results.model import TestCase, TestRun
from graphcycle.workspace.experiments.bench import cases, passed, with_status
from graphcycle.workspace.experiments.sources import Sources


class Suite:
    def __init__(self, sources: Sources, before: TestRun, after: TestRun) -> None:
        self.sources, self.split = sources, sources.split
        self.before, self.after = before, after
        self.command = after.result["command"]

    @property
    def can_be_compared(self) -> bool:
        """A command that failed with no word on its tests has told all that it can."""
        return passed(self.after) or (self.after.finished and bool(with_status(self.after, "passed")))

    @cached_property
    def new(self) -> dict[str, TestCase]:
        """Like `edited`, only tests that pass on the new tree."""
        old = cases(self.before)
        return {test: case for test, case in with_status(self.after, "passed").items() if test not in old}

    @cached_property
    def edited(self) -> dict[str, TestCase]:
        passing = with_status(self.after, "passed").items()
        return {test: case for test, case in passing if test not in self.new and self.sources.is_edited(case)}
