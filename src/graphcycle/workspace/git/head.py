"""Where a work tree stands. Apart from `branches`, whose imports would slow `status` down."""

from graphcycle.errors import Refused
from graphcycle.workspace.git import Repo, folders, git, line

OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
    "BISECT_LOG": "bisect",
}


def current_branch(repo: Repo) -> str | None:
    return line(git(repo, "symbolic-ref", "--quiet", "HEAD", allow=[1])).removeprefix("refs/heads/") or None


def operation(repo: Repo) -> str | None:
    own = folders(repo).own
    return next((name for file, name in OPERATIONS.items() if (own / file).exists()), None)


def require_no_operation(repo: Repo) -> None:
    if under_way := operation(repo):
        raise Refused(f"A {under_way} is under way in {repo.root}. Finish or abort it, then try again.")
