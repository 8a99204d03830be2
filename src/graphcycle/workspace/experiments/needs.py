"""Whether the project's checks need more than the sandbox gives. They are tried with more, on the base.

Only the user's own code may be tried so. Its files stay confined, and it warms the caches on the way.
"""

from collections.abc import Callable, Sequence

from graphcycle.rules.checks import CheckResult
from graphcycle.rules.experiments import MOST_NAMED, Need
from graphcycle.workspace.checks.results.model import TestRun
from graphcycle.workspace.experiments.bench import Bench, Lab, passed, trial_bench, with_status
from graphcycle.workspace.experiments.failures import failures, whole_run
from graphcycle.workspace.sandbox.policy import Reach, has_container_engine

Attempt = Callable[[Bench], TestRun]


def of_gate(lab: Lab, base_tree: str, red: Sequence[CheckResult]) -> Need | None:
    """`red` failed on the base. They may pass from now on, though they need nothing."""
    with trial_bench(lab) as bench:
        return next(filter(None, (_of_check(bench, base_tree, result) for result in red)), None)


def _of_check(bench: Bench, base_tree: str, red: CheckResult) -> Need | None:
    def attempt(bench: Bench) -> TestRun:
        return _by_status(bench.prepare(base_tree) or bench.check(red["command"]))

    return _need(bench, _by_status(red), attempt, attempt)


def of_tests(lab: Lab, base_tree: str, commands: Sequence[str]) -> Need | None:
    with trial_bench(lab) as bench:
        return next(filter(None, (_of_suite(bench, base_tree, command) for command in commands)), None)


def _of_suite(bench: Bench, base_tree: str, command: str) -> Need | None:
    def afresh(bench: Bench) -> TestRun:
        bench.remember(base_tree, run := bench.test(base_tree, command))
        return run

    def recalled(bench: Bench) -> TestRun:
        return bench.recall(base_tree, command) or afresh(bench)

    return _need(bench, whole_run(bench, base_tree, command), recalled, afresh)


def _need(bench: Bench, confined: TestRun, wider: Attempt, again: Attempt) -> Need | None:
    def under(reach: Reach) -> TestRun:
        return wider(Bench(bench.lab._replace(reach=reach), bench.trial))

    has_docker = has_container_engine()
    if passed(confined) or (_one_old_failure(confined) and not has_docker):
        return None
    widest = under("docker" if has_docker else "warming")
    if not _mended(confined, widest):
        return None
    confined = again(bench)  # It may only have lacked a package, which is cached now.
    if not (mended := _mended(confined, widest)):
        return None
    if has_docker and (by_docker := _mended(under("warming"), widest)):
        return Need(what="Docker", result=confined.result, tests=by_docker[:MOST_NAMED])
    if bench.lab.reach == "internet" or (len(mended) == 1 and _leaves_proof(confined)):
        return None
    return Need(what="the internet", result=confined.result, tests=mended[:MOST_NAMED])


def _by_status(result: CheckResult) -> TestRun:
    return TestRun(result, None, [], finished=True, selected=False, explained=False)


def _leaves_proof(run: TestRun) -> bool:
    """Its failures can be excused one by one."""
    return run.explained and bool(with_status(run, "passed"))


def _one_old_failure(run: TestRun) -> bool:
    return _leaves_proof(run) and len(failures(run)) == 1 and not run.broken_files


def _mended(narrow: TestRun, wide: TestRun) -> list[str]:
    """The tests that pass only with more, or else the command."""
    if passed(narrow):
        return []
    tests = sorted(with_status(wide, "passed").keys() - with_status(narrow, "passed").keys())
    return tests or ([narrow.result["command"]] if passed(wide) else [])
