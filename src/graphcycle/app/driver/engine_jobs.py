"""The jobs that the engine does with git alone. Each is safe to repeat after a crash."""

from collections.abc import Callable

from graphcycle.app.driver.inspection import inspect
from graphcycle.app.runs import given_work
from graphcycle.app.runs.plan_file import publish
from graphcycle.errors import Refused
from graphcycle.rules.run.jobs import Committed, EngineResult, Job, Looked
from graphcycle.rules.run.state import Run
from graphcycle.workspace.git import Repo, tree_of
from graphcycle.workspace.versions import checkpoints
from graphcycle.workspace.versions.drift import changed_since
from graphcycle.workspace.versions.snapshot import snapshot


def checkpoint(repo: Repo, run: Run, job: Job) -> Committed:
    if run["next_branch"]:
        return {"commit": given_work.commit(repo, run)}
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
    job.__name__: job for job in (inspect, checkpoint, look, publish)
}
