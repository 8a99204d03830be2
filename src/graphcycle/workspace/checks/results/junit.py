"""JUnit XML that a command wrote, for runners with no hook."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from graphcycle.rules.path_kinds import folder_kind
from graphcycle.workspace.checks.results.model import TestStatus
from graphcycle.workspace.checks.results.reports import End, Results, Test

NOT_REPORTS = {".git", "testdata", "fixtures", "resources", "test-classes", "classes", "incremental"}
"""Folders with samples of reports, which a build copies afresh, or with only a great many other files."""
MAVEN_FOLDERS = {"surefire-reports", "failsafe-reports"}
IGNORE_FAILURES = "-Dmaven.test.failure.ignore=true"
JVM_LANGUAGES = {"java": "java", "kotlin": "kt", "scala": "scala", "groovy": "groovy"}
STATUSES: dict[str, TestStatus] = {"failure": "failed", "error": "failed", "skipped": "skipped"}
MESSAGE = 1000


def write_times(root: Path) -> dict[Path, int]:
    """When each XML file that might be a report was last written."""
    times = {}
    for folder, folders, files in os.walk(root):
        folders[:] = [
            name
            for name in folders
            if name not in NOT_REPORTS and folder_kind(name) not in ("packages", "environment")
        ]
        for file in [Path(folder, name) for name in files if name.endswith(".xml")]:
            with suppress(OSError):
                if file.is_file() and not file.is_symlink():
                    times[file] = file.stat().st_mtime_ns
    return times


def read_fresh(results: Results, before: dict[Path, int], *, maven_went_on: bool) -> bool:
    """Add the reports written since `before`. Returns whether one of Maven's holds a failure."""
    fresh = [
        file
        for file, written in sorted(write_times(results.root).items())
        # What was written while a runner with a hook ran repeats its report, or is a test's own doing.
        if before.get(file) != written and not results.had_runner_at(written) and _is_report(file)
    ]
    try:
        reports = {file: list(_tests(file, results.root)) for file in fresh}
    except (OSError, ParseError):
        return False  # With some of the results unknown, only the exit status can judge.
    known = {test_id.partition("::")[2] for test_id in results.tests}
    stopped = False
    in_order: list[TestStatus] = []
    for file, tests in reports.items():
        if known and all(test.title.rpartition("::")[2] in known for test in tests):
            continue  # Converted afterwards, as gotestsum does.
        by_maven = file.parent.name in MAVEN_FOLDERS
        end = End(selected=False, status=None, withheld=by_maven and maven_went_on)
        results.read([*tests, end])
        if not by_maven:
            in_order += [test.status for test in tests]
        stopped = stopped or (by_maven and results.invocations[-1].has_failures)
    if "failed" in in_order:
        results.may_have_stopped = set(in_order[in_order.index("failed") + 1 :]) <= {"skipped"}
    return stopped


def past_failures(variables: Mapping[str, str]) -> dict[str, str]:
    """Makes Maven go on. Never for a first run, which would then pass if its reports could not be read."""
    return {"MAVEN_OPTS": f"{variables.get('MAVEN_OPTS', '')} {IGNORE_FAILURES}"}


def _is_report(file: Path) -> bool:
    with suppress(OSError, ParseError, ValueError, LookupError), file.open("rb") as stream:
        _, first = next(iterparse(stream, ["start"]))
        return first.tag in ("testsuite", "testsuites")
    return False


def _cases(file: Path) -> Iterator[Element]:
    with file.open("rb") as stream:
        for _, element in iterparse(stream):
            if element.tag == "testcase":
                yield element
            if element.tag in ("testcase", "system-out", "system-err"):
                element.clear()  # Or all that the tests printed would stay in memory.


def _tests(report: Path, root: Path) -> Iterator[Test]:
    module = _module(report, root)
    source_of = cache(partial(_source, report, root, module))
    for case in _cases(report):
        group, name = case.get("classname", ""), case.get("name", "")
        source = source_of(group, case.get("file", ""))
        package = "" if source or module == root else str(module.relative_to(root))
        marks = [child for child in case if child.tag in STATUSES]
        mark = min(marks, key=lambda child: child.tag == "skipped", default=None)
        yield Test(
            file=str(source) if source else None,
            title="::".join(part for part in (package, group, name) if part),
            name=re.split(r"(?<=\w)[(\[]", name)[0],
            status="passed" if mark is None else STATUSES[mark.tag],
            message="" if mark is None else (mark.get("message") or mark.text or "")[:MESSAGE],
        )


def _module(report: Path, root: Path) -> Path:
    """The report's folder, or the one above the build folder that it is in."""
    parts = report.parent.relative_to(root).parts
    built = [index for index, name in enumerate(parts) if folder_kind(name) == "build"]
    return root.joinpath(*parts[: built[0]]) if built else report.parent


def _source(report: Path, root: Path, module: Path, group: str, named_file: str) -> Path | None:
    stem = group.partition("$")[0].replace(".", "/")
    by_name = (folder / named_file for folder in report.parents if named_file and folder.is_relative_to(root))
    by_class = (module / f"src/test/{language}/{stem}.{ending}" for language, ending in JVM_LANGUAGES.items())
    found = next((file for file in chain(by_name, by_class) if os.path.isfile(file)), None)
    return Path(os.path.normpath(found)) if found else None
