"""Following a repository that has moved: mend git's links, and record where each work tree is now."""

import os
from functools import cache, partial
from pathlib import Path

from graphcycle import locks
from graphcycle.journal import locate
from graphcycle.journal.store import Store
from graphcycle.rules.board.events import WorktreeMade
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.run.facts import Relocated
from graphcycle.rules.run.fold import RUN
from graphcycle.workspace.git import Repo, git, pointed_to

BATCH = 100


def follow(folder: Path, journal: Store, git_folder: Path) -> None:
    """Safe to repeat: the note of the move stays until all is done."""
    note = folder / locate.MOVED_FILE
    with open(folder / "following", "w") as turn:
        locks.lock(turn.fileno())
        if not note.exists():
            return
        for old in map(os.fsdecode, note.read_bytes().split(b"\0")[:-1]):
            _follow(journal, Path(old), git_folder)
        note.unlink()


def _follow(journal: Store, old_git_folder: Path, git_folder: Path) -> None:
    now = cache(partial(_whereabouts, old_git_folder.parent, git_folder.parent))
    linked = [Path(now(str(pointed_to(link).parent))) for link in git_folder.glob("worktrees/*/gitdir")]
    if own := [str(root) for root in linked if _has_lost_its_repository(root)]:
        git(Repo(git_folder.parent), "worktree", "repair", *own, allow=[1])
    for task in journal.find(TASK):
        if (was := task["worktree"]) and task["branch"] and task["base"] and now(was) != was:
            moved = WorktreeMade(branch=task["branch"], worktree=now(was), base=task["base"])
            with journal.write() as tx:
                tx.append(TASK, task["id"], ("worktree_made", moved))
    after = 0
    while runs := journal.find(RUN, after=after, limit=BATCH):
        after = journal.events(RUN, runs[-1]["id"])[0].seq
        with journal.write() as tx:
            for run in runs:
                place = Relocated(root=now(run["root"]), origin=now(run["origin"]))
                if (place["root"], place["origin"]) != (run["root"], run["origin"]):
                    tx.append(RUN, run["id"], ("relocated", place))


def _has_lost_its_repository(root: Path) -> bool:
    """Git would as readily take over a work tree that is another repository's."""
    return (root / ".git").is_file() and not pointed_to(root / ".git").exists()


def _whereabouts(old: Path, new: Path, recorded: str) -> str:
    """Where a work tree is, now that the main one has gone from `old` to `new`."""
    path = Path(recorded)
    if not path.is_absolute():
        return recorded  # It is on another machine.
    if path == old:
        return str(new)
    if path.exists():
        return recorded
    # Any folder above the repository may be the one that was moved.
    for old_top, new_top in zip((old, *old.parents), (new, *new.parents), strict=False):
        if path.is_relative_to(old_top) and (moved := new_top / path.relative_to(old_top)).exists():
            return str(moved)
    # One of ours that was deleted is made again beside the repository.
    if path.parent == Path(f"{old}.worktrees"):
        return f"{new}.worktrees/{path.name}"
    return recorded
