"""Judging a command by its per-test results as well as its exit status."""

import re
from collections import Counter

from graphcycle.rules.checks import CheckResult, Tally
from graphcycle.rules.lengths import some_of
from graphcycle.workspace.checks.output import LIMIT, excerpt
from graphcycle.workspace.checks.results.model import TestRun
from graphcycle.workspace.checks.results.reports import MESSAGE, Results
from graphcycle.workspace.secrets import masking

CHAIN = re.compile(r"&&|\|\||[;\n]")
MOST_NAMED = 3
BETWEEN_MESSAGES = "\n\x1e\n"
"""No message holds a control character."""


def judge(result: CheckResult, results: Results) -> TestRun:
    in_time = result["outcome"] != "timeout"
    if not results.invocations:
        return TestRun(result, None, [], finished=in_time, selected=False, explained=False)

    ends = [invocation.end for invocation in results.invocations if invocation.end]
    finished = in_time and len(ends) == len(results.invocations)
    broken = sorted(results.broken_files)
    failed = [test_id for test_id, test in results.tests.items() if test.status == "failed"]
    went_on = finished and not results.may_have_stopped
    explained = went_on and bool(failed or broken) and _nothing_else_failed(result, results)
    counts = Counter(test.status for test in results.tests.values())

    result = result.copy()
    result["tally"] = Tally(passed=counts["passed"], failed=counts["failed"], skipped=counts["skipped"])
    if result["outcome"] == "passed" and (failed or broken or not finished):
        result["outcome"], result["flaky"] = "failed", False
        result["status"] = next((end.status for end in ends if end.status and end.withheld), 0)
        reason = masking.masked(_reason(failed, broken, finished), results.root)
        result["output"] = excerpt([*result["output"].splitlines(), reason])[-LIMIT:]
    _mask_messages(results)
    selected = finished and all(end.selected for end in ends)
    return TestRun(result, results.tests, broken, finished, selected, explained)


def _nothing_else_failed(result: CheckResult, results: Results) -> bool:
    """A runner that failed through its tests alone withholds its status, so the command's tells the rest."""
    kept = [run for run in results.invocations if run.end and not run.end.withheld]
    if any(run.end and run.end.status for run in kept):
        return False
    if result["status"] == 0:
        return True
    # No hook could withhold this runner's status. Trust it only where the command starts nothing else.
    return any(run.has_failures for run in kept) and not CHAIN.search(result["command"].strip())


def _reason(failed: list[str], broken: list[str], finished: bool) -> str:
    def some(names: list[str]) -> str:
        return some_of([name[:120] for name in names], MOST_NAMED)

    reasons = []
    if failed:
        reasons.append(f"{some(failed)} failed")
    if broken:
        reasons.append(f"{some(broken)} could not be loaded")
    if not finished:
        reasons.append("the test runner stopped before its end")
    return f"graphcycle: this check fails because {'; '.join(reasons)}."


def _mask_messages(results: Results) -> None:
    """Cut only after masking, since half a secret is not recognised."""
    told = {test_id: test for test_id, test in results.tests.items() if test.message}
    if told:
        together = BETWEEN_MESSAGES.join(test.message for test in told.values())
        messages = masking.masked(together, results.root).split(BETWEEN_MESSAGES)
        for (test_id, test), message in zip(told.items(), messages, strict=True):
            results.tests[test_id] = test._replace(message=message[:MESSAGE])
