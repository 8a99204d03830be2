"""The jobs that run the project's own code, or that wait. Each is safe to repeat after a crash."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from graphcycle.app.driver import gating
from graphcycle.app.private_paths import hidden_from_checks
from graphcycle.app.runs import checks
from graphcycle.errors import Refused
from graphcycle.rules.checks import CheckResult
from graphcycle.rules.events import Nothing
from graphcycle.rules.experiments import Experiments, Probed, Reproduction
from graphcycle.rules.run import proof
from graphcycle.rules.run.jobs import BaseChecked, Captured, Checked, EngineResult, Job, Reproduced
from graphcycle.rules.run.replies import Repro
from graphcycle.rules.run.state import Run
from graphcycle.workspace import experiments, sandbox, trial
from graphcycle.workspace.checks import run_fetch
from graphcycle.workspace.experiments import Lab, needs
from graphcycle.workspace.git import Repo, folders, lookup, tree_of
from graphcycle.workspace.git.base_branch import is_only_a_checkpoint
from graphcycle.workspace.git.snapshot import snapshot
from graphcycle.workspace.processes import activity


class Site(NamedTuple):
    repo: Repo
    store: Path
    unwanted: threading.Event
    """Set once the run no longer waits for this job."""


def _captured(site: Site, run: Run) -> str:
    """Asked to mend the environment, a user does so in their own work tree, wherever the run is."""
    users_tree = folders(site.repo).main_tree if run["task"] else Path(run["origin"])
    if (
        run["questions"]
        and users_tree
        and users_tree.exists()
        and (run["task"] or run["origin"] != run["root"])
    ):
        trial.top_up(site.repo.root, users_tree)
    return trial.capture(site.repo.root, site.store)


def _lab(site: Site, run: Run) -> Lab:
    environment = run["environment"] or _captured(site, run)
    settings = run["settings"]
    return Lab(
        site.repo,
        site.store,
        environment,
        settings["check_timeout"],
        settings["confined"],
        hidden_from_checks(),
        in_place=run["in_place"] is not None,
        reach=checks.reach(settings["internet"]),
        has_new_packages=bool(proof.new_packages(run)),
    )


def capture(site: Site, run: Run, job: Job) -> Captured:
    return {"environment": _captured(site, run)}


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
    commands = gating.needed_at_the_start(lab, run, "gate", base_tree, tree)
    results, changed, in_place = gating.calibrate(lab, run, commands, base_tree, tree)
    if in_place and tree != base_tree and not _not_passed(experiments.run_gate(lab, base_tree, commands)[0]):
        # The copy is sound, so the change needs a file that its commit would lack.
        results, in_place = experiments.run_gate(lab, tree, commands)[0], None
    base_gate = _not_passed(results)
    if base_gate and tree != base_tree and not in_place:
        again = [result["command"] for result in base_gate if result["command"] in commands]
        base_gate = _not_passed(experiments.run_gate(lab, base_tree, again)[0])
    return {**found, "results": results, "changed": changed, "base_gate": base_gate, "in_place": in_place}


def _calibrated(lab: Lab, run: Run, found: BaseChecked) -> BaseChecked:
    """The checks before any writing."""
    base_tree = found["base_tree"]
    suite = gating.needed_at_the_start(lab, run, "test", base_tree, found["tree"])
    may_try_more = lab.confined and not (
        run["settings"]["kept_confined"] or is_only_a_checkpoint(lab.repo, found["base"])
    )
    found = _with_gate(lab, run, found)
    red = [
        result
        for result in proof.unproven(run, found["base_gate"])
        if result["command"] in proof.commands(run, "gate")
    ]
    if red and may_try_more:
        if need := needs.of_gate(lab, base_tree, red):
            return {**found, "need": need}
        found = _with_gate(lab, run, found)
    if proof.unproven(run, found["base_gate"]):
        return found
    if may_try_more and (need := needs.of_tests(lab, base_tree, suite)):
        return {**found, "need": need}
    return {**found, "in_place": experiments.baseline(lab, base_tree, suite)["in_place"] or found["in_place"]}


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
    if settings["confined"] and (problem := sandbox.problem(root, hidden_from_checks())):
        return {**found, "no_sandbox": problem}
    if run["origin"] != run["root"] and Path(run["origin"]).exists():
        trial.equip(root, Path(run["origin"]), confined=settings["confined"], hidden=hidden_from_checks())
    found["setup"] = [_set_up(site.repo, run, command) for command in run["setup"]]
    if _not_passed(found["setup"]):
        return found
    lab = _lab(site, run)._replace(in_place=False)
    return _calibrated(lab, run, {**_starting_point(site.repo, run, found), "environment": lab.environment})


def gate(site: Site, run: Run, job: Job) -> Checked:
    return gating.gate(_lab(site, run), run)


def tests(site: Site, run: Run, job: Job) -> Experiments:
    suite, criteria = proof.due(run, "test"), proof.criteria_commands(run)
    return experiments.examine(
        _lab(site, run), run["base_tree"], run["tree"], suite, criteria, run["target"]["given"]
    )


def probe(site: Site, run: Run, job: Job) -> Probed:
    found = proof.experiments(run)
    assert found is not None
    return experiments.probe(
        _lab(site, run),
        run["base_tree"],
        run["tree"],
        proof.due(run, "test"),
        proof.criteria_commands(run),
        found,
        site.unwanted,
        run["settings"]["probe_seconds"],
    )


def _reproduction(lab: Lab, tree: str, repro: Repro) -> Reproduction:
    files = {file["path"]: file["text"] for file in repro["files"]}
    try:
        result = experiments.reproduce(lab, tree, files, repro["command"])
    except Refused as refusal:
        return Reproduction(tree=tree, outcome="cannot run", output=str(refusal))
    ran_no_test = "tally" in result and not (result["tally"]["passed"] or result["tally"]["failed"])
    if result["outcome"] in ("missing", "denied") or ran_no_test:
        return Reproduction(tree=tree, outcome="cannot run", output=result["output"])
    passes = result["outcome"] == "passed"
    return Reproduction(tree=tree, outcome="passes" if passes else "fails", output=result["output"])


def reproduce(site: Site, run: Run, job: Job) -> Reproduced:
    lab = _lab(site, run)
    return {
        "by_finding": {
            finding["id"]: _reproduction(lab, run["tree"], finding["repro"])
            for finding in run["findings"]
            if finding["id"] in job["ids"] and finding["repro"]
        }
    }


def wait(site: Site, run: Run, job: Job) -> Nothing:
    """By the wall clock, which goes on while the machine sleeps."""
    until = run["not_before"] or 0
    activity.say(f"for the usage limit to end, at {time.strftime('%H:%M', time.localtime(until))}")
    while time.time() < until and not site.unwanted.wait(1):
        pass
    return Nothing()


CHECK_JOBS: dict[str, Callable[[Site, Run, Job], EngineResult]] = {
    job.__name__: job for job in (baseline, capture, gate, tests, probe, reproduce, wait)
}
