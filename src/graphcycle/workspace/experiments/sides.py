"""A change, split into its code and its test side, and the trees that mix the two."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property

from graphcycle.rules.path_kinds import is_implementation, side
from graphcycle.workspace.checks.results.model import Selection, TestCase, TestRun
from graphcycle.workspace.experiments import commands
from graphcycle.workspace.experiments.accidents import undisturbed
from graphcycle.workspace.experiments.bench import Bench, passed
from graphcycle.workspace.experiments.lenient_imports import lenient
from graphcycle.workspace.experiments.shared_files import differs_only_in_tests, is_shared, with_test_part
from graphcycle.workspace.git import Repo, read
from graphcycle.workspace.git.blends import blended
from graphcycle.workspace.git.changes import pairs

HOLDS_TESTS = re.compile(r"\bdef test|(?<![.\w])(it|test|describe|suite|specify)[.(]")


class Split:
    def __init__(
        self, repo: Repo, base_tree: str, tree: str, test_commands: Sequence[str], tests: Iterable[TestCase]
    ) -> None:
        """`tests` are those that ran on either tree. A file of them is test side, whatever its name."""
        self.repo, self.base_tree, self.tree = repo, base_tree, tree
        self.content = cache(lambda tree, path: read(repo, tree, path))
        self._lenient: dict[str, str] = {}
        changed = pairs(repo, base_tree, tree)
        self.paths = sorted({pair.versions[0].path for pair in changed})
        self.added = {pair.new.path for pair in changed if pair.new and not pair.old}
        self.deleted = {pair.old.path for pair in changed if pair.old and not pair.new}
        self.test_side = {path for path in self.paths if side(path) == "test"}
        for command in test_commands:
            self.test_side |= commands.started(command, self.paths)
        others = set(self.paths) - self.test_side
        inside = [(case.file, case) for case in tests if case.file in others]
        self.test_side |= {path for path, case in inside if self._is_test_file(case)}
        self.doctested = {path for path, _ in inside if path.endswith(".py")} - self.test_side
        """Code from which a runner took tests."""

    def text(self, tree: str, path: str) -> str:
        return (self.content(tree, path) or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")

    @cached_property
    def code_changed(self) -> list[str]:
        code = [path for path in self.paths if side(path) == "code" and path not in self.test_side]
        return [path for path in code if not self._only_its_tests_changed(path)]

    @cached_property
    def tests_changed(self) -> list[str]:
        """With the shared files whose test part changed."""
        return [path for path in self.paths if path in self.test_side or self._its_tests_changed(path)]

    @cached_property
    def new_tests_on_old_code(self) -> str:
        return self.mixed(self.base_tree, self.tree)

    @cached_property
    def old_tests_on_new_code(self) -> str:
        return self.mixed(self.tree, self.base_tree)

    def mixed(self, code_tree: str, tests_tree: str, also: Collection[str] = ()) -> str:
        """Documents go with the code, and `also` with the tests."""
        whole = {*self.test_side, *also}
        if all(path in whole or self._only_its_tests_changed(path) for path in self.paths):
            return tests_tree

        def blend(path: str, code: bytes | None, tests: bytes | None) -> bytes | None:
            if path in whole:
                return tests
            return with_test_part(path, code, tests) if code and tests else code

        def loosen(path: str, tests: bytes | None, fitting: bytes | None) -> bytes | None:
            return tests and lenient(tests, fitting or b"")

        tree = blended(self.repo, code_tree, tests_tree, {*whole, *self.tests_changed}.__contains__, blend)
        python = {path for path in whole if path.endswith(".py")}
        if python:
            self._lenient[tree] = blended(self.repo, tree, code_tree, python.__contains__, loosen)
        return tree

    def test(self, bench: Bench, tree: str, command: str, only: Selection | None = None) -> TestRun:
        """Runs a mixed tree with lenient imports, unless those may be what a linter in the command minds."""
        loose = self._lenient.get(tree, tree)
        run = undisturbed(lambda: bench.test(loose, command, only))
        if loose == tree or passed(run) or run.explained or run.result["outcome"] == "timeout":
            return run
        return undisturbed(lambda: bench.test(tree, command, only))

    def _versions(self, path: str) -> tuple[bytes, bytes]:
        return self.content(self.base_tree, path) or b"", self.content(self.tree, path) or b""

    def _its_tests_changed(self, path: str) -> bool:
        if not (is_shared(path) or path in self.doctested):
            return False
        old, new = self._versions(path)
        return bool(old and new) and with_test_part(path, old, new) != old

    def _only_its_tests_changed(self, path: str) -> bool:
        return self._its_tests_changed(path) and differs_only_in_tests(path, *self._versions(path))

    def _is_test_file(self, case: TestCase) -> bool:
        """Not a file of code that holds doctests or inline tests, or that a linting plugin reports on."""
        path = case.file or ""
        if side(path) == "docs" and not is_implementation(path):
            return ">>>" in self.text(self.base_tree, path) + self.text(self.tree, path)
        text = self.text(self.base_tree, path) + self.text(self.tree, path)
        if path not in self.added and not HOLDS_TESTS.search(self.text(self.base_tree, path)):
            return False  # Code does not become a test by gaining one.
        if path.endswith(".py"):
            return bool(re.search(rf"\bdef (?=test){re.escape(case.name)}\(", text))
        return bool(re.search(r"\.[cm]?[jt]sx?$", path)) and "import.meta.vitest" not in text
