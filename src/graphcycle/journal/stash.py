"""Sealed notes of one machine, for what must outlive a process before it can be an event."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from graphcycle.journal.seal import UNSOUND, Seal

FOLDER = "stash"


class Note:
    """One file. It survives a kill, and is not forced to disk."""

    def __init__(self, folder: Path, seal: Callable[[], Seal], owner: str, name: str) -> None:
        self._seal, self._name = seal, f"{owner}\0{name}".encode()
        self._path = folder / FOLDER / owner / name.encode().hex()

    def read(self) -> bytes | None:
        with suppress(FileNotFoundError, *UNSOUND):
            content = self._path.read_bytes()
            return self._seal().decrypt(content, self._name)
        return None

    def write(self, content: bytes) -> None:
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        draft = self._path.with_suffix(".new")
        draft.touch(0o600)
        draft.write_bytes(self._seal().encrypt(content, self._name))
        draft.replace(self._path)

    def discard(self) -> None:
        with suppress(OSError):
            self._path.unlink()
            self._path.parent.rmdir()


def discard_all(folder: Path, owner: str) -> None:
    import shutil  # With its archive formats, it would slow every command's start.

    shutil.rmtree(folder / FOLDER / owner, ignore_errors=True)
