"""Files too large for an event, such as screenshots. Each is sealed to its SHA-256."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from graphcycle.journal import files
from graphcycle.journal.seal import UNSOUND, Seal

FOLDER = "attachments"


def name_of(seal: Seal, digest: str) -> bytes:
    """What it is stored under, and sealed to. The hash itself would show that a known file is here."""
    return seal.name(FOLDER, digest)


def _location(folder: Path, seal: Seal, digest: str) -> tuple[Path, bytes]:
    name = name_of(seal, digest)
    return folder / FOLDER / name.hex(), name


def keep(folder: Path, seal: Seal, content: bytes) -> str:
    digest = sha256(content).hexdigest()
    path, name = _location(folder, seal, digest)
    path.parent.mkdir(0o700, exist_ok=True)
    files.replace(path, seal.encrypt(content, name))
    return digest


def read(folder: Path, seal: Seal, digest: str) -> bytes | None:
    path, name = _location(folder, seal, digest)
    try:
        return seal.decrypt(path.read_bytes(), name)
    except (FileNotFoundError, *UNSOUND):
        return None


def discard(folder: Path, seal: Seal, digest: str) -> None:
    _location(folder, seal, digest)[0].unlink(missing_ok=True)


def copy_all(source: Path, old: Seal, target: Path, new: Seal) -> None:
    """Those that do not open are left behind: they are damaged, or belong to a journal that was replaced."""
    for path in source.glob(f"{FOLDER}/*"):
        with suppress(FileNotFoundError, *UNSOUND):
            keep(target, new, old.decrypt(path.read_bytes(), bytes.fromhex(path.name)))
