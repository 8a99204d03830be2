"""The new test side against the base's code: what fails without the change, and so is evidence for it."""

import posixpath
import re
from collections.abc import Collection

from graphcycle.rules.experiments import CriterionShown
from graphcycle.workspace.checks.results.model import TestCase, TestRun
from graphcycle.workspace.experiments import commands
from graphcycle.workspace.experiments.bench import (
    Bench,
    cases,
    passed,
    selecting,
    with_status,
)
from graphcycle.workspace.experiments.failures import failures
from graphcycle.workspace.experiments.sides import Split
from graphcycle.workspace.experiments.sources import Suite, words
from graphcycle.workspace.processes import activity

LAUNCHER = re.compile(r"(?i)(gnu)?makefile|\.?justfile|taskfile\.ya?ml|package\.json|rakefile")
QUICK_SECONDS = 3.0
"""A suite this quick spends most of its time on starting."""


@activity.experiment("red first")
def showing(bench: Bench, suite: Suite, broken_on_purpose: Collection[str]) -> list[str]:
    """`broken_on_purpose` are old tests whose old version fails now. Something about them was changed."""
    split = suite.split
    if split.new_tests_on_old_code == split.tree:
        return []
    if suite.after.tests is None:
        return [suite.command] if _command_shows(bench, suite) else []
    passing = with_status(suite.after, "passed")
    worked = with_status(suite.before, "passed")
    changed = {
        test: case
        for test, case in passing.items()
        if test not in worked or test in suite.edited or test in broken_on_purpose
    }
    nearby = {test: case for test, case in passing.items() if case.file in split.tests_changed}
    holders = {suite.sources.file_of(split.tree, case) for case in changed.values()}
    holders |= {case.file for case in cases(suite.after).values()}
    has_new_data = any(path not in holders and path not in split.deleted for path in split.tests_changed)

    first = changed | nearby
    shown = _failing_on_the_base(bench, suite, first, changed) if first else []
    if not shown and has_new_data and (not first or _is_worth_selecting(suite, first)):
        shown = _failing_on_the_base(bench, suite, passing, changed)
    return shown


@activity.experiment("red first")
def criterion(bench: Bench, split: Split, command: str) -> CriterionShown:
    """For a criterion's check that passes on the new tree."""
    own = commands.scripts(command, split.added)
    run = _without_the_change(bench, split, command, own)
    while run and (lacking := _lacking(split, run) - own):
        own |= lacking
        run = _without_the_change(bench, split, command, own)
    if run is None or not _is_red(bench, run):
        return "held"
    found_no_test = run.tests is not None and run.finished and not failures(run)
    return "held" if found_no_test and not with_status(run, "passed") else "proven"


def _command_shows(bench: Bench, suite: Suite) -> bool:
    tree = suite.split.new_tests_on_old_code
    if tree == suite.split.base_tree and passed(suite.before):
        return False
    return _is_red(bench, suite.split.test(bench, tree, suite.command))


def _without_the_change(bench: Bench, split: Split, command: str, own: Collection[str]) -> TestRun | None:
    """None if nothing is left of the change once the check's `own` files are set aside."""
    tree = split.mixed(split.base_tree, split.tree, own) if own else split.new_tests_on_old_code
    return None if tree == split.tree else split.test(bench, tree, command)


def _lacking(split: Split, run: TestRun) -> set[str]:
    """What a check that could not even start may need: a new make target, say, or the script behind one."""
    if run.result["outcome"] != "missing":
        return set()
    launchers = {path for path in split.paths if LAUNCHER.fullmatch(posixpath.basename(path))}
    return launchers | {path for path in split.added if path in run.result["output"]}


def _is_red(bench: Bench, run: TestRun) -> bool:
    never_ran = bench.install_failure is not None
    return run.result["outcome"] not in ("passed", "denied") and not never_ran


def _is_worth_selecting(suite: Suite, tests: Collection[str]) -> bool:
    """A part of the suite is run twice, with the change and without it. That must cost less than all."""
    is_small_part = 2 * len(tests) < len(with_status(suite.after, "passed"))
    return is_small_part and suite.after.result["seconds"] > QUICK_SECONDS


def _failing_on_the_base(
    bench: Bench, suite: Suite, tests: dict[str, TestCase], changed: dict[str, TestCase]
) -> list[str]:
    tree, command = suite.split.new_tests_on_old_code, suite.command
    passing = with_status(suite.after, "passed")
    only = selecting(tests) if _is_worth_selecting(suite, tests) else None
    run = suite.split.test(bench, tree, command, only)
    is_red = _is_red(bench, run)
    failed = [test for test in with_status(run, "failed") if test in passing]
    if failed and run.selected:
        # A test that leans on one that was left out fails with the change too.
        control = with_status(bench.test(suite.split.tree, command, only), "passed")
        if not control.keys() >= set(failed):
            return _failing_on_the_base(bench, suite, passing, changed)
    shown = [test for test in failed if test in changed]
    shown += _unable_to_load(suite, run, changed, is_red=is_red)
    if shown or not failed:
        return shown
    # Their own text is the same, so it is their table, fixture or snapshot that changed. Or they are flaky.
    again = with_status(suite.split.test(bench, tree, command, only), "failed")
    return [test for test in failed if test in again]


def _unable_to_load(suite: Suite, run: TestRun, changed: dict[str, TestCase], *, is_red: bool) -> list[str]:
    """The changed tests that do not even import or compile without the change."""
    sources, split = suite.sources, suite.split
    broke = bool(set(run.broken_files) - set(suite.after.broken_files))
    stopped = is_red and not failures(run) and (run.tests is None or not run.finished)
    loaded = {case.file for case in cases(run).values()} - set(run.broken_files)
    absent = {test: case for test, case in changed.items() if test not in cases(run)}
    if not absent:
        return []
    new_words = sources.new_words()
    users = {test for test, case in absent.items() if _mentions(suite, case, new_words)}
    # Inline tests come and go with their file, and doctests with their function.
    inline = [t for t in absent if sources.file_of(split.tree, absent[t]) in split.added - split.test_side]
    inline += [
        test
        for test, case in absent.items()
        if case.file in split.doctested and case.name.rpartition(".")[2] in new_words
    ]
    unloaded = [test for test, case in absent.items() if (broke or stopped) and case.file not in loaded]
    return [test for test in dict.fromkeys(inline + unloaded) if test in users] or unloaded


def _mentions(suite: Suite, case: TestCase, new_words: set[str]) -> bool:
    lines = suite.sources.of(suite.split.tree, case)
    return not lines or bool(words(lines) & new_words - {case.name})
