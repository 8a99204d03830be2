"""The content behind a Git LFS pointer, from this machine's store. Nothing is fetched."""

import os
import re
from hashlib import sha256
from pathlib import Path

from graphcycle.workspace.git import Repo, folders, setting

FIRST_WORDS = "^version https://git-lfs"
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
    stores = [_own_store(repo), repo.store / "lfs"] if repo.store else [_own_store(repo)]
    return next(filter(Path.is_file, (_place(store, pointer[1].decode()) for store in stores)), None)


def is_used(repo: Repo) -> bool:
    return _own_store(repo).is_dir()


def add(repo: Repo, content: bytes) -> None:
    file = _place(_own_store(repo), sha256(content).hexdigest())
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(f".{os.urandom(4).hex()}")
    draft.write_bytes(content)
    draft.replace(file)


def _own_store(repo: Repo) -> Path:
    return folders(repo).common / (setting(Repo(repo.root), "lfs.storage") or "lfs")


def _place(store: Path, oid: str) -> Path:
    return store / "objects" / oid[:2] / oid[2:4] / oid
