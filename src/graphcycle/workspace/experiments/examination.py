"""Running the new tree's checks, then the experiments that say what their passing is worth."""

from collections.abc import Sequence

from graphcycle.rules.experiments import MOST_NAMED, CriterionShown, Experiments, Loss
from graphcycle.workspace.checks.results.model import TestRun
from graphcycle.workspace.experiments import red_first
from graphcycle.workspace.experiments.bench import Bench, Lab, cases, passed, trial_bench, with_status
from graphcycle.workspace.experiments.dependencies import without_lock_files
from graphcycle.workspace.experiments.failures import (
    attributed,
    cannot_be_told_apart,
    excused,
    failures,
    steadied,
    whole_run,
)
from graphcycle.workspace.experiments.muffled_tests import (
    cut_short,
    dropped_tests,
    overruled_tests,
    silenced_tests,
    weakened_tests,
)
from graphcycle.workspace.experiments.old_tests import run_old_tests
from graphcycle.workspace.experiments.sides import Split
from graphcycle.workspace.experiments.sources import Sources, Suite
from graphcycle.workspace.git import private
from graphcycle.workspace.trial.survey import VOLATILE

Runs = dict[str, TestRun]
"""By command."""


def examine(
    lab: Lab,
    base_tree: str,
    tree: str,
    test_commands: Sequence[str],
    criteria_commands: Sequence[str],
    given_tree: str | None = None,
) -> Experiments:
    """`given_tree` is the base with the work that the user already had."""
    commands = list(dict.fromkeys([*test_commands, *criteria_commands]))
    with trial_bench(lab) as trial:
        before = {command: whole_run(trial, base_tree, command) for command in test_commands}
        # The runs that count. In place, the experiments need the new tree's runs in the trial tree as well.
        bench = trial.that_counts()
        old = {command: bench.recall(base_tree, command) or run for command, run in before.items()}
        new, altered = _new_runs(bench, tree, commands, old)
        after = _new_runs(trial, tree, commands, before)[0] if lab.in_place else new
        ran = (case for run in (*old.values(), *new.values()) for case in cases(run).values())
        sources = Sources(Split(lab.repo, base_tree, tree, test_commands, ran))
        suites = {command: Suite(sources, old[command], new[command]) for command in test_commands}
        results = [
            attributed(
                run.result if command in criteria_commands else excused(bench, suites[command]),
                suites.get(command),
            )
            for command, run in new.items()
        ]

        shown: dict[str, list[str]] = {}
        losses: dict[str, Loss] = {}
        still_passing = 0
        for command in before:
            suite = Suite(sources, before[command], after[command])
            lost: list[Loss] = []
            shown[command] = []
            if suite.can_be_compared:
                lost, passing = run_old_tests(trial, suite)
                still_passing += passing
                shown[command] = red_first.showing(trial, suite, {loss["test"] for loss in lost})
                lost += [*silenced_tests(trial, suite), *cut_short(trial, suite)]
                if given_tree and given_tree not in (base_tree, tree):
                    lost = [*overruled_tests(trial, suite, given_tree), *lost]
            if suites[command].can_be_compared:
                lost = [
                    *dropped_tests(suites[command], shown[command]),
                    *weakened_tests(suites[command]),
                    *lost,
                ]
            losses |= {loss["test"]: loss for loss in lost}
        criteria = _criteria(trial, sources.split, criteria_commands, new, after, shown)

    showing = list(dict.fromkeys(test for tests in shown.values() for test in tests))
    found = Experiments(
        results=results,
        per_test=all(new[command].tests is not None for command in test_commands),
        code_changed=sources.split.code_changed[:MOST_NAMED],
        showing=showing[:MOST_NAMED],
        showing_count=len(showing),
        still_passing=still_passing,
        losses=list(losses.values())[:MOST_NAMED],
        loss_count=len(losses),
        failing_on_base=[command for command in old if cannot_be_told_apart(old[command], new[command])],
        criteria=criteria,
        changed=without_lock_files(altered)[:MOST_NAMED],
    )
    if lab.in_place and (ignored := _left_by_writers(lab)):
        found["ignored"] = ignored[:MOST_NAMED]
    return found


def _new_runs(bench: Bench, tree: str, commands: Sequence[str], before: Runs) -> tuple[Runs, list[str]]:
    """With the tracked files that they altered."""
    runs: Runs = {}
    altered: set[str] = set()
    bench.prepare(tree)
    for command in commands:
        run = bench.test(tree, command)
        altered.update(bench.altered(tree))
        old = before.get(command)
        # With no word on single tests, a command that the base fails too is not worth another run.
        if run.tests is not None or old is None or passed(old):
            run = steadied(bench, tree, run, failures(old) if old else ())
        if not altered:
            bench.remember(tree, run)
        runs[command] = run
    return runs, sorted(altered)


def _criteria(
    trial: Bench, split: Split, commands: Sequence[str], new: Runs, after: Runs, shown: dict[str, list[str]]
) -> dict[str, CriterionShown]:
    verdicts: dict[str, CriterionShown] = {}
    for command in dict.fromkeys(commands):
        run = new[command]
        if passed(run) and run.tests is not None and not with_status(run, "passed"):
            verdicts[command] = "ran no test"
        elif not (passed(run) and passed(after[command])):
            continue
        elif command in shown:
            verdicts[command] = "proven" if shown[command] else "held"
        else:
            verdicts[command] = red_first.criterion(trial, split, command)
    return verdicts


def _left_by_writers(lab: Lab) -> list[str]:
    """Ignored files, which a trial tree would lack. Caches and logs decide nothing."""
    return sorted(
        name for name in private.pins(lab.repo).made if not any(map(VOLATILE.fullmatch, name.split("/")))
    )
