"""The jobs that run the project's own code, or that wait. Each is safe to repeat after a crash."""

import time
from collections.abc import Callable

from graphcycle.app.driver import gating
from graphcycle.app.driver.baseline import base_tests, baseline
from graphcycle.app.driver.site import Site, captured, lab_for
from graphcycle.errors import Refused
from graphcycle.rules.events import Nothing
from graphcycle.rules.experiments import Experiments, Probed, Reproduction
from graphcycle.rules.run import proof
from graphcycle.rules.run.jobs import Captured, Checked, EngineResult, Job, Reproduced
from graphcycle.rules.run.replies import Repro
from graphcycle.rules.run.state import Run
from graphcycle.workspace import experiments
from graphcycle.workspace.experiments import Lab
from graphcycle.workspace.processes import activity


def capture(site: Site, run: Run, job: Job) -> Captured:
    return {"environment": captured(site, run)}


def gate(site: Site, run: Run, job: Job) -> Checked:
    return gating.gate(lab_for(site, run), run)


def tests(site: Site, run: Run, job: Job) -> Experiments:
    suite, criteria = proof.due(run, "test"), proof.criteria_commands(run)
    return experiments.examine(
        lab_for(site, run), run["base_tree"], run["tree"], suite, criteria, run["target"]["given"]
    )


def probe(site: Site, run: Run, job: Job) -> Probed:
    found = proof.experiments(run)
    assert found is not None
    return experiments.probe(
        lab_for(site, run),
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
    lab = lab_for(site, run)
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
    job.__name__: job for job in (baseline, base_tests, capture, gate, tests, probe, reproduce, wait)
}
