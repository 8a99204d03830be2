"""The base's tests against the new code: what passed before, and no longer does."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import dropwhile
from pathlib import PurePosixPath
from typing import NamedTuple

from graphcycle.rules.comparison import without_namesakes
from graphcycle.rules.experiments import HowLost, Loss
from graphcycle.workspace.checks.results.model import TestCase, TestRun
from graphcycle.workspace.experiments.bench import Bench, cases, passed, selecting, with_status
from graphcycle.workspace.experiments.sources import Suite, words
from graphcycle.workspace.processes import activity

IMPORT = re.compile(r"(from \S+ )?import\b[^;]*;?$|const [\w{}, ]+ = require\([^()]*\);?$")
CHANGES_NOTHING = re.compile(
    r"\s*((async )?def test\w*\([\w, ]*\)( -> None)?:$|(it|test)\(.*\{$|\}\)?;?$"
    r"|(assert\b|self\.assert|expect\()(?!.*(setattr|patch|mock|;.)))"
)
"""A test's first or last line, or an assertion."""
LONGEST_OUTPUT = 1500


class OldTests(NamedTuple):
    losses: list[Loss]
    still_passing: int


@activity.experiment("old tests")
def run_old_tests(bench: Bench, suite: Suite) -> OldTests:
    tree, command = suite.split.old_tests_on_new_code, suite.command
    if suite.before.tests is None:
        return _by_exit_status(bench, suite)
    failing_now = with_status(suite.after, "failed")
    watched = {
        test: case
        for test, case in with_status(suite.before, "passed").items()
        if test not in failing_now and case.file not in suite.after.broken_files
    }
    if not watched or tree == suite.split.base_tree:
        return OldTests([], len(watched))
    if tree == suite.split.tree:
        run = suite.after
        lost = _lost(watched, suite.before, run)
    elif exposed := _exposed(suite, watched):
        only = selecting(exposed) if len(exposed) < len(watched) else None
        run = suite.split.test(bench, tree, command, only)
        lost = _lost(exposed if run.selected else watched, suite.before, run)
    else:
        return OldTests([], len(watched))
    if lost:
        # Once more, and whole: the test may be flaky, or lean on one that was left out.
        run = suite.split.test(bench, tree, command)
        lost = _lost({test: watched[test] for test in lost}, suite.before, run)
    if run.broken_files or not run.explained:
        lost = _without_bystanders(suite, lost, run) or lost
    if suite.after.broken_files:
        lost = {test: how for test, how in lost.items() if test in cases(suite.after) or test in cases(run)}
    losses = [Loss(test=test, how=how, output=said_of(test, run)) for test, how in lost.items()]
    return OldTests(losses, len(watched) - len(losses))


def _by_exit_status(bench: Bench, suite: Suite) -> OldTests:
    tree = suite.split.old_tests_on_new_code
    if not (passed(suite.before) and passed(suite.after)) or tree in (
        suite.split.base_tree,
        suite.split.tree,
    ):
        return OldTests([], 0)
    run = suite.split.test(bench, tree, suite.command)
    if not passed(run):
        run = suite.split.test(bench, tree, suite.command)
    if passed(run):
        return OldTests([], 0)
    return OldTests([Loss(test=suite.command, how="fails", output=run.result["output"][-LONGEST_OUTPUT:])], 0)


def _exposed(suite: Suite, watched: dict[str, TestCase]) -> dict[str, TestCase]:
    """The old tests whose pass on the new tree might be the work of the new test side.

    That is all of them, unless the test side changed only inside tests, and in the imports that those use.
    Then it is those in the same files, and those after a changed test, which may have left something set.
    It is none of them, if there are only new tests of assertions alone, and imports that take more names.
    """
    sources, now, changed = suite.sources, cases(suite.after), suite.new | suite.edited
    if {case.file for case in changed.values()} != set(suite.split.tests_changed):
        return watched
    edits: list[str] = []
    has_only_grown = not suite.edited
    for path in suite.split.tests_changed:
        tests = {case.name: case for case in changed.values() if case.file == path}.values()
        inside = [line for case in tests for line in sources.gained_by(case)]
        lost_inside = [line for case in tests for line in sources.lost_by(case)]
        outside = Counter(sources.gained(path)) - Counter(inside)
        lost_outside = Counter(sources.lost(path)) - Counter(lost_inside)
        used = words(inside) - words(sources.lines(suite.split.base_tree, path)) - {"import", "from", "const"}
        if not all(map(IMPORT.match, outside + lost_outside)) or not all(
            words([line]) & used for line in outside
        ):
            return watched
        edits += inside + lost_inside
        own = used - {PurePosixPath(name).stem for name in suite.split.paths}  # A module would run.
        has_only_grown &= Counter(_without(own, line) for line in outside.elements()) == lost_outside
    harmless = all(map(CHANGES_NOTHING.match, edits))
    nearby = [] if harmless and has_only_grown else suite.split.tests_changed
    later = set() if harmless else set(dropwhile(lambda test: test not in changed, now))
    return {
        test: case
        for test, case in watched.items()
        if case.file in nearby or test in later or test not in now or now[test].status != "passed"
    }


def _without(names: Collection[str], line: str) -> str:
    """An import that lists several names, less these."""
    for name in names:
        line = re.sub(rf", *{name}\b(?= *(,|\}}|$))|(?:(?<=import )|(?<=\{{)|(?<=\{{ )){name}, *", "", line)
    return line


def _lost(watched: Mapping[str, TestCase], before: TestRun, run: TestRun) -> dict[str, HowLost]:
    now = cases(run)
    absent = {test: case.name for test, case in watched.items() if test not in now}
    # An id can hold a value that the code supplies, or one that differs in every run.
    renamed = [case.name for test, case in with_status(run, "passed").items() if test not in cases(before)]
    lost: dict[str, HowLost] = dict.fromkeys(without_namesakes(absent, renamed), "no longer runs")
    for test in watched:
        if test in now and now[test].status != "passed":
            lost[test] = "fails" if now[test].status == "failed" else "is skipped"
    return lost


def _without_bystanders(suite: Suite, lost: dict[str, HowLost], run: TestRun) -> dict[str, HowLost]:
    """One old test that crashes or no longer compiles takes its neighbours along, and they would bury it.

    A bystander never ran there, and passes on the new tree with the text that it always had.
    """
    untouched = with_status(suite.after, "passed").keys() - suite.edited.keys()
    return {test: how for test, how in lost.items() if test in cases(run) or test not in untouched}


def said_of(test: str, run: TestRun) -> str:
    case = cases(run).get(test)
    return case.message if case else run.result["output"][-LONGEST_OUTPUT:]
