"""Where a run's files and objects are."""

import shlex
from pathlib import Path

from graphcycle.app import bundles
from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.journal.locate import cache_folder
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.table import WRITE_MODES
from graphcycle.workspace.git import Repo
from graphcycle.workspace.git.head import current_branch


def cache(project: Project) -> Path:
    return cache_folder() / project.folder.name


def trial_store(project: Project) -> Path:
    return cache(project) / "trial"


def untouched(project: Project, root: Path | None = None) -> Repo:
    """The repository with its snapshots kept elsewhere, so that looking changes no byte of it."""
    return Repo(root or project.root, cache(project) / "objects")


def seen_by(project: Project, run: Run) -> Repo:
    """The run's work tree, or this one if that has gone, to look at whatever its branch."""
    bundles.bring_run(project, run)
    root = Path(run["root"])
    return untouched(project, root if root.exists() else None)


def repo_of(project: Project, run: Run) -> Repo:
    """Refused if a write run's work tree has gone, or has left its branch."""
    if run["mode"] not in WRITE_MODES:
        return seen_by(project, run)
    if run["far"]:
        raise Refused(f"The files of {run['id']} are in {run['root']}. Do that there.")
    if not (root := Path(run["root"])).exists():
        # The repository may have moved. Then the run goes on wherever its branch is checked out.
        root = project.root
        if current_branch(Repo(root)) != run["branch"]:
            raise Refused(
                f"The work tree has gone, but its commits are on {run['branch']}. Bring it back with "
                f"`git worktree add --force {shlex.quote(run['root'])} {run['branch']}`."
            )
    branch = current_branch(Repo(root))
    if branch != run["branch"] and not (branch and branch == run["next_branch"]):
        now = f"is on {branch}" if branch else "has a detached head"
        raise Refused(
            f"{root} {now}, but {run['id']} works on {run['branch']}. Run `git switch {run['branch']}` there."
        )
    return Repo(root)
