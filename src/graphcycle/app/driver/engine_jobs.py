"""The jobs that the engine does itself. Each is safe to repeat after a crash."""

from collections.abc import Callable, Sequence

from graphcycle.app.driver.inspection import inspect
from graphcycle.app.runs import checks
from graphcycle.app.runs.plan_file import publish
from graphcycle.errors import Refused
from graphcycle.rules.checks import CheckResult
from graphcycle.rules.run import proof
from graphcycle.rules.run.jobs import BaseChecked, Checked, Committed, EngineResult, Job, Looked
from graphcycle.rules.run.state import Run
from graphcycle.workspace import sandbox
from graphcycle.workspace.git import Repo, checkpoints, lookup, tree_of
from graphcycle.workspace.git.drift import changed_since
from graphcycle.workspace.git.snapshot import snapshot


def _run(repo: Repo, run: Run, commands: Sequence[str]) -> list[CheckResult]:
    settings = run["settings"]
    return checks.run_all(
        commands, repo.root, settings["check_timeout"], settings["confined"], settings["tolerate_base"]
    )


def _checked(repo: Repo, run: Run, commands: Sequence[str], tree: str) -> Checked:
    results = _run(repo, run, commands)
    return {"results": results, "changed": changed_since(repo, tree) if results else []}


def baseline(repo: Repo, run: Run, job: Job) -> BaseChecked:
    found = BaseChecked(
        no_sandbox=False,
        setup=[],
        tests=[],
        results=[],
        changed=[],
        tree=run["tree"],
        base=run["base"],
        base_tree=run["base_tree"],
    )
    if run["settings"]["confined"] and not sandbox.available(repo.root):
        return {**found, "no_sandbox": True}
    found["setup"] = _run(repo, run, run["setup"])
    if any(result["outcome"] != "passed" for result in found["setup"]):
        return found
    # After a question, the user may have mended the project, and committed that.
    if found["setup"] or run["questions"]:
        found["tree"] = snapshot(repo).tree
    if run["questions"] and not run["target"]["follows"] and (head := lookup(repo, "HEAD")) != run["base"]:
        found["base"], found["base_tree"] = head, tree_of(repo, head)
    if run["settings"]["tolerate_base"]:
        found["tests"] = _run(repo, run, proof.commands(run, "test"))
    return {**found, **_checked(repo, run, proof.commands(run, "gate"), found["tree"])}


def gate(repo: Repo, run: Run, job: Job) -> Checked:
    return _checked(repo, run, proof.commands(run, "gate"), run["tree"])


def tests(repo: Repo, run: Run, job: Job) -> Checked:
    return _checked(repo, run, proof.test_commands(run), run["tree"])


def checkpoint(repo: Repo, run: Run, job: Job) -> Committed:
    assert run["branch"] is not None
    what = f"Address {', '.join(job['ids'])}" if job["ids"] else run["goal"].splitlines()[0].lstrip("# ")
    trailers = {
        "Run": run["id"],
        "Round": str(run["round"]),
        "Findings": ", ".join(job["ids"]) or "none",
        "Cycle-State": "CHECKPOINT",
    }
    try:
        return {"commit": checkpoints.checkpoint(repo, run["branch"], run["tree"], what[:72], trailers)}
    except Refused:
        # Mending the cause, such as by a commit in a submodule, may have made another tree.
        if changed_since(repo, run["tree"]):
            return {"commit": None}
        raise


def look(repo: Repo, run: Run, job: Job) -> Looked:
    """What is called done is the branch, so its tip must hold the files too."""
    return {"tree": snapshot(repo).tree, "committed": tree_of(repo, "HEAD")}


ENGINE_JOBS: dict[str, Callable[[Repo, Run, Job], EngineResult]] = {
    job.__name__: job for job in (baseline, inspect, gate, tests, checkpoint, look, publish)
}
