"""Wraps `node --test`, to add a reporter beside the command's own."""

from __future__ import annotations

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import graphcycle_wrapper as wrapper
from graphcycle_report import Report

SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
FIRST_WITH_REPORTERS = (18, 17)
FIRST_WITH_SPEC_BY_DEFAULT = (23, 0)


def run(node: str, words: list[str], report: Report) -> int:
    printed = subprocess.run([node, "--version"], capture_output=True, text=True).stdout
    version = tuple(map(int, re.findall(r"\d+", printed)))
    if version < FIRST_WITH_REPORTERS:
        report.discard()
        return subprocess.call([node, *words], close_fds=False)

    request = report.request
    with tempfile.TemporaryDirectory(dir=report.folder) as folder:
        events, notes = Path(folder, "events"), Path(folder, "notes")
        argv = [node, *_reporter_options(words, version, report.folder, events), *words]

        def attempt(narrows: bool) -> int:
            notes.write_text("")
            told = {"notes": str(notes), "narrows": narrows, "forcesExit": "--test-force-exit" in words}
            variables = {**os.environ, "GRAPHCYCLE_NODE_TEST": json.dumps(told)}
            return subprocess.call(argv, env=variables, close_fds=False)

        selected = request.selects
        status = attempt(selected)
        wanted = {file for file in request.files if SCRIPT.search(file) and Path.cwd() in Path(file).parents}
        if any(os.path.exists(file) for file in wanted - _noted(notes, "started")):
            # Its tests may be run through another file, as when that is compiled from it.
            selected = False
            status = attempt(selected)
        broken = _read(events, report) if events.exists() else set()
        if status < 0 or _noted(notes, "started") - _noted(notes, "ended") - broken:
            return status
    return 0 if report.end(status, selected=selected, only_tests_failed=report.has_failures) else status


def _reporter_options(words: list[str], version: tuple[int, ...], folder: str, events: Path) -> list[str]:
    """Node pairs reporters with destinations in order, and needs all of them once there are two."""
    inherited = [word.partition("=")[0] for word in os.environ.get("NODE_OPTIONS", "").split()]
    given = [*inherited, *(word.partition("=")[0] for word in words)]
    reporter = Path(folder, "node/node-test-reporter.mjs").as_uri()
    own = [f"--test-reporter={reporter}", f"--test-reporter-destination={events}"]
    to_stdout = "--test-reporter-destination=stdout"
    if "--test-reporter" not in given:
        usual = "spec" if version >= FIRST_WITH_SPEC_BY_DEFAULT else "tap"
        return [*own, f"--test-reporter={usual}", to_stdout]
    if "--test-reporter-destination" in given:
        return own
    return [to_stdout, *own] if "--test-reporter" in inherited else [*own, to_stdout]


def _noted(notes: Path, kind: str) -> set[str]:
    with notes.open(encoding="utf-8") as lines:
        return {note["file"] for note in map(json.loads, lines) if note["type"] == kind}


def _read(events: Path, report: Report) -> set[str]:
    """Returns the files that failed as a whole."""
    titles: list[str] = []
    broken = set()
    with events.open(encoding="utf-8") as lines:
        for event in map(json.loads, filter(lambda line: line.endswith("\n"), lines)):
            name, file, failed = event["name"], event["file"], event["type"] == "test:fail"
            titles[event["nesting"] :] = [name]
            title = " > ".join(titles)
            if event["type"] == "test:start":
                continue
            if event["nesting"] == 0 and os.path.abspath(name) == (
                file or name
            ):  # Node's stand-in for a file.
                if failed:
                    broken.add(os.path.realpath(name))
                    report.broken(os.path.abspath(name))
            elif event["isSuite"]:
                if event["isSkipped"]:  # Node does not name the tests inside.
                    report.test(file, title, name, "skipped")
                elif failed and event["failure"] != "subtestsFailed":
                    report.test(file, f"{title} > (hooks)", "(hooks)", "failed", event["message"])
            elif event["isSkipped"]:
                report.test(file, title, name, "skipped")
            else:
                report.test(file, title, name, "failed" if failed else "passed", event["message"])
    return broken


if __name__ == "__main__":
    wrapper.main(run)
