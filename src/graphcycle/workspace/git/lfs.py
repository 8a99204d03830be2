"""The content behind a Git LFS pointer, from this machine's store. Nothing is fetched."""

import re
from pathlib import Path

from graphcycle.workspace.git import Repo, folders, setting

POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize (\d+)\n"
)


def is_pointer(content: bytes) -> bool:
    return bool(POINTER.fullmatch(content))


def size(content: bytes) -> int | None:
    return int(pointer[2]) if (pointer := POINTER.fullmatch(content)) else None


def stored(repo: Repo, content: bytes) -> Path | None:
    """None if this is no pointer, or its file is not here."""
    if not (pointer := POINTER.fullmatch(content)):
        return None
    oid = pointer[1].decode()
    stores = [folders(repo).common / (setting(Repo(repo.root), "lfs.storage") or "lfs")]
    stores += [repo.store / "lfs"] if repo.store else []
    return next(
        filter(Path.is_file, (store / "objects" / oid[:2] / oid[2:4] / oid for store in stores)), None
    )
