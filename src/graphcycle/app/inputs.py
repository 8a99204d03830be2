"""Text and paths that users bring."""

import hashlib
import io
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from graphcycle.errors import Refused

TEXT_LIMIT = 200_000


def decoded(stream: BinaryIO, what: str) -> str:
    try:
        return within_limit(io.TextIOWrapper(stream, encoding="utf-8-sig").read(TEXT_LIMIT + 1), what)
    except UnicodeDecodeError:
        raise Refused(f"{what} is not UTF-8 text. Save it as UTF-8, and try again.") from None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return decoded(file, str(path))
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None


def within_limit(text: str, what: str) -> str:
    if len(text) > TEXT_LIMIT:
        raise Refused(f"{what} is over {TEXT_LIMIT:,} characters. Shorten it, or split the work.")
    if re.search("[\0\ud800-\udfff]", text):
        raise Refused(f"{what} is not UTF-8 text. Save it as UTF-8, and try again.")
    return text


def canonical(text: str, what: str) -> str:
    """The same text however it was saved, so that it has one hash."""
    lines = "\n".join(map(str.rstrip, within_limit(text, what).removeprefix("\ufeff").splitlines()))
    clean = unicodedata.normalize("NFC", lines).strip()
    if not clean:
        raise Refused(f"{what} is empty. Say what is wanted.")
    return clean


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def inside(root: Path, path: str | Path) -> Path:
    """A path, taken from the top of the repository, that no `..` or symlink leads out of it."""
    full = Path(os.path.realpath(root / within_limit(str(path), "The path")))
    if not full.is_relative_to(root) or ".git" in (part.lower() for part in full.relative_to(root).parts):
        raise Refused(f"{path} is outside the repository's files. Name a path inside {root}.")
    return full


def relative(root: Path, path: str | Path) -> str:
    return str(inside(root, path).relative_to(root))


def uncovered(paths: Sequence[str], files: Sequence[str]) -> str | None:
    """The first of these files and folders that holds none of `files`."""
    for path in paths:
        if path != "." and not any(f"{file}/".startswith(f"{path}/") for file in files):
            return path
    return None


def slug(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text[:200]).encode("ascii", "ignore").decode().lower()
    return "-".join(re.findall("[a-z0-9]+", letters)[:6])[:40].strip("-") or "work"
