"""The jobs that the engine does itself. Each is safe to repeat after a crash."""

from collections.abc import Callable, Sequence

from graphcycle.app.driver.inspection import inspect
from graphcycle.app.runs import checks
from graphcycle.app.runs.plan_file import publish
from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.rules.run import proof
from graphcycle.rules.run.state import Job, Run
from graphcycle.workspace import sandbox
from graphcycle.workspace.git import Repo, lookup, tree_of
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.git.checkpoints import checkpoint as commit
from graphcycle.workspace.git.snapshot import snapshot


def changed_since(repo: Repo, tree: str) -> list[str]:
    now = snapshot(repo).tree
    return [] if now == tree else changed_paths(repo, tree, now) or ["(the tree's structure)"]


def _run(repo: Repo, run: Run, commands: Sequence[str] | None) -> list[Json]:
    settings = run["settings"]
    return checks.run_all(
        commands or (), repo.root, settings["check_timeout"], settings["confined"], settings["tolerate_base"]
    )


def _checked(repo: Repo, run: Run, commands: Sequence[str] | None, tree: str) -> Json:
    results = _run(repo, run, commands)
    return {"results": results, "changed": changed_since(repo, tree) if results else []}


def baseline(repo: Repo, run: Run, job: Job) -> Json:
    if run["settings"]["confined"] and not sandbox.available(repo.root):
        return {"no_sandbox": True}
    setup = _run(repo, run, run["setup"])
    if any(each["outcome"] != "passed" for each in setup):
        return {"setup": setup}
    # After a question, the user may have mended the project, and committed that.
    tree = snapshot(repo).tree if setup or run["questions"] else run["tree"]
    head = lookup(repo, "HEAD") if run["questions"] and "follows" not in run["target"] else run["base"]
    base = {"base": head, "base_tree": tree_of(repo, head)} if head != run["base"] else {}
    tests = _run(repo, run, run["checks"]["test"]["commands"]) if run["settings"]["tolerate_base"] else []
    return {
        "setup": setup,
        "tests": tests,
        "tree": tree,
        "base": base,
        **_checked(repo, run, run["checks"]["gate"]["commands"], tree),
    }


def gate(repo: Repo, run: Run, job: Job) -> Json:
    return _checked(repo, run, run["checks"]["gate"]["commands"], run["tree"])


def tests(repo: Repo, run: Run, job: Job) -> Json:
    return _checked(repo, run, proof.test_commands(run), run["tree"])


def checkpoint(repo: Repo, run: Run, job: Job) -> Json:
    assert run["branch"] is not None
    what = f"Address {', '.join(job['ids'])}" if job["ids"] else run["goal"].splitlines()[0].lstrip("# ")
    trailers = {
        "Run": run["id"],
        "Round": str(run["round"]),
        "Findings": ", ".join(job["ids"]) or "none",
        "Cycle-State": "CHECKPOINT",
    }
    try:
        return {"commit": commit(repo, run["branch"], run["tree"], what[:72], trailers)}
    except Refused:
        # Mending the cause, such as by a commit in a submodule, may have made another tree.
        if changed_since(repo, run["tree"]):
            return {"commit": None}
        raise


def look(repo: Repo, run: Run, job: Job) -> Json:
    """What is called done is the branch, so its tip must hold the files too."""
    return {"tree": snapshot(repo).tree, "committed": tree_of(repo, "HEAD")}


EFFECTS: dict[str, Callable[[Repo, Run, Job], Json]] = {
    effect.__name__: effect for effect in (baseline, inspect, gate, tests, checkpoint, look, publish)
}
