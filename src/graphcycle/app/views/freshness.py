"""Whether a finished run's verdict is still about the files as they are."""

from graphcycle.app.project import Project
from graphcycle.app.views import run_view
from graphcycle.app.views.shapes import RunView
from graphcycle.errors import Refused
from graphcycle.rules.run.state import Run


def _unreviewed(project: Project, run: Run) -> list[str]:
    # Imported here, so that `show` pays for git only when there is a review to compare.
    from graphcycle.app.runs import repos
    from graphcycle.workspace import git
    from graphcycle.workspace.git.changes import changed_paths
    from graphcycle.workspace.versions.snapshot import snapshot

    target = run["target"]
    if target["commits"] and (run["round"] == 1 or not target["in_work_tree"]):
        return []
    repo = repos.seen_by(project, run)
    try:
        if target["in_work_tree"]:
            tree = snapshot(repo, with_unrelated=run["mode"] == "review").tree
        else:
            tree = git.tree_of(repo, target["branch"])
    except Refused as refusal:
        return [f"(not known: {refusal})"]
    if tree == run["tree"]:
        return []
    kept = git.lookup(repo, f"{run['tree']}^{{tree}}")
    return (changed_paths(repo, run["tree"], tree) if kept else []) or ["(files that cannot be named)"]


def fresh_view(project: Project, run: Run, session: str | None = None) -> RunView:
    """The run object. For a finished run about code, it also names what has changed since."""
    finished = run["mode"] != "plan" and run["ended"] == "done" and not run["far"]
    return run_view.view(project, run, session, _unreviewed(project, run) if finished else None)
