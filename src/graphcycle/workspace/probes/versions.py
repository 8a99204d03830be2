"""The two versions of a changed file: where they differ, and which of their bytes a test could notice."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from graphcycle.workspace.git import patches
from graphcycle.workspace.syntax import trees
from graphcycle.workspace.syntax.inline_tests import inline_tests
from graphcycle.workspace.syntax.languages import Language
from graphcycle.workspace.syntax.trees import Parts, Span

KEEP_SPACES = bytes.maketrans(b" \t", b"\x01\x02")
BLANK_OUT = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
SPACES = re.compile(rb"[ \t]*")
HUNK_HEADER = re.compile(r"@@ -(\d+)\S* \+(\d+)")
COMMENT_LINE = re.compile(rb"(?m)^[ \t]*(#|//|--)([ \t\r].*)?$")


class ChangedFile(NamedTuple):
    path: str
    old: bytes | None
    """None for a new file."""
    new: bytes


class Hunk(NamedTuple):
    """The lines that were removed, and those added in their place. Lines count from 0."""

    old: range
    new: range


class Version:
    def __init__(self, path: str, content: bytes, language: Language | None) -> None:
        self.content = content
        self.language = language
        self._line_starts = [0, *(found.end() for found in re.finditer(rb"\n", content))]
        if self._line_starts[-1] < len(content):
            self._line_starts.append(len(content))
        self.line_count = len(self._line_starts) - 1
        self.parts = trees.parts(language, trees.parse(language, content)) if language else _guessed(content)
        self._live = self._masked(inline_tests(path, content))

    def _masked(self, tests: list[Span]) -> bytearray:
        """As long as the content, but blank where nothing counts, and not blank where white space does."""
        live = bytearray(self.content)
        for start, end in self.parts.literals:
            live[start:end] = self.content[start:end].translate(KEEP_SPACES)
        for start, end in (*self.parts.inert, *tests):
            live[start:end] = self.content[start:end].translate(BLANK_OUT)
        for start, _ in self.parts.indented:
            line_start = self._line_starts[self.line_at(start)]
            if live[start : start + 1].strip() and SPACES.fullmatch(self.content, line_start, start):
                live[line_start:start] = self.content[line_start:start].translate(KEEP_SPACES)
        return live

    def meaning(self, span: Span) -> bytes:
        """What is there, less whatever no test could notice."""
        return b"".join(self._live[span.start : span.end].split())

    def line_at(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset) - 1

    def lines_of(self, span: Span) -> range:
        return range(self.line_at(span.start), self.line_at(span.end - 1) + 1)

    def span_of(self, lines: range) -> Span:
        return Span(self._line_starts[lines.start], self._line_starts[lines.stop])

    def line_meaning(self, line: int) -> bytes:
        return self.meaning(self.span_of(range(line, line + 1)))


def _guessed(content: bytes) -> Parts:
    """With no grammar, any white space in a line may count, and only a whole line is a comment."""
    lines = [Span(*found.span()) for found in re.finditer(rb"(?m)^.*\S", content)]
    comments = [Span(*found.span()) for found in COMMENT_LINE.finditer(content)]
    return Parts(statements=[], conditions=[], inert=comments, literals=lines, indented=[])


def hunks(versions: Sequence[tuple[bytes, bytes]]) -> list[list[Hunk]]:
    """By git, whose diff stays fast on long and repetitive files. Line endings do not count."""
    texts = [(_for_diff(old), _for_diff(new)) for old, new in versions]
    return [list(_without_context(diff)) for diff in patches.hunks(texts)]


def _for_diff(content: bytes) -> str:
    return content.replace(b"\r\n", b"\n").decode("latin-1")


def _without_context(diff: str) -> Iterator[Hunk]:
    old = new = 0
    lines = (line for line in diff.split("\n") if not line.startswith("\\"))
    for is_changed, group in groupby(lines, key=lambda line: line.startswith(("+", "-"))):
        if is_changed:
            signs = [line[0] for line in group]
            hunk = Hunk(range(old, old + signs.count("-")), range(new, new + signs.count("+")))
            old, new = hunk.old.stop, hunk.new.stop
            yield hunk
            continue
        for line in group:
            if header := HUNK_HEADER.match(line):
                old, new = (max(int(start) - 1, 0) for start in header.groups())
            else:
                old, new = old + 1, new + 1
