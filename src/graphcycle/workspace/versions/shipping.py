"""The commit that takes the place of a branch's checkpoints, and merging it without a code host."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.rules.lengths import some_of
from graphcycle.workspace.git import Repo, contains, git, line, lookup, merge_base, records, remotes, tree_of
from graphcycle.workspace.git.head import require_no_operation
from graphcycle.workspace.versions.branches import checked_out_at
from graphcycle.workspace.versions.checkpoints import commit_tree

RECENT = 20


class Conflicting(Refused):
    def __init__(self, branch: str, tip: str, paths: list[str]) -> None:
        super().__init__(
            f"It conflicts with {branch} in {some_of(paths, 10)}, so nothing was merged. "
            f"Run `git merge {branch}` on its branch, resolve that, and have the result checked."
        )
        self.tip, self.paths = tip, paths


class Message(NamedTuple):
    subject: str
    body: str
    trailers: list[str]


def users_messages(repo: Repo, base: str, head: str) -> Iterator[Message]:
    """Oldest first. Our own commits are known by their trailers."""
    shape = "--format=%s%x00%b%x00%(trailers)"
    fields = git(repo, "log", "-z", "--reverse", "--no-merges", shape, head, f"^{base}", "--")
    texts = iter(field.decode(errors="replace").strip() for field in records(fields))
    for subject, body, trailers in zip(texts, texts, texts, strict=True):
        if not re.search(r"(?m)^(Run: R\d|Restores: )", trailers):
            yield Message(subject, body.removesuffix(trailers).strip(), trailers.splitlines())


def last_pushed(repo: Repo, branch: str, head: str) -> str | None:
    """What a remote was last seen to have of this branch, if `head` holds it."""
    seen = (lookup(repo, f"refs/remotes/{remote}/{branch}") for remote in remotes.names(repo))
    return next((commit for commit in seen if commit and contains(repo, head, commit)), None)


def parents(repo: Repo, base: str, published: str | None) -> list[str]:
    """What is `published` on the branch stays in its history, so that no push needs force."""
    if not published or contains(repo, base, published):
        return [base]
    is_rebased = tree_of(repo, merge_base(repo, published, base)) != tree_of(repo, base)
    return [published, base] if is_rebased else [published]


def recent_subjects(repo: Repo, commit: str) -> list[str]:
    listed = git(repo, "log", "--no-merges", f"--max-count={RECENT}", "--format=%s", commit, "--")
    return listed.decode(errors="replace").splitlines()


def signed_commit(repo: Repo, tree: str, message: str, onto: Sequence[str]) -> str:
    """Signed if `git commit` would sign it. `commit-tree` does not read that setting itself."""
    if line(git(repo, "config", "--type=bool", "--get", "commit.gpgSign", allow=[1])) != "true":
        return commit_tree(repo, tree, message, onto)
    try:
        return commit_tree(repo, tree, message, onto, sign=True)
    except Refused as refusal:
        raise Refused(
            f"`commit.gpgSign` is set, and the commit could not be signed. {refusal}\n"
            "Unlock the key in gpg-agent or ssh-agent, then try again."
        ) from None


def replace_checkpoints(repo: Repo, branch: str, head: str, commit: str, run_id: str) -> None:
    """The two commits have one tree, so no file changes. A branch that has left `head` stays where it is."""
    if head == commit or lookup(repo, f"refs/heads/{branch}") != head:
        return
    if not contains(repo, commit, head):
        kept = f"refs/graphcycle/checkpoints/{run_id}"
        git(repo, "update-ref", f"{kept}-{head[:12]}" if lookup(repo, kept) else kept, head)
    git(repo, "update-ref", "-m", "graphcycle: ship", f"refs/heads/{branch}", commit, head)


def merge(repo: Repo, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The merged tree of two commits, and the paths in conflict. It touches no file."""
    options = ("--write-tree", "-z", "--name-only", "--no-messages")
    tree, *conflicts = map(os.fsdecode, records(git(repo, "merge-tree", *options, ours, theirs, allow=[1])))
    return tree, conflicts


def merged_tree(repo: Repo, tree: str, onto: Sequence[str], branch: str, tip: str) -> str:
    """What `tip` becomes if a commit of `tree` with these parents is merged."""
    merged, conflicts = merge(repo, tip, commit_tree(repo, tree, "Side\n", onto))
    if conflicts:
        raise Conflicting(branch, tip, conflicts)
    return merged


def advance(repo: Repo, branch: str, commit: str) -> None:
    """Fast-forward a branch. Where it is checked out the files follow, and uncommitted work is kept."""
    if (checkout := checked_out_at(repo, branch)) is None:
        now = lookup(repo, f"refs/heads/{branch}")
        if now and not contains(repo, commit, now):
            raise Refused(f"{branch} has moved meanwhile. Try again.")
        git(repo, "update-ref", "-m", "graphcycle: merge", f"refs/heads/{branch}", commit, now or "")
        return
    require_no_operation(checkout)
    careful = ("--ff-only", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures")
    git(checkout, "merge", "--quiet", *careful, commit, settings=[f"branch.{branch}.mergeOptions="])
