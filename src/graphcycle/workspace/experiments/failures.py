"""Telling a real failure from a flaky one, and a new one from one that the base has too."""

from collections.abc import Collection

from graphcycle.rules.checks import CheckResult
from graphcycle.rules.comparison import same_failure
from graphcycle.rules.experiments import MOST_NAMED
from graphcycle.workspace.checks.results.model import Selection, TestRun
from graphcycle.workspace.experiments.accidents import undisturbed
from graphcycle.workspace.experiments.bench import Bench, cases, noted, passed, with_status


def whole_run(bench: Bench, tree: str, command: str) -> TestRun:
    """From the records if it is there."""
    run = bench.recall(tree, command)
    if run is None:
        run = steadied(bench, tree, undisturbed(lambda: bench.test(tree, command)))
        bench.remember(tree, run)
    return run


def steadied(bench: Bench, tree: str, run: TestRun, old: Collection[str] = ()) -> TestRun:
    """The run, or a second one if its failures, `old` ones aside, were only bad luck.

    A test that passes alone may still fail after its neighbours, so the whole command must pass too.
    """
    command = run.result["command"]
    if run.result["outcome"] != "failed" or not run.finished:
        return run
    new = [test for test in with_status(run, "failed") if test not in old]
    if run.tests is not None:
        if not new or set(run.broken_files) - set(old):
            return run
        again = bench.test(tree, command, Selection(ids=new))
        if not with_status(again, "passed").keys() >= set(new):
            return run
        if again.selected:
            again = bench.test(tree, command)
    else:
        again = bench.test(tree, command)
    only_old_ones = again.explained and all(test in old for test in failures(again))
    if (passed(again) or only_old_ones) and with_status(again, "passed").keys() >= set(new):
        return again._replace(result={**again.result, "flaky": True})
    return run


def failures(run: TestRun) -> list[str]:
    return [*with_status(run, "failed"), *run.broken_files]


def excused(bench: Bench, base_tree: str, tree: str, before: TestRun, after: TestRun) -> CheckResult:
    """The result, with its failures named as excused if the base has every one of them."""
    result = after.result
    if result["outcome"] != "failed" or not after.explained or not with_status(after, "passed"):
        return result
    if not set(failures(after)) <= set(failures(before)):
        return result
    if worse := _failing_differently(bench, base_tree, before, after):
        was = [f"{test} failed on the base too, but with: {cases(before)[test].message}" for test in worse]
        return noted(result, was)
    if mended := _passing_in_place(bench, base_tree, tree, after):
        why = "passes in the work tree and fails in a clean copy, so it needs something that no commit holds"
        return noted(result, [f"{test} {why}." for test in mended])
    return {**result, "excused": failures(after)[:MOST_NAMED]}


def cannot_be_told_apart(before: TestRun, after: TestRun) -> bool:
    """Both fail, and no result for a single test says whether they do so for the same reason."""
    if not before.result["outcome"] == after.result["outcome"] == "failed":
        return False
    if after.tests is None:
        return before.tests is None
    has_no_new_failure = set(failures(after)) <= set(failures(before))
    ran_alike = after.finished and bool(with_status(after, "passed")) and has_no_new_failure
    return ran_alike and not (after.explained or before.explained)


def _failing_differently(bench: Bench, base_tree: str, before: TestRun, after: TestRun) -> list[str]:
    """Times, ports and the like differ in every run. A second run on the base shows which words do."""
    now, old = with_status(after, "failed"), cases(before)
    differing = [test for test in now if not same_failure(now[test].message, old[test].message)]
    if not differing or not bench.trial:
        return differing
    again = with_status(bench.test(base_tree, after.result["command"], Selection(ids=differing)), "failed")
    return [
        test
        for test in differing
        if test not in again or not same_failure(now[test].message, old[test].message, again[test].message)
    ]


def _passing_in_place(bench: Bench, base_tree: str, tree: str, after: TestRun) -> list[str]:
    """These are the environment's fault. The work tree may have moved on before the base was calibrated."""
    in_place, command = Bench(bench.lab, None), after.result["command"]
    if not bench.trial:
        return []
    failed = with_status(after, "failed")
    there = in_place.recall(base_tree, command)
    if there is None:
        if not in_place.has(tree):
            return []
        there = in_place.test(tree, command, Selection(after.broken_files, list(failed)))
    return [
        test
        for test, case in with_status(there, "passed").items()
        if test in failed or case.file in after.broken_files
    ]
