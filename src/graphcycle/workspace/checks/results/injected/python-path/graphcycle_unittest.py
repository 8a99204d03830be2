"""Reports on `unittest.main`, and on any other user of `TextTestRunner`, such as Django."""

from __future__ import annotations

import os
import re
import sys
import unittest
from collections.abc import Callable, Iterator
from contextlib import suppress

import graphcycle_report
from graphcycle_report import Report

STATUSES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSubTest": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}
FIXTURE = re.compile(r"(setUp|tearDown)(?:Class|Module) \((.*)\)")

run_program = unittest.TestProgram.__init__
run_suite = unittest.TextTestRunner.run
waiting: list[Reporter] = []
"""The reporter of the `unittest.main` that is loading its tests."""


def install() -> None:
    unittest.TestProgram.__init__ = _program  # type: ignore[method-assign, assignment]
    unittest.TextTestRunner.run = _run  # type: ignore[method-assign, assignment]


def _program(program: unittest.TestProgram, *arguments: object, **options: object) -> None:
    """Start before the tests are imported, since an import might end the process."""
    reporter = Reporter(program) if graphcycle_report.wanted() else None
    if reporter:
        waiting.append(reporter)
    try:
        run_program(program, *arguments, **options)  # type: ignore[arg-type]
    except SystemExit as leaving:
        if not reporter or not reporter.end(int(leaving.code) if isinstance(leaving.code, int) else 1):
            raise
        raise SystemExit(0) from None
    except Exception:
        if reporter:  # A module named on the command line failed to import.
            reporter.finished = not reporter.started
            reporter.end(1)
        raise
    else:
        if reporter:
            reporter.end(None)


def _run(runner: unittest.TextTestRunner, suite: unittest.TestSuite) -> unittest.TestResult:
    if waiting:
        return waiting.pop().run(runner, suite)
    if not graphcycle_report.wanted():
        return run_suite(runner, suite)
    reporter = Reporter()
    try:
        return reporter.run(runner, suite)
    finally:
        reporter.end(None)


def _cases(suite: unittest.TestSuite | unittest.TestCase) -> Iterator[unittest.TestCase]:
    if isinstance(suite, unittest.TestSuite):
        for member in suite:
            yield from _cases(member)
    elif isinstance(suite, unittest.TestCase):
        yield suite


def _place(test: unittest.TestCase) -> tuple[str | None, str]:
    """The test's file and title."""
    module = type(test).__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    if file and test.id().startswith(module + "."):
        return os.path.abspath(file), test.id()[len(module) + 1 :].replace(".", "::", 1)
    return None, test.id()


def _unloaded(test: unittest.TestCase) -> str | None:
    """The file of the module that this test stands in for, if the loader made it up."""
    if type(test).__module__ != "unittest.loader":
        return None
    module = test.id().split(".", 3)[3]
    stems = [os.path.join(folder, *module.split(".")) for folder in sys.path]
    files = [stem + ending for stem in stems for ending in (".py", "/__init__.py")]
    return next((os.path.abspath(file) for file in files if os.path.isfile(file)), module)


class Reporter:
    def __init__(self, program: unittest.TestProgram | None = None) -> None:
        self.program = program
        self.report = Report()
        self.started = self.finished = self.selected = False
        self.places: dict[str, tuple[str | None, str]] = {}
        self.unrun: dict[str, None] = {}
        self.status, self.message = "skipped", ""

    def run(self, runner: unittest.TextTestRunner, suite: unittest.TestSuite) -> unittest.TestResult:
        request = self.report.request
        self.started = True
        if request.selects and type(suite) is unittest.TestSuite:
            suite = unittest.TestSuite(test for test in _cases(suite) if self._includes(test))
            self.selected = True
        self.places = {test.id(): _place(test) for test in _cases(suite)}  # Before a test changes folder.
        self.unrun = dict.fromkeys(self.places)
        runner.failfast = request.stop
        make_result = runner._makeResult

        def make_watched_result() -> unittest.TextTestResult:
            result = make_result()
            for method in (*STATUSES, "stopTest"):
                if hasattr(result, method):
                    setattr(result, method, self._watched(method, getattr(result, method)))
            return result

        runner._makeResult = make_watched_result  # type: ignore[method-assign]
        try:
            result = run_suite(runner, suite)
        finally:
            del runner._makeResult
        self.finished = not result.shouldStop or (request.stop and self.report.has_failures)
        return result

    def _includes(self, test: unittest.TestCase) -> bool:
        request = self.report.request
        unloaded = _unloaded(test)
        if unloaded:
            return not unloaded.endswith(".py") or unloaded in request.files or "__init__" in unloaded
        file, title = _place(test)
        return file is None or request.includes(file, title)

    def _watched(self, method: str, original: Callable[..., object]) -> Callable[..., object]:
        def watched(test: unittest.TestCase, *details: object, **options: object) -> object:
            if method == "stopTest":
                self._stop(test)
            elif method != "addSubTest" or details[-1] is not None:
                self._note(test, STATUSES[method], details[-1] if details else None)
            return original(test, *details, **options)

        return watched

    def _note(self, test: unittest.TestCase, status: str, error: object) -> None:
        message = ""
        if isinstance(error, tuple):
            with suppress(Exception):
                message = f"{error[0].__name__}: {error[1]}"
        fixture = FIXTURE.fullmatch(test.id())
        if not fixture:
            if self.status != "failed":
                self.status, self.message = status, message
        elif fixture[1] == "setUp":  # Its tests never start, so they share its fate.
            for test_id in [test_id for test_id in self.unrun if test_id.startswith(fixture[2] + ".")]:
                self._write(test_id, status, message)
        else:
            self._write(test.id(), status, message)

    def _stop(self, test: unittest.TestCase) -> None:
        unloaded = _unloaded(test)
        if not unloaded:
            self._write(test.id(), self.status, self.message)
        elif self.status == "failed":
            self.report.broken(unloaded)
        self.status, self.message = "skipped", ""

    def _write(self, test_id: str, status: str, message: str) -> None:
        self.unrun.pop(test_id, None)
        file, title = self.places.get(test_id, (None, test_id))
        self.report.test(file, title, title.rpartition("::")[2], status, message)

    def end(self, status: int | None) -> bool:
        waiting.clear()
        withheld = False
        if self.finished:
            none_selected = self.selected and not self.places
            only_tests_failed = self.report.has_failures or none_selected
            withheld = self.report.end(status, selected=self.selected, only_tests_failed=only_tests_failed)
        if not self.started and hasattr(self.program, "result"):
            self.report.discard()  # A runner of the project's own ran the tests, unseen.
        self.report.close()
        return withheld
