"""Keeping every state of the user's files, and telling their edits from a writer's."""

import os
from collections.abc import Callable
from contextlib import suppress

from graphcycle.app.project import Project
from graphcycle.app.runs.repos import trial_store
from graphcycle.errors import Refused
from graphcycle.rules.run.facts import Finished
from graphcycle.rules.run.jobs import EngineResult, Job, SeatResult
from graphcycle.rules.run.seats import SESSION, Seat
from graphcycle.rules.run.shapes import Kept
from graphcycle.rules.run.state import Run, last_written
from graphcycle.rules.run.table import WRITE_MODES
from graphcycle.workspace.git import Repo, folders, path_text, private, tree_of
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.secrets import ignored, masking
from graphcycle.workspace.versions import checkpoints
from graphcycle.workspace.versions.snapshot import snapshot


def around(project: Project, repo: Repo, run: Run, job: Job, do: Callable[[Run], Finished]) -> Finished:
    """Do a driver's job. Its outcome then also says what was kept."""
    if run["mode"] not in WRITE_MODES:
        return do(run)
    if job["step"] == "baseline":
        _keep_the_start(project, repo, run)
    if job["step"] == "write":
        finished, kept = _write(repo, run, do)
    else:
        finished = do(run)
        kept = after(repo, run, finished)
    if job["step"] in ("write", "inspect"):
        # A paid reply must not be lost for want of a copy. The next inspection tries again.
        with suppress(Refused):
            kept += _keep_untracked(project, repo, run)
    return {**finished, "kept": kept}


def after(repo: Repo, run: Run, finished: Finished) -> list[Kept]:
    """The edits that a job has come upon. The end of triage is the last look before a session writes."""
    step = finished["job"]["step"]
    if step == "triage" and run["mode"] in WRITE_MODES and run["seats"]["writer"]["agent"] == SESSION:
        return _keep_edits(repo, run, _tree(repo))
    if step in ("baseline", "inspect") and "result" in finished:
        return _keep_edits(repo, run, tree_in(finished["result"]))
    return []


def users_edits(repo: Repo, run: Run, tree: str) -> list[str]:
    """What differs from the files as the last writer left them. Empty if git could not take those."""
    before = _before(run)
    return changed_paths(repo, before, tree) if before and before != tree else []


def _before(run: Run) -> str | None:
    return last_written(run) if run["written"] else run["tree"]


def tree_in(result: EngineResult | SeatResult | None) -> str | None:
    """The tree that a writer left, or that the engine found."""
    match result:
        case {"tree": str(tree)}:
            return tree
    return None


def _keep_the_start(project: Project, repo: Repo, run: Run) -> None:
    """Before the setup commands or a session can write."""
    from graphcycle.workspace.trial.rescue import remember

    if run["tree"] != tree_of(repo, "HEAD"):
        checkpoints.keep(repo, run["tree"], run["id"])
    in_reach = [repo.root / name for name in private.pins(repo).unrelated]
    if _is_in_users_tree(run) and not _is_confined(run["seats"]["writer"]):
        in_reach += ignored.data(repo.root)
    remember(repo.root, trial_store(project), _left_alone(run), in_reach)


def _is_confined(seat: Seat) -> bool:
    return seat["agent"] != SESSION and (not seat["command"] or "acp" in seat)


def _is_in_users_tree(run: Run) -> bool:
    return not run["task"] and run["root"] == run["origin"]


def _left_alone(run: Run) -> str:
    """The name under which the user's untracked files that a writer can reach are captured."""
    return f"left alone by {run['id']} at {run['started_at']}"


def _write(repo: Repo, run: Run, do: Callable[[Run], Finished]) -> tuple[Finished, list[Kept]]:
    # This mark outlasts a driver that is killed, so that half a call's work is not taken for the user's.
    mark, call = folders(repo).own / "graphcycle" / "writing", f"{run['id']} {run['visit']} "
    is_resumed = mark.exists() and (earlier := mark.read_text()).startswith(call)
    # A writer may be told to put right only what a writer did.
    found = _tree(repo) if is_resumed or not _before(run) else snapshot(repo).tree
    kept = _keep_edits(repo, run, earlier.removeprefix(call) if is_resumed else found)
    if found and found != tree_of(repo, "HEAD"):
        checkpoints.keep(repo, found, run["id"])
    if not is_resumed:
        mark.parent.mkdir(exist_ok=True)
        mark.write_text(call + (found or ""))
    finished = do({**run, "kept": [*run["kept"], *kept]})
    result = finished["result"] if "result" in finished else None
    if not result:
        private.follow_moves(repo)
    finished["found"], finished["left"] = found, tree_in(result) or _tree(repo)
    with suppress(Refused, FileNotFoundError):
        private.note_made(repo, mark.stat().st_mtime_ns)
    mark.unlink(missing_ok=True)
    return finished, kept


def _tree(repo: Repo) -> str | None:
    """None if git cannot take it, which the writer may still put right."""
    with suppress(Refused):
        return snapshot(repo).tree
    return None


def _keep_edits(repo: Repo, run: Run, tree: str | None) -> list[Kept]:
    if not tree or not (paths := users_edits(repo, run, tree)):
        return []
    masking.require_none_typed(repo, _before(run) or tree, tree)
    return [Kept(what="edits", where=checkpoints.keep(repo, tree, run["id"]), paths=paths)]


def _keep_untracked(project: Project, repo: Repo, run: Run) -> list[Kept]:
    """They enter no commit, so their old content goes to a folder. A worktree of ours has only copies."""
    from graphcycle.workspace.trial.rescue import LARGEST_CHANGED, rescue

    if not run["environment"] or not _is_in_users_tree(run):
        return []
    folder = project.folder / "stash" / run["id"]
    store = trial_store(project)
    names = rescue(repo.root, store, _left_alone(run), folder)
    names += rescue(repo.root, store, run["environment"], folder, LARGEST_CHANGED)
    paths = [path_text(os.fsencode(name)) for name in names]
    return [Kept(what="untracked", where=str(folder), paths=paths)] if paths else []
