"""Wraps `cargo test`. Stable Rust has no format for results, so the lines must add up to each summary."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from pathlib import Path

import graphcycle_wrapper as wrapper
from graphcycle_report import Report, Request

TAKE_VALUES = {
    *("-p", "--package", "--exclude", "--bin", "--example", "--test", "--bench", "-F", "--features", "-j"),
    *("--jobs", "--profile", "--target", "--target-dir", "--manifest-path", "--color", "--config", "-Z"),
    *("--skip", "--test-threads"),
}
NO_READABLE_RESULTS = {"--no-run", "--list", "--help", "-h", "--message-format", "--format"}
QUIET = {"-q", "--quiet"}
"""These hide the names of tests, so the wrapper takes them off and hides the lines itself."""
STATUSES = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}

COLOUR = re.compile(r"\x1b(\[[0-9;]*m|\(B)")
PROGRESS = re.compile(r"(?=.{12} ) +[A-Z][a-z-]+ ")
ERROR = re.compile(r"error: |    `.*`$")
TARGET = re.compile(r"\s+(?:Running (?:.* \()?(.*?)\)?|Doc-tests (\S+))")
BEGIN = re.compile(r"running \d+ tests?")
TEST = re.compile(r"test (.+?)(?: - should panic| - compile fail| - compile)? \.\.\. (.*)")
STATUS = re.compile(r"(ok|FAILED|ignored)(?:, .*)?")
FAILURE = re.compile(r"---- (.+) stdout ----")
SUMMARY = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
TARGET_FAILED = re.compile(r"error: (doc)?test failed, to rerun")
DOC_TEST = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")


def _operands(words: list[str]) -> list[str]:
    return [word for word in wrapper.operands(words, TAKE_VALUES) if not word.startswith("+")]


def applies(words: list[str]) -> bool:
    options = {word.partition("=")[0] for word in words}
    return _operands(words)[:1] in (["test"], ["t"]) and not options & NO_READABLE_RESULTS


def run(cargo: str, words: list[str], report: Report) -> int:
    request = report.request
    quiet = bool(QUIET.intersection(words))
    words = [word for word in words if word not in {*QUIET, "--no-fail-fast"}]
    split = words.index("--") if "--" in words else len(words)
    added = ["--message-format=json"] if request.stop else ["--message-format=json", "--no-fail-fast"]
    filters = _filters(request) if len(_operands(words)) == 1 else []
    os.environ["CARGO_TERM_QUIET"] = "false"
    argv = [cargo, *words[:split], *added, "--", *words[split + 1 :], *filters]

    reader = Reader(report, quiet=quiet)
    status = wrapper.listen_to(argv, reader.hear, with_errors=True)
    reader.end_target()
    if reader.garbled:
        report.discard()
    if status < 0 or reader.garbled or reader.cut_short:
        return status
    only_tests_failed = bool(reader.failing) and len(reader.failing) >= reader.failed_targets
    return 0 if report.end(status, selected=bool(filters), only_tests_failed=only_tests_failed) else status


def _filters(request: Request) -> list[str]:
    """None for a whole file, whose tests a macro may name, or for a doc test, whose name holds spaces."""
    titles = {title for file, titles in request.titles.items() if file.endswith(".rs") for title in titles}
    if any(file.endswith(".rs") for file in request.whole_files) or any(" " in title for title in titles):
        return []
    return sorted(titles)


def _module_file(source: Path, test: str) -> Path:
    """The file that the test's module path leads to, from its target's first file."""
    file, folder = source, source.parent
    for module in test.split("::")[:-1]:
        found = [path for path in (folder / f"{module}.rs", folder / module / "mod.rs") if path.is_file()]
        if not found:
            break
        file, folder = found[0], folder / module
    return file


class Reader:
    def __init__(self, report: Report, *, quiet: bool) -> None:
        self.report, self.quiet = report, quiet
        self.sources: dict[str, Path] = {}
        """By the name of a test program, or of a library."""
        self.target = ""
        self.building = True
        self.in_target = self.garbled = self.cut_short = False
        self.failing: set[str] = set()
        self.failed_targets = 0
        self.results: dict[str, str] = {}
        self.messages: dict[str, str] = {}
        self.awaited = self.quoted = ""

    def hear(self, line: str) -> None:
        if self.building and line.startswith('{"reason":'):
            self._hear_build(line)
            return
        shown, line = line, COLOUR.sub("", line).rstrip("\r\n")
        if self.in_target:
            if not (self.quiet and TEST.match(line) and not line.endswith("FAILED")):
                wrapper.show(shown)
        elif not (self.quiet and PROGRESS.match(line)):
            # Both streams were read as one, to keep their order. Cargo's own lines belong on the second.
            wrapper.show(shown, as_error=self.building or bool(PROGRESS.match(line) or ERROR.match(line)))
        target = TARGET.fullmatch(line)
        if target and (target[2] or os.path.basename(target[1])) in self.sources:
            self.end_target()
            self.target = target[2] or os.path.basename(target[1])
        elif self.in_target:
            self._hear_tests(line)
        elif BEGIN.fullmatch(line):
            self.in_target = True
            self.garbled = self.garbled or not self.target
        elif TARGET_FAILED.match(line):
            self.failed_targets += 1

    def _hear_build(self, line: str) -> None:
        message = json.loads(line)
        if message["reason"] == "build-finished":
            self.building = False
        elif message["reason"] == "compiler-message":
            wrapper.show(message["message"]["rendered"] or "", as_error=True)
            if message["message"]["level"] == "error":
                self.report.broken(message["target"]["src_path"])
        elif message["reason"] == "compiler-artifact":
            target = message["target"]
            if message["executable"]:
                self.sources[os.path.basename(message["executable"])] = Path(target["src_path"])
            if target["doctest"]:
                self.sources[target["name"].replace("-", "_")] = Path(target["src_path"])

    def _hear_tests(self, line: str) -> None:
        if failure := FAILURE.fullmatch(line):
            self.quoted = failure[1]
        elif summary := SUMMARY.match(line):
            counts = Counter(self.results.values())
            matches = [counts[status] for status in STATUSES.values()] == list(map(int, summary.groups()))
            self.garbled = self.garbled or not matches
            self.in_target = False
            self._write()
        elif self.quoted:
            self.messages[self.quoted] = f"{self.messages.get(self.quoted, '')}{line}\n"[:1000]
        else:
            if test := TEST.match(line):
                self.awaited, line = test[1], test[2]  # With --nocapture, its status may come lines later.
            status = STATUS.fullmatch(line)
            if status and self.awaited:
                self.results[self.awaited], self.awaited = STATUSES[status[1]], ""

    def end_target(self) -> None:
        self.cut_short = self.cut_short or self.in_target
        self.in_target = False
        self._write()

    def _write(self) -> None:
        # In order of line, so that the doc tests of one item keep their numbers.
        for test in sorted(self.results, key=lambda test: (len(test), test)):
            source, status = self.sources.get(self.target, Path()), self.results[test]
            doc = DOC_TEST.fullmatch(test)
            if doc:
                files = [folder / doc[1] for folder in source.parents]
                file = next((file for file in files if file.is_file()), source)
                title, name = f"{doc[2]} (doc)".strip(), doc[2].rpartition("::")[2]
            else:
                file, title, name = _module_file(source, test), test, test.rpartition("::")[2]
            self.report.test(os.path.normpath(file), title, name, status, self.messages.get(test, ""))
            if status == "failed":
                self.failing.add(self.target)
        self.results, self.messages, self.awaited, self.quoted = {}, {}, "", ""


if __name__ == "__main__":
    wrapper.main(run, applies)
