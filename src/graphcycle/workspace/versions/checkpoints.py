"""Local commits of a named tree, and going back to one without losing anything."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from graphcycle.errors import Refused
from graphcycle.workspace.git import (
    GITLINK,
    Repo,
    git,
    line,
    lookup,
    path_bytes,
    private,
    records,
    resolve,
    submodule,
    tree_of,
)
from graphcycle.workspace.git.changes import Pair, own_pairs
from graphcycle.workspace.git.head import current_branch, require_no_operation
from graphcycle.workspace.git.index import Writing, with_entries, writing
from graphcycle.workspace.versions.snapshot import STAND_IN, snapshot

FALLBACK_IDENTITY = {"user.name": "graphcycle", "user.email": "graphcycle@localhost"}


def checkpoint(repo: Repo, branch: str, tree: str, subject: str, trailers: dict[str, str]) -> str:
    """Commit exactly this tree on top of HEAD, whatever the files hold by now. Safe to repeat."""
    if repo.store:
        raise ValueError("A commit cannot rest on objects in a separate store.")
    with writing(repo, branch) as index:
        _require_branch(repo, branch)
        if staged := _with_staged(repo, tree):
            trailers = {**trailers, "Staged-Version": keep(repo, staged, "staged")}
        git(repo, "read-tree", "--reset", "-i", tree, env=index.env)
        return _commit(repo, index, branch, tree, _message(subject, trailers))


def restore(repo: Repo, branch: str, commit: str) -> str | None:
    """Make the files those of a commit, in a new commit. None if they already are.

    Uncommitted work is committed first, and before that what was staged, if that differs.
    """
    commit = resolve(repo, commit)
    wanted, present = tree_of(repo, commit), snapshot(repo).tree
    moves = list(_plan_moves(repo, present, wanted))
    if staged := _with_staged(repo, present):
        checkpoint(repo, branch, staged, f"Save staged work before restoring {commit[:12]}", {})
    checkpoint(repo, branch, present, f"Save uncommitted work before restoring {commit[:12]}", {})
    if present == wanted:
        return None
    with writing(repo, branch) as index:
        _require_branch(repo, branch)
        git(repo, "read-tree", "-m", "-u", present, wanted, env=index.env)
        for inner, oid in moves:
            git(inner, "checkout", "--quiet", "--detach", oid)
        return _commit(repo, index, branch, wanted, _message(f"Restore {commit[:12]}", {"Restores": commit}))


def keep(repo: Repo, tree: str, owner: str) -> str:
    """A ref that holds this state of the files, as a commit on top of HEAD. Safe to repeat."""
    ref = f"refs/graphcycle/kept/{owner}/{tree[:12]}"
    if not lookup(repo, ref):
        parents = list(filter(None, [lookup(repo, "HEAD")]))
        git(repo, "update-ref", ref, commit_tree(repo, tree, "Keep uncommitted work\n", parents))
    return ref


def commit_tree(repo: Repo, tree: str, message: str, parents: Sequence[str], sign: bool = False) -> str:
    """A commit that no branch names yet. It is the user's, as far as git knows who that is."""
    options = [word for parent in parents for word in ("-p", parent)]
    text = message.encode(errors="backslashreplace")
    return line(
        git(
            repo,
            "commit-tree",
            "--gpg-sign" if sign else "--no-gpg-sign",
            *options,
            tree,
            stdin=text,
            settings=_identity(repo),
        )
    )


def _with_staged(repo: Repo, tree: str) -> str | None:
    """The tree with the versions that only the index holds. None if there are none."""

    def staged_against(other: str) -> dict[bytes, list[bytes]]:
        options = ("--cached", "-z", "--no-renames", "--ita-invisible-in-index", "--diff-filter=AMT")
        fields = records(git(repo, "diff-index", *options, other, "--"))
        return {path: header.split() for header, path in zip(fields[::2], fields[1::2], strict=True)}

    staged = staged_against(tree_of(repo, lookup(repo, "HEAD")))
    skipped, entries = private.pins(repo).skipped if staged else {}, b""
    for path, (_, mode, _, oid, status) in (staged_against(tree) if staged else {}).items():
        name = os.fsdecode(path)
        is_private = name in skipped or (status == b"A" and (repo.root / name).is_file())
        if path in staged and mode != GITLINK and not is_private:
            entries += b"%s %s\t%s\0" % (mode, oid, path)
    return with_entries(repo, tree, entries) if entries else None


def _plan_moves(repo: Repo, present: str, wanted: str) -> Iterator[tuple[Repo, str]]:
    """The submodules to move, at any depth. Refuses now what would fail halfway, or lose a file."""
    differences = list(own_pairs(repo, present, wanted))
    _require_free_paths(repo, differences)
    for inner, oid in _submodules(differences):
        yield inner, oid
        yield from _plan_moves(inner, tree_of(inner, "HEAD"), tree_of(inner, oid))


def _commit(repo: Repo, index: Writing, branch: str, tree: str, message: str) -> str:
    ref = f"refs/heads/{branch}"
    head = lookup(repo, ref)
    head_tree = tree_of(repo, head)
    # Without fresh file times in the index, every later look would read the changed files again.
    git(repo, "update-index", "-q", "--ignore-submodules", "--refresh", env=index.env)
    if head and head_tree == tree:
        return head
    for inner, oid in _submodules(list(own_pairs(repo, head_tree, tree))):
        if git(inner, "cat-file", "commit", oid, allow=[128]).endswith(STAND_IN.encode()):
            raise Refused(
                f"The submodule {inner.root} has uncommitted changes, which a commit here would lack. "
                "Commit them in the submodule, then try again."
            )
    commit = commit_tree(repo, tree, message, [head] if head else [])
    git(repo, "update-ref", "-m", "graphcycle: checkpoint", ref, commit, head or "", pass_fds=[index.guard])
    return commit


def _require_branch(repo: Repo, branch: str) -> None:
    require_no_operation(repo)
    if (current := current_branch(repo)) != branch:
        raise Refused(
            f"{repo.root} is on {current or 'a detached HEAD'}, not on {branch}. "
            f"Run `git switch {branch}`, then try again."
        )


def _submodules(differences: list[Pair]) -> list[tuple[Repo, str]]:
    """The checked-out submodules that change, each with its new commit."""
    return [
        (inner, pair.new.oid)
        for pair in differences
        if pair.new
        and pair.new.mode == GITLINK
        and (inner := submodule(pair.repo, path_bytes(pair.new.path)))
    ]


def _require_free_paths(repo: Repo, differences: list[Pair]) -> None:
    """Git overwrites ignored files without a word, and no commit holds those or the secret ones."""

    def file(path: str) -> Path:
        return repo.root / os.fsdecode(path_bytes(path))

    saved = {file(pair.old.path) for pair in differences if pair.old}
    for pair in differences:
        if pair.new is None:
            continue
        target = file(pair.new.path)
        above = target.parents[: pair.new.path.count("/")]
        below = target.rglob("*") if pair.new.mode != GITLINK and not target.is_symlink() else ()
        if any(path in saved for path in above):
            continue
        for path in (target, *above, *below):
            if path not in saved and (path.is_symlink() or path.is_file()):
                raise Refused(f"Restoring would overwrite {path}, which no commit holds. Move it away first.")


def _identity(repo: Repo) -> list[str]:
    known = git(repo, "config", "--get-regexp", r"^user\.(name|email)$", ".", allow=[1]).split()
    return [f"{key}={value}" for key, value in FALLBACK_IDENTITY.items() if key.encode() not in known]


def _message(subject: str, trailers: dict[str, str]) -> str:
    def one_line(text: str) -> str:
        return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", text).strip()

    # A line that starts with three dashes would end the message for `git interpret-trailers`.
    title = one_line(subject).lstrip("-# ") or "Checkpoint"
    lines = "".join(
        f"{re.sub('[^A-Za-z0-9]+', '-', key)}: {one_line(text)}\n" for key, text in trailers.items()
    )
    return f"{title}\n\n{lines}" if lines else f"{title}\n"
