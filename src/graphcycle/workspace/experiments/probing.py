"""Running the probes of a change against the tests that show it."""

import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from graphcycle.rules.experiments import Experiments, Probed
from graphcycle.workspace import probes
from graphcycle.workspace.checks.results.model import Selection
from graphcycle.workspace.experiments import commands
from graphcycle.workspace.experiments.accidents import was_killed
from graphcycle.workspace.experiments.bench import Bench, Lab, cases, passed, selecting, trial_bench
from graphcycle.workspace.experiments.failures import whole_run
from graphcycle.workspace.git import read
from graphcycle.workspace.git.blends import with_files
from graphcycle.workspace.processes import activity

SUITE_RUNS = 2
SLOWDOWN = 3
SPARE_SECONDS = 5.0
"""A probe hangs once it has taken `SLOWDOWN` times as long as the unchanged code, and this much more."""


class Witness(NamedTuple):
    """A command, or a part of one, that shows the change and passes on the new tree."""

    command: str
    only: Selection | None
    patience: float


def probe(
    lab: Lab,
    base_tree: str,
    tree: str,
    test_commands: Sequence[str],
    criteria_commands: Sequence[str],
    found: Experiments,
    stop: threading.Event | None = None,
    least_seconds: float = 60,
) -> Probed:
    """Once `stop` is set, no further command starts, and what is left counts as untried."""
    stop = stop or threading.Event()
    suite_seconds = sum(run["seconds"] for run in found["results"] if run["command"] in test_commands)
    deadline = time.monotonic() + max(least_seconds, SUITE_RUNS * suite_seconds)
    files = _changed_files(lab, base_tree, tree, criteria_commands, found)
    proven = [command for command in criteria_commands if found["criteria"].get(command) == "proven"]
    if stop.is_set() or not (files and (found["showing"] or proven)):
        return probes.probe(files, lambda path, content: None, 0)

    with trial_bench(lab) as bench:
        wanted = _showing(bench, tree, test_commands, found)
        wanted += [[(command, None)] for command in proven if command not in test_commands]
        witnesses = [witness for ways in wanted if (witness := _first_to_pass(bench, tree, ways, stop))]

        @activity.experiment("code broken on purpose")
        def survives(path: str, content: bytes) -> bool | None:
            broken = with_files(lab.repo, tree, {path: content})
            for command, only, patience in witnesses:
                left = deadline - time.monotonic()
                if stop.is_set() or left <= 0:
                    return None
                run = bench.test(broken, command, only, hurry=min(patience, left))
                if not passed(run):
                    out_of_time = run.result["outcome"] == "timeout" and left < patience
                    return None if stop.is_set() or out_of_time or was_killed(run) else False
            return True

        return probes.probe(files, survives, deadline - time.monotonic() if witnesses else 0)


def _changed_files(
    lab: Lab, base_tree: str, tree: str, criteria_commands: Sequence[str], found: Experiments
) -> list[probes.ChangedFile]:
    files = []
    for path in found["code_changed"]:
        old, new = read(lab.repo, base_tree, path), read(lab.repo, tree, path)
        is_a_check = old is None and any(commands.scripts(command, [path]) for command in criteria_commands)
        if new is not None and not is_a_check:
            files.append(probes.ChangedFile(path, old, new))
    return files


def _showing(
    bench: Bench, tree: str, test_commands: Sequence[str], found: Experiments
) -> list[list[tuple[str, Selection | None]]]:
    """For each command that shows the change, the ways to run it, narrowest first."""
    ways: list[list[tuple[str, Selection | None]]] = []
    for command in test_commands:
        if command in found["showing"]:
            ways.append([(command, None)])
        elif found["showing"]:
            ran = cases(whole_run(bench, tree, command))
            if tests := {test: ran[test] for test in found["showing"] if test in ran}:
                narrowest = (
                    [Selection(ids=list(tests))] if found["showing_count"] == len(found["showing"]) else []
                )
                ways.append([(command, only) for only in (*narrowest, selecting(tests), None)])
    return ways


def _first_to_pass(
    bench: Bench, tree: str, ways: Sequence[tuple[str, Selection | None]], stop: threading.Event
) -> Witness | None:
    """Tests that fail on the unchanged code would seem to catch every probe."""
    for command, only in ways:
        if stop.is_set():
            break
        run = bench.test(tree, command, only, hurry=bench.lab.timeout)
        if passed(run) and run.tests != {}:
            return Witness(command, only, SLOWDOWN * run.result["seconds"] + SPARE_SECONDS)
    return None
