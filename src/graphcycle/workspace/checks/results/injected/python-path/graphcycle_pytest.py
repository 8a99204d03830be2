"""A pytest plugin. It keeps to old-style hook wrappers, which every version of pytest takes."""

from __future__ import annotations

import os
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING

import graphcycle_report
import pytest
from graphcycle_report import Report, Request

if TYPE_CHECKING:
    from pluggy import Result
    from xdist.workermanage import WorkerController  # type: ignore[import-untyped]

NO_TESTS = 5
NAME = "graphcycle-reporter"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, Result[None], None]:
    """Start before any of the project's code, which might end the process."""
    options = early_config.known_args_namespace
    if not graphcycle_report.wanted() or options.help or options.version:
        yield
        return
    reporter = Reporter(Report())
    early_config.pluginmanager.register(reporter, NAME)
    early_config.add_cleanup(reporter.close)
    outcome = yield
    if outcome.excinfo:
        conftest = getattr(outcome.excinfo[1], "path", None)
        if conftest:
            reporter.report.broken(str(conftest))
        reporter.interrupted = not isinstance(outcome.excinfo[1], Exception)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Result[int], None]:
    reporter = config.pluginmanager.get_plugin(NAME)
    folder = getattr(config, "workerinput", {}).get(NAME)  # Under xdist, the workers collect.
    if isinstance(reporter, Reporter):
        folder = reporter.report.folder
        reporter.running = True
    if folder:
        request = Request(folder)
        config.option.maxfail = 1 if request.stop else 0
        config.option.continue_on_collection_errors = True
        config.option.stepwise = False
        if request.selects:
            config.pluginmanager.register(Selector(request))
    outcome = yield
    if isinstance(reporter, Reporter):
        reporter.running = False
        if outcome.excinfo and not isinstance(outcome.excinfo[1], Exception):
            reporter.interrupted = True
        if reporter.end(None if outcome.excinfo else int(outcome.get_result())):
            outcome.force_result(0)


def _title(node_id: str) -> str:
    return node_id.partition("::")[2] or node_id


class Selector:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.folders = {str(folder) for file in request.files for folder in Path(file).parents}

    def _ignores(self, path: object) -> bool | None:
        real = os.path.realpath(str(path))
        needed = real in self.request.files or real in self.folders or real.endswith("__init__.py")
        return None if needed else True

    if int(pytest.__version__.partition(".")[0]) >= 7:

        def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
            return self._ignores(collection_path)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        items[:] = [item for item in items if self.request.includes(_file_of(item), _title(item.nodeid))]


def _file_of(node: pytest.Item | pytest.Collector) -> str:
    return str(getattr(node, "path", None) or node.fspath)  # type: ignore[attr-defined, unused-ignore]


class Reporter:
    def __init__(self, report: Report) -> None:
        self.report = report
        self.running = self.interrupted = self.ended = False
        self.session: pytest.Session | None = None
        self.files: dict[str, str] = {}
        self.unfinished: dict[str, tuple[str, str]] = {}
        self.tests = self.failures = 0

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.session = session

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: WorkerController) -> None:
        node.workerinput[NAME] = self.report.folder

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if "::" not in collector.nodeid:
            self.files[collector.nodeid] = _file_of(collector)

    def _file(self, node_id: str) -> str:
        file = node_id.partition("::")[0]
        assert self.session
        return self.files.get(file) or os.path.join(_file_of(self.session), file)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.failures += 1
            self.report.broken(self._file(report.nodeid))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Set-up, call, each subtest and teardown report on their own."""
        status, message = self.unfinished.pop(report.nodeid, ("skipped", ""))
        is_subtest = hasattr(report, "context")
        if report.failed:
            self.failures += 1
            crash = getattr(report.longrepr, "reprcrash", None)
            status, message = "failed", message or (crash.message if crash else report.longreprtext)
        elif report.when == "call" and report.passed and status != "failed" and not is_subtest:
            status = "skipped" if hasattr(report, "wasxfail") else "passed"
        if report.when in ("setup", "call"):
            self.unfinished[report.nodeid] = (status, message)
        elif str(report.outcome) != "rerun":
            self.tests += 1
            title = _title(report.nodeid)
            name = title.partition("[")[0].rpartition("::")[2]
            self.report.test(self._file(report.nodeid), title, name, status, message)

    def pytest_keyboard_interrupt(self) -> None:
        """Also called for `pytest.exit`, and when xdist stops at a failure."""
        self.interrupted = not (self.report.request.stop and self.failures)

    def pytest_internalerror(self) -> None:
        self.interrupted = True

    def end(self, status: int | None) -> bool:
        self.ended = True
        request, session = self.report.request, self.session
        if session and not session.config.option.collectonly and not (request.stop and self.failures):
            self.interrupted = self.interrupted or self.tests < session.testscollected
        withheld = False
        if not self.interrupted:
            # A plugin with a complaint of its own, such as too little coverage, adds to `testsfailed`.
            by_tests = status == 1 and session is not None and 0 < session.testsfailed <= self.failures
            none_selected = status == NO_TESTS and request.selects
            withheld = self.report.end(
                4 if status is None else status,
                selected=request.selects,
                only_tests_failed=by_tests or none_selected,
            )
        self.report.close()
        return withheld

    def close(self) -> None:
        """For a run that never got as far as its main function."""
        if not self.running and not self.ended:
            self.end(None)
