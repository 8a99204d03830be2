"""The gate on a change: its lock files first, then the commands of the parts that it bears on."""

from graphcycle.rules.checks import CheckKind, CheckResult, failed_check, folder_of
from graphcycle.rules.lengths import some_of
from graphcycle.rules.path_kinds import bears_on_packages
from graphcycle.rules.run import proof
from graphcycle.rules.run.jobs import Checked
from graphcycle.rules.run.shapes import Locked
from graphcycle.rules.run.state import Run, just_locked
from graphcycle.workspace import experiments, parts
from graphcycle.workspace.experiments import Lab, dependencies, records
from graphcycle.workspace.experiments.trees import with_files
from graphcycle.workspace.git.changes import changed_paths


def gate(lab: Lab, run: Run) -> Checked:
    tree, base_tree = run["tree"], run["base_tree"]
    changed = changed_paths(lab.repo, base_tree, tree)
    files, failures = dependencies.relock(lab, base_tree, tree, changed)
    if failures:
        return Checked(results=failures, changed=[])
    if files:
        return _locked(lab, run, files)
    results, altered = experiments.run_gate(lab, tree, proof.due(run, "gate"))
    # A command such as `uv run` has found a lock file stale, which it already was on the base.
    if files := dependencies.relock(lab, base_tree, tree, dependencies.lock_files(altered)).files:
        return _locked(lab, run, files)
    is_own_tree = run["task"] or run["root"] != run["origin"]
    if is_own_tree and any(map(bears_on_packages, changed)):
        dependencies.equip_work_tree(lab, tree)
    # The start lets a part's failure wait until the part changes.
    red = [result["command"] for result in proof.unproven(run, results)]
    waited = [command for command in red if folder_of(command) and command in proof.due(run, "gate")]
    on_base = experiments.run_gate(lab, base_tree, [] if run["gate_failures"] else waited)[0]
    return Checked(
        results=results,
        changed=dependencies.without_lock_files(altered),
        failing_on_base=[result["command"] for result in on_base if result["outcome"] == "failed"],
    )


def _locked(lab: Lab, run: Run, files: dict[str, bytes]) -> Checked:
    if again := sorted(files.keys() & just_locked(run)):
        output = f"The package manager changes {some_of(again, 5)} each time that it runs."
        return Checked(results=[failed_check("(the lock files)", output)], changed=[])
    tree = dependencies.adopt(lab, run["tree"], files, run["id"])
    return Checked(results=[], changed=[], locked=Locked(tree=tree, paths=sorted(files)))


def needed_at_the_start(lab: Lab, run: Run, what: CheckKind, base_tree: str, tree: str) -> list[str]:
    """An unchanged part's checks wait for a change if they last passed, or if the change is known already.

    A refactor may never write, so its start is all the evidence that it has.
    """
    commands = proof.commands(run, what)
    if run["mode"] == "refactor" or not any(map(folder_of, commands)):
        return commands
    idle = parts.idle(lab.repo, tree, changed_paths(lab.repo, base_tree, tree), proof.chosen_commands(run))
    if run["mode"] != "fix":
        idle = [command for command in idle if records.is_marked(lab.records, lab.last_pass(command))]
    return [command for command in commands if command not in idle]


def calibrate(
    lab: Lab, run: Run, commands: list[str], base_tree: str, tree: str
) -> tuple[list[CheckResult], list[str], str | None]:
    """As `experiments.calibrate_gate`, less what the first real gate will settle or has no need of."""
    changed = changed_paths(lab.repo, base_tree, tree)
    files, failures = dependencies.relock(lab, base_tree, tree, changed)
    if failures:
        return failures, [], None
    locked = with_files(lab.repo, tree, files) if files else tree
    results, altered, in_place = experiments.calibrate_gate(lab, locked, commands)
    red = {result["command"] for result in proof.unproven(run, results)}
    folders = set(map(folder_of, proof.chosen_commands(run)))
    # With no sound part, any change would meet a failure, so the human hears of it before a call is paid.
    if red and folders - set(map(folder_of, red)) - {None}:
        can_wait = red.intersection(parts.idle(lab.repo, tree, changed, proof.chosen_commands(run)))
        results = [result for result in results if result["command"] not in can_wait]
    return results, dependencies.without_lock_files(altered), in_place
