"""The tests in one file, with their assertions and skips."""

import re
from bisect import bisect_right, insort
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from graphcycle.rules.path_kinds import is_test
from graphcycle.workspace.integrity.assertions import Assertion, Strength, assertion
from graphcycle.workspace.integrity.source import NEVER, Language, Source

RETURN = re.compile(
    r"\breturn\b *(?P<value>None|nil|null|undefined|[tT]rue|Ok\(\(\)\)|done\(\))? *(?:[;}\n]|if |unless )"
    r"|\bcontinue(?=;?\n)"
)
LOOP = re.compile(r"(?m)^[ \t]*(for|foreach|while|loop)\b")
DECLARATION = re.compile(r"\b(def|defp|fn|func|function|void|import|use) +\Z")
LABEL = re.compile(r'[ (\n]*("_*"|\w[^,\n]{0,100}?(?=,| do\b|\n))')
LABEL_AFTER_TABLE = re.compile(r'[)"]\(\s*("_*")')
TABLE = re.compile(
    r"(?i)parametri[sz]e|parameterized|data_?provider|\.each\b|\.forEach|InlineData|MemberData|TestCase\(|DataRow"
    r"|#\[case|\bfor(each)?\b[^\n]*(\b(in|of|range|as)\b|<-| : )"
)
CALL = re.compile(r"(?m)^[ \t]*(?:await )?(?:self\.|\$?this(?:\.|->))?(\w+)\(")
IF = re.compile(r"\s*(?:\} else )?(if )")
NOTHING = {"pass", "return", "None", "nil", "ok", "Ok", "end", "do", "done", "function", "async", ">"}
MOST_SHARED_WORDS = 2000
LONGEST_STATEMENT = 20_000


class Mark(NamedTuple):
    text: str
    line: int


class Unit(NamedTuple):
    """A test, or a function that lies with the tests."""

    path: str
    name: str
    group: str
    line: int
    is_test: bool
    collected: bool
    body: tuple[str, ...]
    assertions: list[Assertion]
    skips: list[Mark]
    cases: frozenset[str]
    """For a test that runs over a table, every word that the table may hold."""
    rows: dict[tuple[str, ...], str]
    """The text of each row of that table, by its words."""

    @property
    def title(self) -> str:
        return f"{self.group} > {self.name}" if self.group else self.name

    @property
    def is_empty(self) -> bool:
        return all(word in NOTHING or word.startswith('"') for word in self.body)


class Inventory(NamedTuple):
    units: list[Unit]
    silencers: list[Mark]
    includes: set[str]


class Block(NamedTuple):
    start: int
    head: int
    body: int
    end: int
    kind: str
    name: str


def inventory(path: str, text: str, language: Language) -> Inventory:
    source = Source(text, language)
    first = 0 if is_test(path) else next((found.start() for found in source.find("inline")), len(source.code))
    whole = Block(0, 0, 0, len(source.code) + 1, "group", "")
    blocks = [whole, *sorted(block for block in _blocks(source) if block.end > first)]
    nesting = Nesting(blocks)
    assertions: dict[Block, list[Assertion]] = {block: [] for block in blocks}
    skips: dict[Block, list[Mark]] = {block: [] for block in blocks}
    for each in _assertions(source, source.find("assertion")):
        assertions[nesting.owner(each.offset)].append(each)
    checkers = {block.name for block in blocks if block.kind == "helper" and assertions[block]}
    calls = (found for found in CALL.finditer(source.code) if found[1] in checkers)
    for each in _assertions(source, (found for found in calls if not source.fits("assertion", found[0]))):
        insort(assertions[nesting.owner(each.offset)], each, key=lambda held: held.offset)
    for found in (*source.find("skip"), *re.finditer(language.get("skip_comment", NEVER), source.text, re.M)):
        owner = nesting.owner(found.end() - 1)
        skips[nesting.parent[owner] if owner.kind == "setup" else owner].append(_mark(source, found))
    for found in RETURN.finditer(source.code):
        owner = nesting.owner(found.start())
        if owner.kind == "test" and _is_early(source, found, owner, assertions[owner]):
            skips[owner].append(Mark("an early exit", source.line(found.start())))

    collected = bool(re.search(language.get("collected", ""), path))
    shared = cache(lambda: _words_outside_tests(source, blocks))
    units: dict[object, Unit] = {}
    for block in blocks:
        above = nesting.above(block)
        if block.kind == "group" or nesting.owner(block.head) != block:
            continue
        inherited = [mark for group in above for mark in skips[group]]
        cases = _cases(source, block, shared)
        checks_start = assertions[block][0].offset if assertions[block] else block.end
        unit = Unit(
            path=path,
            name=block.name,
            group=" > ".join(group.name for group in reversed(above) if group.name),
            line=source.line(block.head),
            is_test=block.kind == "test",
            collected=collected and all(_runs(source, group) for group in above[:-1]),
            body=source.words(block.body, block.end),
            assertions=assertions[block],
            cases=cases,
            rows=(source.rows(block.start, block.body) or source.rows(block.body, checks_start))
            if cases
            else {},
            skips=skips[block] + (inherited if block.kind == "test" else []),
        )
        units[unit.title if language.get("last_definition_wins") else block] = unit
    silencers = [_mark(source, found) for found in source.find("silencer")]
    return Inventory(list(units.values()), silencers, {found[1] for found in source.find("includes")})


class Nesting:
    def __init__(self, blocks: list[Block]) -> None:
        self._blocks = blocks
        self._starts = [block.start for block in blocks]
        self.parent: dict[Block, Block] = {}
        inside = [blocks[0]]
        for block in blocks[1:]:
            while len(inside) > 1 and inside[-1].end <= block.head:
                inside.pop()
            self.parent[block] = inside[-1]
            inside.append(block)

    def above(self, block: Block) -> list[Block]:
        """Innermost first."""
        found = []
        while block in self.parent:
            found.append(block := self.parent[block])
        return found

    def owner(self, offset: int) -> Block:
        """The outermost test at `offset`, or else the outermost function, or else the innermost group."""
        last = self._blocks[bisect_right(self._starts, offset) - 1]
        around = [block for block in (last, *self.above(last)) if offset < block.end]
        for kinds in (("test",), ("helper", "setup")):
            if found := [block for block in around if block.kind in kinds]:
                return found[-1]
        return around[0]


def _blocks(source: Source) -> Iterator[Block]:
    indented = source.language["blocks"] == "indent"
    for key in ("function", "container", "test", "group"):
        for found in source.find(key):
            head = found.end() - len(found[0].lstrip())
            start = source.decorated_start(head) if "decoration" in source.language else head
            name = source.text[slice(*found.span(found.lastgroup))].strip() if found.lastgroup else ""
            if indented:
                body, end = _indented_body(source, head), source.indented_end(head)
            elif key in ("function", "container"):
                body, end = source.braces(found.end() - (found[0][-1] == "("))
            else:
                body, end = found.end(), source.statement_end(head)
            if not name:
                name, body = _label(source, found.end() - 1, body, end)
                if not name and not indented:
                    continue
            kind: str = key if key == "test" else "group"
            if key == "function":
                kind = _kind_of_function(source, name, source.text[start : found.end()], start, found.end())
            yield Block(start, head, body, end, kind, name)


def _indented_body(source: Source, head: int) -> int:
    end = source.statement_end(head)
    one_line = re.compile(r"\)[^:()\n]*: *(?=\w)|\{ |, do: ").search(source.code, head, end)
    return one_line.end() if one_line and not source.code[head:end].rstrip().endswith((":", "do")) else end


def _label(source: Source, after: int, body: int, end: int) -> tuple[str, int]:
    """The first string names a test declared by a call. A table of cases may come before it."""
    has_table = source.code.endswith(("each", "If", "for"), 0, after)
    found = has_table and LABEL_AFTER_TABLE.search(source.code, after, end)
    found = found or LABEL.match(source.code, after + 1, end + 1)
    if not found:
        return "", body
    return source.text[slice(*found.span(1))].strip("\"'`"), max(body, found.end())


def _kind_of_function(source: Source, name: str, heading: str, start: int, end: int) -> str:
    marks = (
        heading if "@test" in heading else source.code[start:end]
    )  # PHPUnit reads this one from a comment.
    if source.fits("test_mark", marks) or (source.fits("test_name", name) and "fixture" not in marks):
        return "test"
    return "setup" if source.fits("setup", name) or source.fits("setup", marks) else "helper"


def _assertions(source: Source, matches: Iterator[re.Match[str]]) -> Iterator[Assertion]:
    starts = [source.statement_start(found.end() - len(found[0].lstrip())) for found in matches]
    for start, following in pairwise([*starts, len(source.code)]):
        if DECLARATION.search(source.code, max(0, start - 12), start):
            continue
        end = min(source.statement_end(start, start + LONGEST_STATEMENT), following)
        if source.language.get("assertion_follows_if") and (line := source.line_start(start)):
            above = source.statement_start(source.line_start(line - 1))
            if condition := IF.match(source.code, above, line):
                if source.fits("assertion", source.code[above:line]):
                    continue
                start, end = condition.start(1), line
        found = assertion(source.words(start, end), " ".join(source.text[start:end].split())[:200], start)
        if found.strength > Strength.NOTHING:
            yield found


def _is_early(source: Source, found: re.Match[str], test: Block, assertions: list[Assertion]) -> bool:
    at = found.start()
    if not assertions or assertions[-1].offset < at:
        return False
    if found[0] == "continue":
        ends = (source.indented_end(loop.start(1)) for loop in LOOP.finditer(source.code, test.body, at))
        end = min((end for end in ends if end > at), default=test.end)
        if not any(at < each.offset < end for each in assertions):
            return False
    line_above = source.line_start(max(0, source.line_start(at) - 1))
    if source.fits("assertion", source.code[line_above:at]) and source.indent(at) > source.indent(
        assertions[-1].offset
    ):
        return False  # It follows a reported failure.
    first = re.compile(r"\n[ \t]*\S").search(source.code, test.body)
    # Deeper down, a returned value is most often a stub's.
    return not found["value"] or not first or source.indent(at) <= source.indent(first.end())


def _cases(source: Source, block: Block, shared: Callable[[], frozenset[str]]) -> frozenset[str]:
    heading = source.text[block.start : block.head]
    if block.kind != "test" or not TABLE.search(heading + source.code[block.head : block.end]):
        return frozenset()
    words = frozenset(source.words(block.start, block.end))
    return words if len(shared()) > MOST_SHARED_WORDS else words | shared()


def _words_outside_tests(source: Source, blocks: list[Block]) -> frozenset[str]:
    words: set[str] = set()
    offset = 0
    for block in blocks:
        if block.kind == "test":
            words.update(source.words(offset, block.start))
            offset = max(offset, block.end)
    return frozenset(words.union(source.words(offset, len(source.code))))


def _runs(source: Source, group: Block) -> bool:
    """A class that the runner passes over can still be inherited by one that it collects."""
    if "container_runs" not in source.language:
        return True
    return (
        source.fits("container_runs", source.code[group.head : group.body]) or f"({group.name}" in source.code
    )


def _mark(source: Source, found: re.Match[str]) -> Mark:
    return Mark(" ".join(found[0].split()).strip(",( "), source.line(found.end() - 1))
