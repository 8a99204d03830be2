"""The gate on a change: its lock files first, then the commands of the parts that it bears on."""

from graphcycle.rules.checks import failed_check, folder_of
from graphcycle.rules.lengths import some_of
from graphcycle.rules.path_kinds import bears_on_packages
from graphcycle.rules.run import proof
from graphcycle.rules.run.jobs import Checked
from graphcycle.rules.run.shapes import Locked
from graphcycle.rules.run.state import Run, just_locked
from graphcycle.workspace import experiments
from graphcycle.workspace.experiments import Lab, dependencies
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
