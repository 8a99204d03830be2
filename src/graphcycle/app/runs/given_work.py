"""The work that a user already has when a run starts: what joins the change, and what is left alone."""

import math
import os
from collections.abc import Callable, Collection
from typing import NamedTuple

from graphcycle.app import lookup
from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.rules.lengths import some_of
from graphcycle.rules.run import labels
from graphcycle.rules.run.facts import Opening
from graphcycle.rules.run.state import Run, last_written
from graphcycle.workspace import git
from graphcycle.workspace.git import Repo, private, tree_of
from graphcycle.workspace.git.blends import blended
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.git.head import current_branch
from graphcycle.workspace.secrets import masking, sources
from graphcycle.workspace.secrets.secret_files import is_secret
from graphcycle.workspace.versions import branches, checkpoints, unrelated
from graphcycle.workspace.versions.snapshot import snapshot

NAMED = 5
MOST_SEARCHED = 200


class Given(NamedTuple):
    tree: str
    secrets: list[str]
    remarks: list[str]


def taken(repo: Repo, base_tree: str, goal: str, belongs: Callable[[str], bool]) -> Given:
    """Edits to tracked files are built upon. So are untracked ones that `belongs` or the change asks for."""
    ordinary = (path for path in unrelated.untracked(repo) if not is_secret(repo.root / path))
    apart = [path for path in ordinary if not belongs(path) or sources.has_credential(repo.root, path)]
    private.pin(repo, apart, filled := sources.filled_in(repo.root))
    take_in(repo, base_tree, goal)
    tree, secrets = snapshot(repo)
    committed, remarks = tree_of(repo, "HEAD"), []
    masking.require_none_typed(repo, committed, tree)
    if tree != committed:
        remarks.append(
            f"It includes your uncommitted {some_of(changed_paths(repo, committed, tree), NAMED)}."
        )
    left = unrelated.left_alone(repo)
    withheld = {path for path in left[:MOST_SEARCHED] if sources.has_credential(repo.root, path)}
    withheld |= private.pins(repo).skipped.keys() & filled
    if alone := [path for path in left if path not in withheld]:
        remarks.append(f"It leaves your untracked {some_of(alone, NAMED)} alone, unless the change needs it.")
    if withheld:
        remarks.append(
            f"It leaves out what you wrote in {some_of(sorted(withheld), NAMED)}, for holding a credential. "
            "If that is no secret, commit it."
        )
    return Given(tree, secrets, remarks)


def take_in(repo: Repo, base_tree: str, goal: str = "", written_since: float = math.inf) -> None:
    """The untracked files that the change needs join it, unless they hold a credential."""
    unrelated.take_in(
        repo, base_tree, goal, written_since, lambda path: sources.has_credential(repo.root, path)
    )


def remarks_on_untracked(repo: Repo, changed: Collection[str]) -> list[str]:
    """What has become of the files that the run began by leaving alone."""
    remarks, pins = [], private.pins(repo)
    if joined := sorted(set(changed) & {git.path_text(os.fsencode(path)) for path in pins.joined}):
        remarks.append(f"It has taken in your untracked {some_of(joined, NAMED)}, which the change needs.")
    if edited := unrelated.edited(repo):
        remarks.append(
            f"Your untracked {some_of(edited, NAMED)} changed during the run, and is in no commit."
        )
    return remarks


def built_upon(project: Project, repo: Repo, started: Opening, base_tree: str, given: Given) -> Opening:
    is_edited = given.tree != base_tree
    own = _users_own(project, repo, given.tree) if is_edited else None
    return {
        **started,
        "base_tree": base_tree,
        "tree": given.tree,
        "secrets": given.secrets,
        "edited": is_edited,
        "target": {**started["target"], "given": own, "remarks": given.remarks},
    }


def _users_own(project: Project, repo: Repo, tree: str) -> str:
    """The given tree, less what the writer of an unfinished run has left in it."""
    earlier = lookup.latest(project.journal, labels.wrote_in(repo.root))
    if earlier is None or earlier["ended"] == "done":
        return tree
    before = earlier["target"]["given"] or earlier["base_tree"]
    written = last_written(earlier) or earlier["tree"]
    if not all(git.lookup(repo, f"{each}^{{tree}}") for each in (before, written)):
        return tree
    left = set(changed_paths(repo, before, written)) - set(changed_paths(repo, written, tree))
    return blended(repo, tree, before, left.__contains__, lambda path, now, then: then)


def not_taken(repo: Repo) -> list[str]:
    """For a run in a worktree of its own."""
    edited = set(changed_paths(repo, tree_of(repo, "HEAD"), snapshot(repo).tree))
    if tracked := sorted(edited - set(unrelated.untracked(repo))):
        return [
            f"It works in a separate worktree, WITHOUT your uncommitted edits to {some_of(tracked, NAMED)}."
        ]
    return []


def require_a_start(status: branches.Status, in_worktree: bool = False) -> None:
    if status.head is None:
        raise Refused(
            "This repository has no commit yet, so there is no base to compare with. Make one first."
        )
    if status.operation and not in_worktree:
        raise Refused(f"A {status.operation} is in progress. Finish or abort it, or use --worktree.")


def commit(repo: Repo, run: Run) -> str:
    """The first commit of a run that began with the user's work, on the run's own branch. Safe to repeat."""
    branch = run["next_branch"]
    assert branch is not None
    if current_branch(repo) != branch:
        if branches.free_name(repo, branch) != branch:
            raise Refused(f"A branch {branch} has been made meanwhile. Rename it, then try again.")
        branches.create_branch(repo, branch)
    subject = run["goal"].splitlines()[0][:72]
    return checkpoints.checkpoint(
        repo, branch, run["tree"], subject, {"Run": run["id"], "Cycle-State": "GIVEN"}
    )
