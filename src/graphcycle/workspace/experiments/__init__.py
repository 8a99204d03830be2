"""Experiments on a change. They yield facts, and leave it to the run's rules what follows from those.

The base and the new tree each split into code and test side (`sides`). Mixing the halves shows which tests
need the change (`red_first`) and which the change broke (`old_tests`).
"""

import posixpath
from collections.abc import Mapping, Sequence

from graphcycle.errors import Refused
from graphcycle.rules.checks import CheckResult
from graphcycle.rules.experiments import Baseline
from graphcycle.workspace.checks.results.model import TestRun
from graphcycle.workspace.experiments.bench import Bench, Lab, passed, trial_bench, with_status
from graphcycle.workspace.experiments.examination import examine
from graphcycle.workspace.experiments.failures import whole_run
from graphcycle.workspace.experiments.probing import probe

__all__ = ["Lab", "baseline", "calibrate_gate", "examine", "probe", "reproduce", "run_gate"]


def run_gate(lab: Lab, tree: str, commands: Sequence[str]) -> tuple[list[CheckResult], list[str]]:
    """Each command's result, or that of an install that fails, and the tracked files that they altered."""
    if not commands:
        return [], []
    with trial_bench(lab) as trial:
        bench = trial.that_counts()
        if install := bench.prepare(tree):
            return [install], []
        return [bench.check(command) for command in commands], bench.altered(tree)


def calibrate_gate(
    lab: Lab, tree: str, commands: Sequence[str]
) -> tuple[list[CheckResult], list[str], str | None]:
    """As `run_gate`, on the user's own code. The last is why checks must run in place, if they must."""
    results, altered = run_gate(lab, tree, commands)
    red = [result for result in results if result["outcome"] != "passed"]
    if not red or altered or not Bench(lab, None).has(tree):
        return results, altered, None
    # If the install failed, no command has run.
    again = [result["command"] for result in red if result["command"] in commands] or commands
    there, altered_there = run_gate(lab._replace(in_place=True), tree, again)
    passing = {result["command"] for result in there if result["outcome"] == "passed"}
    for result in red:
        if result["command"] in passing or len(passing) == len(there):
            sound = [each for each in results if each not in red]
            return [*sound, *there], altered_there, _only_there(f"`{result['command']}`", _last_line(result))
    return results, altered, None


def baseline(lab: Lab, base_tree: str, test_commands: Sequence[str]) -> Baseline:
    """The base's results where the new tree's will be taken. Call it before the work tree is edited."""
    in_place = Bench(lab, None)
    with trial_bench(lab) as trial:
        runs = [whole_run(trial, base_tree, command) for command in test_commands]
    if all(map(passed, runs)):
        return Baseline(results=[run.result for run in runs], in_place=None)
    results, reasons = [], []
    for run in runs:
        command = run.result["command"]
        there = None if passed(run) else in_place.recall(base_tree, command)
        if not passed(run) and not there and in_place.has(base_tree):
            there = in_place.test(base_tree, command)
            in_place.remember(base_tree, there)
        reason = there and _fault_of_the_copy(run, there)
        results.append(there.result if there and reason else run.result)
        if reason:
            reasons.append(reason)
    return Baseline(results=results, in_place=reasons[0] if reasons else None)


def reproduce(lab: Lab, tree: str, files: Mapping[str, str], command: str) -> CheckResult:
    """A critic's command, confined whatever the project's setting, with its files laid over the tree."""
    with trial_bench(lab._replace(confined=True)) as bench:
        if install := bench.prepare(tree):
            raise Refused(f"The repro cannot run, as `{install['command']}` fails:\n{install['output']}")
        for path, text in files.items():
            _lay(bench, path, text)
        return bench.test_as_it_stands(command).result


def _fault_of_the_copy(in_trial: TestRun, there: TestRun) -> str | None:
    mended = with_status(there, "passed").keys() - with_status(in_trial, "passed").keys()
    if not (passed(there) or mended):
        return None
    what = f"`{there.result['command']}`" if passed(there) else min(mended)
    said = [case.message for test, case in with_status(in_trial, "failed").items() if test in mended]
    cause = said[0] if said else _last_line(in_trial.result)
    return _only_there(what, cause)


def _last_line(result: CheckResult) -> str:
    return result["output"].strip().rpartition("\n")[2]


def _only_there(what: str, cause: str) -> str:
    return f"{what} passes in your work tree, but not in a copy of it: {cause[:300]}"


def _lay(bench: Bench, path: str, text: str) -> None:
    parts = posixpath.normpath(path).split("/")
    if parts[0] in ("", ".", "..") or "\0" in path or ".git" in map(str.lower, parts):
        raise Refused(f"The repro's file {path!r} is not in the project. Give a path relative to its top.")
    file = bench.root.joinpath(*parts)
    try:
        if any(bench.root.joinpath(*parts[: depth + 1]).is_symlink() for depth in range(len(parts))):
            raise Refused(f"The repro's file {path!r} lies behind a symbolic link. Give it another path.")
        file.parent.mkdir(parents=True, exist_ok=True)
        mode = file.stat().st_mode if file.exists() else 0o755
        file.unlink(missing_ok=True)  # It may be a hard link to a file that others share.
        file.write_bytes(text.encode(errors="replace"))
        file.chmod(mode)
    except (OSError, UnicodeError) as error:
        raise Refused(f"The repro's file {path!r} cannot be written: {error}. Give another path.") from error
