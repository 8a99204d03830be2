"""A repository of our own that reads the user's objects."""

import shutil
from contextlib import suppress

from graphcycle.workspace.git import Repo, folders, git, line


def init(copy: Repo, lender: Repo) -> None:
    """It has none of the lender's settings, hooks, remotes or branches."""
    object_format = line(git(lender, "rev-parse", "--show-object-format"))
    git(copy, "init", "--quiet", "--template=", f"--object-format={object_format}")
    own, common = copy.root / ".git", folders(lender).common
    (own / "objects/info/alternates").write_bytes(bytes(common / "objects") + b"\n")
    with suppress(FileNotFoundError):
        shutil.copy(common / "shallow", own)
