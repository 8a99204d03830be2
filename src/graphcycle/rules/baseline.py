"""Telling a check's old failures from new ones.

An output is reduced to marks: a hash of each line, without what differs from run to run. Only lines that
are known to say nothing of a failure are left out, so any other line that the base lacks is a new failure.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from graphcycle.rules.checks import CheckResult
from graphcycle.rules.early_stops import CRASH, Source, stops_early

MOST_MARKS = 5000
LONGEST_READ = 2000
"""A longer line is compared as it is."""
COUNTED, PLACED = "counted", "placed"
"""Two marks that are no hashes: the failures that the tools counted, and those that name a file and line."""

PYTEST_BEGINS = r"=+ (?:test session starts|ERRORS|FAILURES|warnings summary|short test summary info) =+"
PYTEST_ENDS = (
    r"[= ]*(?:\d+ (?:subtests )?(?:x?failed|x?passed|skipped|deselected|warnings?|errors?|rerun),? )+"
    r"in [\d.]+s(?: \([\d:]+\))?[= ]*"
)
PYTEST_NAMES = (r"_+ (?!_ ).* _+$", r"(?:FAILED|ERROR) \S+")
PYTEST_REASONS = r"E (?! *\+ +(?:where|and) )|(?:FAILED|FAIL|ERROR:?) \S|\S+:\d+: \w+$|Fatal Python error"

BLOCKS: tuple[tuple[str, str | Callable[[re.Match[str]], str]], ...] = (
    # What passing and failing tests logged, under Jest and Vitest.
    (r"^  (?:● Console|console\.\w+)\n(?:\n|    .*\n)*|^std(?:out|err) \| .*\n(?:.+\n)*", ""),
    # Ruff and ESLint give a message and its place on separate lines, and Ruff then shows a fix.
    (r"^help: .*\n +\|\n(?:[ \d-].*\n)*", ""),
    (r"^(\S.*)\n +--> (.+:\d+:\d+)$", r"\2: \1"),
    (
        r"^(\S.{,300})\n((?: +\d+:\d+ .*\n)+)",
        lambda found: "".join(f"{found[1]}:{line.strip()}\n" for line in found[2].splitlines()),
    ),
)
SUMMARY = "|".join(
    (
        PYTEST_ENDS,
        r"Found \d+ errors?(?:\.| in .*)|Success: no issues found in .*",  # Ruff, mypy, tsc
        r"(?:\[\*\] )?(?:\d+|No) (?:\w+ )?fix(?:es|able)? (?:with|available|can be) .*",
        r"\d+ files? (?:would be re|already )formatted.*",
        r"(?:Test Suites|Test Files|Tests|Snapshots):? +\d+ .*|❯ .* \(\d+ tests?\b.*",  # noqa: RUF001
        r"\d+ (?:passing|failing|pending)(?: \(\w+\))?",  # Mocha
        r"[#ℹ] (?:tests|suites|pass|fail|cancelled|skipped|todo) \d+|error: '\d+ subtests? failed'",  # noqa: RUF001
        r"✖ \d+ problems? .*|\d+ errors? and \d+ warnings? potentially .*",  # ESLint
        r"Ran \d+ tests? in .*|FAILED \([a-z =,\d]+\)|running \d+ tests?|test result: .*",  # unittest, Cargo
    )
)
COUNT = r"(\d+) (?:failed|failing|errors?\b(?! and)|files? would)|(?:fail |cancelled |failures=|errors=)(\d+)"
PROGRESS = r"(?:\S+\.py )?([.FEsxX]+)(?: +\[ *\d+%\])?"
PASSES = (
    r"(?:ok|(?:--- )?PASS:?|=== RUN|[✓✔])(?:\s.*)?|(?:\S+(?:::| > ).* PASSED|.*\.\.\. ok)(?: +\[ *\d+%\])?"
)
ASIDES = "|".join(
    (
        r"(?:at|❯) .*(?::\d+\)?|\((?:<anonymous>|index \d+)\))(?: \{)?|node:internal/.*",  # noqa: RUF001
        r"(?:async |new )?[\w.<>$]+ \((?:.+:\d+:\d+|<anonymous>)\)",  # A stack frame in TAP
        r"(?:# Subtest:|▶|⎯+|Start at |Duration |Time: |(?:[#ℹ] )?duration_ms:?) ?.*",  # noqa: RUF001
        r"1\.\.\d+|type: '(?:test|suite)'|\S+:\d+(?::\d+)?: note: .*",
        r"[^|]+(?:\| +[\d.]+ +){4}\|[^|]*",  # A row of a coverage table
    )
)
PLACE = r"([^\s:(][^:(]*\.[A-Za-z]\w*)[:(](\d+)(?:[:,]\d+)?[:) ](.*)"
VARIES = "|".join(
    (
        r"\(?\b\d+(?:\.\d+)? ?m?s\b\)?|\[ *\d+%\]|\[gw\d+\]|\b1\d{9,14}\b(?:\.\d+)?",
        r"(?:\b\d{4}-\d\d-\d\d[T ])?\b\d\d[:_]\d\d[:_]\d\d[\d.,_]*|\d{4}-\d\d-\d\dT[\d:_.]+",
        r"\b0x(?:[\da-f]{8,}|[\da-f]*(?=\.\.\.))|(?<=\.\.\.)[\da-fx]+\b|\b[\da-f]{8}(?:-[\da-f]{4}){4}[\da-f]{8}",
        r"(?<![\w.])/(?:tmp|var/folders|private/var/folders)/[^\s'\"]+",
        r"(?<=\.\.\.)[\w-]*(?=/)|pytest-\d+|popen-gw\d+",  # The end of a temporary path that pytest has cut
        r"\(\d+\)(?= panicked at )",
        r"(?<=[A-Za-z]):\d+(?::\d+|(?=[:)]))|\bline \d+|^\d+(?=[:)]| +\+)|(?<=^not ok )\d+",
    )
)


def _tally(line: str) -> int:
    return sum(int((before or after)[:9]) for before, after in re.findall(COUNT, line))


def _without_pytest_detail(lines: list[str]) -> tuple[list[str], list[str]] | None:
    """The lines that are left, and the failed tests' names. None if a report counts more than it names.

    A finished report also quotes code, logs and coverage, none of which makes a test fail.
    """
    begins, ends, reason = map(re.compile, (PYTEST_BEGINS, PYTEST_ENDS, PYTEST_REASONS))
    kept: list[str] = []
    names: list[str] = []
    start = None
    for line in lines:
        if begins.fullmatch(line) and (start is None or "session starts" in line):
            start = len(kept)
        elif ends.fullmatch(line):
            report = [] if start is None else kept[start:]
            named = [[found[0] for each in report if (found := re.match(way, each))] for way in PYTEST_NAMES]
            if max(map(len, named)) < _tally(line):
                return None
            names += (name.strip("_") for each in named for name in each)
            kept[len(kept) - len(report) :], start = filter(reason.match, report), None
        kept.append(line)
    return kept, names


def _without_passes(lines: list[str]) -> Iterator[str]:
    """Stripped, last first. The indented names of suites go too, since a new suite is no new failure."""
    passes, fails = re.compile(PASSES), re.compile(r"[✕✖×●]|\d+\) ")  # noqa: RUF001
    results_at = 0
    for line in filter(str.strip, reversed(lines)):
        text = line.strip()
        depth, passed, failed = line.index(text[0]), passes.fullmatch(text), fails.match(text)
        heading = 0 < depth < results_at and not failed
        results_at = depth if passed or failed or heading else 0
        if not passed and not heading:
            yield text


def _said(lines: list[str], source: Source, totals: Counter[str]) -> Iterator[str]:
    summary, progress, aside, place, varies = map(re.compile, (SUMMARY, PROGRESS, ASIDES, PLACE, VARIES))
    quotes_code = any(re.fullmatch(r"\|[ ^]*", line) for line in lines)
    for line in lines:
        if summary.fullmatch(line):
            totals[COUNTED] += _tally(line)
        elif found := progress.fullmatch(line):
            yield from re.findall("[FE]", found[1])
        elif not aside.fullmatch(line) and not (quotes_code and re.match(r">? *\d+ *\|", line)):
            # The code stands for the line's number, so an error may move, but not to other code.
            found = place.fullmatch(line)
            code = source(found[1], int(found[2][:9])) if found else ""
            totals[PLACED] += bool(found)
            text = varies.sub("", f"{found[1]} {found[3]}" if found else line).strip("=_- ")
            if re.search(r"[^\W_]", text):
                yield " ".join(f"{text} {code}".split())


def marks(command: str, output: str, source: Source = lambda path, line: "") -> dict[str, int]:
    """How often each mark occurs in a failed check's whole output. Empty if nothing can be excused."""
    # Imported here, as `status` would pay 3 ms for it.
    from hashlib import sha256

    if stops_early(command, output, source):
        return {}
    every = output.split("\n")
    text = "".join(f"{line}\n" for line in every if len(line) <= LONGEST_READ)
    for pattern, replacement in BLOCKS:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    if not (read := _without_pytest_detail(text.split("\n"))):
        return {}
    (lines, names), totals = read, Counter[str]()
    said = Counter(_said(list(_without_passes(lines)), source, totals))
    said.update([*names, *(line for line in every if len(line) > LONGEST_READ)])
    if not 0 < len(said) <= MOST_MARKS or (not totals[COUNTED] and re.search(CRASH, output)):
        return {}
    return {sha256(line.encode()).hexdigest()[:12]: times for line, times in said.items()} | +totals


def nothing_new(before: CheckResult, now: CheckResult) -> bool:
    if (before["command"], before["outcome"]) != (now["command"], now["outcome"]):
        return False
    old, new = Counter[str](before.get("marks")), Counter[str](now.get("marks"))
    # Mocha's exit status is its count of failures.
    if before["status"] != now["status"] and (before["status"], now["status"]) != (
        old[COUNTED],
        new[COUNTED],
    ):
        return False
    # Less output is no proof of fewer failures: the check may have died before it came to them.
    reported = COUNTED if COUNTED in old else PLACED
    return bool(new) and (new == old or (new <= old and reported in new))
