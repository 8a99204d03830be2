"""Which tests are new or edited, and what their source holds: the few things that no run can tell."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache, cached_property

from graphcycle.rules.comparison import SourceWords
from graphcycle.rules.path_kinds import is_implementation, side
from graphcycle.workspace.checks.results.model import TestCase, TestRun
from graphcycle.workspace.experiments.bench import cases, passed, with_status
from graphcycle.workspace.experiments.sides import Split
from graphcycle.workspace.git import git, path_text
from graphcycle.workspace.syntax.titled_tests import named, titled_tests

WORD = re.compile(r"[^\W\d]\w*")
CALLED = re.compile(r"([A-Za-z_]\w*)\(", re.ASCII)
VALUE = re.compile(r""""((?:\\.|[^\\"\n])*)"|'((?:\\.|[^\\'\n])*)'|(?<![\w.])(\d[\w.]*)""")
COMMENT = re.compile(r"\s*(#(?!\[)|//|/\*|\*\s|$)")
DEFINES = r"(def|class|func|fn|fun|function|void|export const) +(\([^)]*\) *)?"
"""Git reads this too, so it keeps to POSIX."""
CLOSERS = (")", "]", "}")
DECORATORS = ("@", "#[")


class Sources:
    def __init__(self, split: Split) -> None:
        self.split = split
        self.lines = cache(self._lines)
        self._changed = set(split.paths)
        self._source_files = [path for path in split.paths if is_implementation(path)]
        self._titled = cache(lambda tree, path: titled_tests(path, split.text(tree, path)))
        self._found = cache(self._find)

    def of(self, tree: str, case: TestCase) -> list[str]:
        """The lines of a test that a changed file holds. Empty for any other test."""
        return self._found(tree, case.file, case.name)[1]

    def file_of(self, tree: str, case: TestCase) -> str | None:
        return self._found(tree, case.file, case.name)[0]

    def is_edited(self, case: TestCase) -> bool:
        return self.of(self.split.base_tree, case) != self.of(self.split.tree, case)

    def gained(self, path: str) -> list[str]:
        return _beyond(self.lines(self.split.tree, path), self.lines(self.split.base_tree, path))

    def lost(self, path: str) -> list[str]:
        return _beyond(self.lines(self.split.base_tree, path), self.lines(self.split.tree, path))

    def gained_by(self, case: TestCase) -> list[str]:
        return _beyond(self.of(self.split.tree, case), self.of(self.split.base_tree, case))

    def lost_by(self, case: TestCase) -> list[str]:
        return _beyond(self.of(self.split.base_tree, case), self.of(self.split.tree, case))

    def new_words(self) -> set[str]:
        """Those that the changed code has now, and did not have before."""
        code = [path for path in self.split.code_changed if is_implementation(path)]
        before = words(line for path in code for line in self.lines(self.split.base_tree, path))
        return words(line for path in code for line in self.gained(path)) - before

    def as_written(self, tests: Mapping[str, tuple[str, list[str]]]) -> dict[str, SourceWords]:
        """From the names and lines of the base's tests. Only calls of the project's own code are kept."""
        calls = {test: set(CALLED.findall("\n".join(lines))) for test, (_, lines) in tests.items()}
        own = self._defined(set().union(*calls.values()))
        return {
            test: written(name, lines)._replace(names=frozenset(calls[test] & own - {name}))
            for test, (name, lines) in tests.items()
        }

    def _defined(self, names: set[str]) -> set[str]:
        if not names:
            return set()
        query = ("grep", "-I", "-z", "-o", "-E", "-e", f"{DEFINES}[A-Za-z_0-9]+", self.split.base_tree)
        found = set()
        for row in git(self.split.repo, *query, allow=[1]).splitlines():
            fields = row.split(b"\0")
            name = re.split(r"\W", fields[-1].decode(errors="replace"))[-1]
            path = path_text(fields[0].partition(b":")[2])
            if name in names and side(path) == "code" and path not in self.split.test_side:
                found.add(name)
        return found

    def _lines(self, tree: str, path: str) -> list[str]:
        return _code(self.split.text(tree, path).split("\n"))

    def _find(self, tree: str, file: str | None, name: str) -> tuple[str | None, list[str]]:
        """Go and Cargo name a package or a crate's root, where other runners name the test's own file."""
        is_exact = file and is_implementation(file) and not file.endswith((".go", ".rs"))
        for path in self._changed & {file} if is_exact else self._source_files:
            text = self.split.text(tree, path)
            if calls := named(self._titled(tree, path), name):
                lines = text.split("\n")
                return path, _code(lines[number] for call in calls for number in call.lines)
            if name and name in text:
                lines = self.lines(tree, path)
                start = re.compile(rf"\b{DEFINES}{re.escape(name)}\s*[(<]")
                if places := [number for number, line in enumerate(lines) if start.search(line)]:
                    return path, [line for place in places for line in _block(lines, place)]
        return None, []


class Suite:
    """One test command's runs on the base and on the new tree, which the experiments start from."""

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


def _code(lines: Iterable[str]) -> list[str]:
    return [line.rstrip() for line in lines if not COMMENT.match(line)]


def words(lines: Iterable[str]) -> set[str]:
    return {word for line in lines for word in WORD.findall(line)}


def written(name: str, lines: list[str]) -> SourceWords:
    values = {"".join(groups) for line in lines for groups in VALUE.findall(line)}
    return SourceWords(name, frozenset(words(lines)), frozenset(values - {name}))


def _beyond(lines: list[str], others: list[str]) -> list[str]:
    return list((Counter(lines) - Counter(others)).elements())


def _block(lines: list[str], place: int) -> list[str]:
    """A definition, with its decorators and all that is indented below it."""

    def indent(line: str) -> int:
        return len(line) - len(line.lstrip())

    def is_inner(line: str) -> bool:
        return indent(line) > depth or (indent(line) == depth and line.lstrip().startswith(CLOSERS))

    depth = indent(lines[place])
    start, end = place, place + 1
    for above in reversed(range(place)):
        if indent(lines[above]) == depth and lines[above].lstrip().startswith(DECORATORS):
            start = above
        elif not is_inner(lines[above]):
            break
    while end < len(lines) and is_inner(lines[end]):
        end += 1
    return lines[start:end]
