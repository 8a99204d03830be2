"""Telling a real failure from a flaky one, and a new one from one that the base has too."""

import re
from collections.abc import Collection

from graphcycle.rules.checks import CheckResult, retried
from graphcycle.rules.comparison import same_failure
from graphcycle.rules.experiments import MOST_NAMED
from graphcycle.workspace.checks.results.model import Selection, TestRun
from graphcycle.workspace.experiments.accidents import undisturbed
from graphcycle.workspace.experiments.bench import Bench, cases, noted, passed, with_status
from graphcycle.workspace.experiments.sources import Suite

TRIES_ON_THE_BASE = 10
NEVER_WRITTEN = re.compile(
    r"(?i)can(no|')t open|no rule to make|missing script|permission denied|/\S+: (not found|no such file)"
)
"""What a check lacks is a file or a target of the project's, and no program of the machine's."""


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
        said = [f"{test} failed on the first try: {cases(run)[test].message}" for test in new]
        return again._replace(
            result={**noted(again.result, said), "flaky": True, "retried": new[:MOST_NAMED]}
        )
    return run


def failures(run: TestRun) -> list[str]:
    return [*with_status(run, "failed"), *run.broken_files]


def attributed(result: CheckResult, suite: Suite | None) -> CheckResult:
    """Marked, if it did not plainly fail and yet a writer may mend it. A criterion has no `suite`."""
    if suite is None:
        is_mendable = result["outcome"] == "missing" and bool(NEVER_WRITTEN.search(result["output"]))
    elif result["flaky"]:
        is_mendable = bool({*suite.new, *suite.edited} & set(retried(result)))
    else:
        # A suite that always came close to its time needs more of it.
        was_slow = result["outcome"] == "timeout" and 2 * suite.before.result["seconds"] > result["seconds"]
        is_mendable = result["outcome"] not in ("passed", "failed") and passed(suite.before) and not was_slow
    if not is_mendable:
        return result
    timed_out = [f"It ran out of time, after {result['seconds']:.0f} s."]
    return {**noted(result, timed_out if result["outcome"] == "timeout" else []), "mendable": True}


def excused(bench: Bench, suite: Suite) -> CheckResult:
    """The result, with its failures named as excused if the base has every one of them."""
    base_tree, tree, before, after = suite.split.base_tree, suite.split.tree, suite.before, suite.after
    result = after.result
    flaky = retried(result) if _is_flaky_on_the_base(bench, suite) else []
    if passed(after) and flaky:
        return {**result, "excused": flaky}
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
    return {**result, "excused": [*flaky, *failures(after)][:MOST_NAMED]}


def cannot_be_told_apart(before: TestRun, after: TestRun) -> bool:
    """Both fail, and no result for a single test says whether they do so for the same reason."""
    if not before.result["outcome"] == after.result["outcome"] == "failed":
        return False
    if after.tests is None:
        return before.tests is None
    has_no_new_failure = set(failures(after)) <= set(failures(before))
    ran_alike = after.finished and bool(with_status(after, "passed")) and has_no_new_failure
    return ran_alike and not (after.explained or before.explained)


def _is_flaky_on_the_base(bench: Bench, suite: Suite) -> bool:
    """Whether each test that needed a retry is an old one, and both passes and fails without the change."""
    tests = set(retried(suite.after.result))
    if not tests or tests & {*suite.new, *suite.edited}:
        return False
    unseen = tests - set(retried(suite.before.result))
    if not unseen or not bench.trial:
        return not unseen
    passing: set[str] = set()
    failing: set[str] = set()
    for _ in range(TRIES_ON_THE_BASE):
        # Alone a test may always fail, for want of its neighbours, so it must be seen to pass that way too.
        run = bench.test(suite.split.base_tree, suite.command, Selection(ids=sorted(unseen)))
        passing.update(with_status(run, "passed"))
        failing.update(with_status(run, "failed"))
        if unseen <= passing & failing or not run.selected:
            break
    return unseen <= passing & failing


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
