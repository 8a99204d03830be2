"""A spec's scope: folders, files and globs, as a model writes them."""

import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

from wcmatch import glob

FLAGS = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.IGNORECASE | glob.FORCEUNIX
REMARK = re.compile(r"\s+\(.*\)$|(:|\s[-—])\s.*|::.*|:\d+(-\d+)?$")


def matcher(scope: list[str], root: Path) -> Callable[[str], bool]:
    """Whether a path is in scope. With no scope, every path is."""
    entries = [form for entry in scope for form in _forms(entry, root) if entry.strip()]
    if not entries or "" in entries:
        return lambda path: True
    globs = glob.compile([pattern for entry in entries for pattern in _globs(entry)], flags=FLAGS, limit=0)
    return lambda path: globs.match(unicodedata.normalize("NFC", path))


def _forms(entry: str, root: Path) -> set[str]:
    entry = unicodedata.normalize("NFC", entry).strip().replace("\\", "/")
    forms = {entry, REMARK.sub("", entry).strip("`'\"")}
    return {
        "/".join(part for part in form.removeprefix(str(root)).split("/") if part not in ("", "."))
        for form in forms
    }


def _globs(entry: str) -> tuple[str, str]:
    """Square brackets are taken as they stand: they name routes far more often than sets."""
    pattern = re.sub(r"[\[\]]", r"\\\g<0>", entry)
    pattern = re.sub(r"\{[^{}]*\}", lambda choices: re.sub(r"\s*([{,}])\s*", r"\1", choices[0]), pattern)
    pattern = re.sub(r"\*\*(?=[^/*])", "**/*", pattern)
    if "/" not in entry and "." in entry:
        pattern = f"**/{pattern}"
    return pattern, f"{pattern}/**"
