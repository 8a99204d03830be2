"""Wraps `go test`: runs it with `-json`, and prints what it would have printed without."""

from __future__ import annotations

import json
import os
import re
import subprocess
import textwrap
from collections import defaultdict
from pathlib import Path

import graphcycle_wrapper as wrapper
from graphcycle_report import Report, Request

STATUSES = {"pass": "passed", "fail": "failed", "skip": "skipped"}
TAKE_VALUES = {
    *("-C", "-p", "-run", "-skip", "-count", "-timeout", "-parallel", "-cpu", "-shuffle", "-tags", "-mod"),
    *("-coverprofile", "-covermode", "-coverpkg", "-ldflags", "-gcflags", "-vet", "-exec"),
}
RUNS_NO_TESTS = {"c", "n", "h", "help", "list", "bench", "fuzz"}
TEST_FUNCTION = re.compile(r"(?m)^func\s+((?:Test|Example|Fuzz)\w*)\s*\(")
NOT_BUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")
PROGRESS = re.compile(r"=== (RUN|PAUSE|CONT|NAME) ")
HEADING = re.compile(r"(?m)^ *--- FAIL: .*\n")
SHOW_ALL = {"json", "v"}
KEPT_OUTPUT = 64 * 1024


def _flags(words: list[str]) -> set[str]:
    given = [*os.environ.get("GOFLAGS", "").split(), *words]
    named = [word.lstrip("-").partition("=") for word in given if word.startswith("-")]
    return {re.sub(r"^test\.", "", name) for name, _, value in named if value != "false"}


def applies(words: list[str]) -> bool:
    return wrapper.operands(words, TAKE_VALUES)[:1] == ["test"] and not _flags(words) & RUNS_NO_TESTS


def run(go: str, words: list[str], report: Report) -> int:
    request, flags = report.request, _flags(words)
    words = [word for word in words if not re.fullmatch(r"--?(test\.)?failfast(=.*)?", word)]
    words.remove("test")
    if words and words[0].startswith("-C="):
        words[:1] = words[0].split("=", 1)
    if words[:1] == ["-C"]:  # Go takes it only as the first flag.
        os.chdir(words[1])
        words = words[2:]
    added = ["-json", f"-failfast={str(request.stop).lower()}"]
    selected = request.selects and "run" not in flags
    if selected:
        added.append(f"-run=^({'|'.join(sorted(_selected_names(request)))})$")
        folders = _selected_packages(request) or ["./..."]
        words = [part for word in words for part in (folders if word == "./..." else [word])]

    events = Events(flags, names_packages=bool(wrapper.operands(words, TAKE_VALUES)))
    status = wrapper.listen_to([go, "test", *added, *words], events.hear)
    if status and events.names_packages and "json" not in flags and events.packages:
        wrapper.show("FAIL\n")
    events.write(go, report)
    packages = [package for name, package in events.packages.items() if name not in events.broken]
    if status < 0 or any(package.results and not package.ended for package in packages):
        return status
    failed_otherwise = any(package.failed and not package.has_failed_test() for package in packages)
    only_tests_failed = report.has_failures and not failed_otherwise
    return 0 if report.end(status, selected=selected, only_tests_failed=only_tests_failed) else status


def _functions(file: Path) -> list[str]:
    return TEST_FUNCTION.findall(file.read_text("utf-8", "replace")) if file.is_file() else []


def _selected_names(request: Request) -> set[str]:
    names = {name for file in request.whole_files if file.endswith(".go") for name in _functions(Path(file))}
    titles = [title for titles in request.titles.values() for title in titles]
    return names | {name for title in titles if (name := title.partition("/")[0]).isidentifier()}


def _selected_packages(request: Request) -> list[str]:
    """Those that `./...` stands for: below this folder, and in no module of their own."""
    here, packages = Path.cwd(), set()
    for file in map(Path, request.files):
        if file.name.endswith("_test.go") and file.is_file() and here in file.parents:
            between = file.parents[: file.parents.index(here)]
            if any((folder / "go.mod").exists() or folder.name == "testdata" for folder in between):
                return []
            if "//go:build" in file.read_text("utf-8", "replace"):
                return []  # Named outright, a package with no file to build is an error.
            packages.add(f"./{file.parent.relative_to(here)}")
    return sorted(packages)


class Package:
    def __init__(self) -> None:
        self.running: dict[str, str] = {}
        """What each test has printed so far."""
        self.results: dict[str, tuple[str, str]] = {}
        self.output = ""
        """What it would have printed without `-v`."""
        self.ended = self.failed = False

    def hear_test(self, test: str, action: str, text: str) -> None:
        if action == "run":
            self.running[test] = ""
        elif action in STATUSES:
            self.end_test(test, STATUSES[action])
        elif test not in self.running:
            self.output += text
        elif HEADING.match(text):
            self.running[test] = text.lstrip() + self.running[test]
        elif not PROGRESS.match(text) and len(self.running[test]) < KEPT_OUTPUT:
            self.running[test] += text

    def end_test(self, test: str, status: str) -> None:
        printed = self.running.pop(test, "")
        if status != "failed":
            self.results.setdefault(test, (status, ""))  # With -count, it may have failed before.
            return
        self.results[test] = (status, HEADING.sub("", printed)[:1000])
        parents = [other for other in self.running if test.startswith(f"{other}/")]
        if parents:
            self.running[max(parents, key=len)] += textwrap.indent(printed, "    ")
        else:
            self.output += printed

    def has_failed_test(self) -> bool:
        return any(status == "failed" for status, _ in self.results.values())


class Events:
    def __init__(self, flags: set[str], *, names_packages: bool) -> None:
        self.flags, self.names_packages = flags, names_packages
        self.packages: dict[str, Package] = defaultdict(Package)
        self.broken: set[str] = set()

    def hear(self, line: str) -> None:
        try:
            event = json.loads(line)
            action = event["Action"]
        except (ValueError, KeyError, TypeError):
            event, action = {"Output": line}, "output"
        name, test, text = event.get("Package"), event.get("Test"), event.get("Output", "")
        if self.flags & SHOW_ALL:
            wrapper.show(line if "json" in self.flags else text)
        if not test:
            self.broken.update(NOT_BUILT.findall(text))
        if not name:
            self._show(text, as_error=action == "build-output")
            return
        package = self.packages[name]
        if text in ("PASS\n", "FAIL\n"):  # A test binary's last word, which a panic or an exit cuts off.
            package.ended = True
        if test:
            package.hear_test(test, action, text)
        elif action in STATUSES:
            package.failed = action == "fail"
            self._show_package(package)
        else:
            package.output += text

    def _show_package(self, package: Package) -> None:
        lines = package.output.splitlines(keepends=True)
        package.output = ""
        for test in reversed(list(package.running)):
            package.end_test(test, "failed")
            package.ended = False
        self._show(
            package.output + "".join(lines[-1:] if self.names_packages and not package.failed else lines)
        )

    def _show(self, text: str, *, as_error: bool = False) -> None:
        if not self.flags & SHOW_ALL:
            wrapper.show(text, as_error=as_error)

    def write(self, go: str, report: Report) -> None:
        folders = _folders(go, sorted({*self.packages, *self.broken}))
        for name in self.broken:
            report.broken(folders.get(name, name))
        for name, package in self.packages.items():
            folder = Path(folders.get(name, "."))  # Files named on the command line have no package.
            files = {test: file for file in sorted(folder.glob("*_test.go")) for test in _functions(file)}
            for test, (status, message) in package.results.items():
                function = test.partition("/")[0]
                report.test(os.path.abspath(files.get(function, folder)), test, function, status, message)


def _folders(go: str, packages: list[str]) -> dict[str, str]:
    if not packages:
        return {}
    argv = [go, "list", "-e", "-find", "-f", "{{.ImportPath}}\t{{.Dir}}", *packages]
    listed = subprocess.run(argv, capture_output=True, text=True).stdout
    pairs = [line.partition("\t") for line in listed.splitlines()]
    return {package: folder for package, _, folder in pairs if folder}


if __name__ == "__main__":
    wrapper.main(run, applies)
