"""The jobs before any writing: set up, then learn what passes already, and where checks can be trusted."""

from pathlib import Path

from graphcycle.app.driver.site import Site, lab_for
from graphcycle.app.private_paths import hidden_from_checks
from graphcycle.app.runs import checks
from graphcycle.rules.checks import CheckKind, CheckResult, folder_of
from graphcycle.rules.run import proof
from graphcycle.rules.run.jobs import BaseChecked, BaseTested, Job
from graphcycle.rules.run.state import Run
from graphcycle.workspace import experiments, parts, sandbox, trial
from graphcycle.workspace.checks import run_fetch
from graphcycle.workspace.experiments import Lab, dependencies, needs, records
from graphcycle.workspace.git import Repo, lookup, tree_of
from graphcycle.workspace.git.base_branch import is_only_a_checkpoint
from graphcycle.workspace.git.blends import with_files
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.versions.snapshot import snapshot


def baseline(site: Site, run: Run, job: Job) -> BaseChecked:
    root, settings = site.repo.root, run["settings"]
    found = BaseChecked(
        no_sandbox=None,
        need=None,
        setup=[],
        results=[],
        changed=[],
        base_gate=[],
        environment=None,
        in_place=None,
        tree=run["tree"],
        base=run["base"],
        base_tree=run["base_tree"],
    )
    if not settings["confined"] or sandbox.available(root):
        found = _set_up_and_checked(site, run, found)
    # A gate that has passed has shown that the sandbox works, and nothing else has.
    if settings["confined"] and (not found["results"] or _not_passed(found["results"])):
        return {**found, "no_sandbox": sandbox.problem(root, hidden_from_checks())}
    return found


def _set_up_and_checked(site: Site, run: Run, found: BaseChecked) -> BaseChecked:
    root, settings = site.repo.root, run["settings"]
    if run["origin"] != run["root"] and Path(run["origin"]).exists():
        trial.equip(root, Path(run["origin"]), confined=settings["confined"], hidden=hidden_from_checks())
    found = {**found, "setup": [_set_up(site.repo, run, command) for command in run["setup"]]}
    if _not_passed(found["setup"]):
        return found
    lab = lab_for(site, run)._replace(in_place=False)
    return _calibrated(lab, run, {**_starting_point(site.repo, run, found), "environment": lab.environment})


def base_tests(site: Site, run: Run, job: Job) -> BaseTested:
    lab, base_tree = lab_for(site, run)._replace(in_place=False), run["base_tree"]
    suite = _needed_at_the_start(lab, run, "test", base_tree, run["tree"])
    if _may_try_more(lab, run, run["base"]) and (need := needs.of_tests(lab, base_tree, suite)):
        return BaseTested(need=need, in_place=None)
    return BaseTested(need=None, in_place=experiments.baseline(lab, base_tree, suite)["in_place"])


def _not_passed(results: list[CheckResult]) -> list[CheckResult]:
    return [result for result in results if result["outcome"] != "passed"]


def _starting_point(repo: Repo, run: Run, found: BaseChecked) -> BaseChecked:
    """After a question, the user may have mended the project, and committed that."""
    if found["setup"] or run["questions"]:
        found = {**found, "tree": snapshot(repo).tree}
    has_own_base = run["target"]["follows"] or run["task"] or run["mode"] == "fix"
    if run["questions"] and not has_own_base and (head := lookup(repo, "HEAD")) != run["base"]:
        found = {**found, "base": head, "base_tree": tree_of(repo, head)}
    return found


def _set_up(repo: Repo, run: Run, command: str) -> CheckResult:
    """It is there to install things, so it has the internet. An agent's code then gets no secret."""
    timeout, confined = run["settings"]["check_timeout"], run["settings"]["confined"]
    if run["mode"] == "fix" or is_only_a_checkpoint(repo, "HEAD"):
        return run_fetch(command, repo.root, timeout=timeout, confined=confined, hidden=hidden_from_checks())
    return checks.run_in_place(command, repo.root, timeout, confined, "warming")


def _with_gate(lab: Lab, run: Run, found: BaseChecked) -> BaseChecked:
    """What fails only in a trial tree is that tree's fault, if the base fails there too."""
    tree, base_tree = found["tree"], found["base_tree"]
    commands = _needed_at_the_start(lab, run, "gate", base_tree, tree)
    results, changed, in_place = _first_gate(lab, run, commands, base_tree, tree)
    base_gate = _not_passed(results)
    if in_place and tree != base_tree and not _not_passed(experiments.run_gate(lab, base_tree, commands)[0]):
        # The copy is sound, so the change needs a file that its commit would lack.
        results, in_place, base_gate = experiments.run_gate(lab, tree, commands)[0], None, []
    elif base_gate and tree != base_tree and not in_place:
        again = [result["command"] for result in base_gate if result["command"] in commands]
        base_gate = _not_passed(experiments.run_gate(lab, base_tree, again)[0])
    return {**found, "results": results, "changed": changed, "base_gate": base_gate, "in_place": in_place}


def _calibrated(lab: Lab, run: Run, found: BaseChecked) -> BaseChecked:
    """The gate before any writing."""
    found = _with_gate(lab, run, found)
    red = [
        result
        for result in proof.unproven(run, found["base_gate"])
        if result["command"] in proof.commands(run, "gate")
    ]
    if not (red and _may_try_more(lab, run, found["base"])):
        return found
    if need := needs.of_gate(lab, found["base_tree"], red):
        return {**found, "need": need}
    return _with_gate(lab, run, found)


def _may_try_more(lab: Lab, run: Run, base: str | None) -> bool:
    return lab.confined and not (run["settings"]["kept_confined"] or is_only_a_checkpoint(lab.repo, base))


def _needed_at_the_start(lab: Lab, run: Run, what: CheckKind, base_tree: str, tree: str) -> list[str]:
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


def _first_gate(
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
