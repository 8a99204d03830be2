"""A repository's files, from the work tree or a git tree. What cannot be read or parsed counts as empty."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from graphcycle.workspace.documents import dig, parsed, text_of

MAX_BYTES = 1_000_000
MAX_MATCHES = 500


class Files:
    def __init__(self, read: Callable[[str], bytes | None], glob: Callable[[str], Iterable[str]]) -> None:
        self.read = cache(lambda path: read(path) if _inside(path) else None)
        self.glob = cache(lambda pattern: sorted(glob(pattern))[:MAX_MATCHES] if _inside(pattern) else [])
        self.text = cache(self._text)
        self.data = cache(lambda path: parsed(path, self.text(path)))

    def _text(self, path: str) -> str:
        content = self.read(path) or b""
        return text_of(content) if len(content) <= MAX_BYTES else ""

    def select(self, path: str, selector: str) -> str:
        """Part of a file as text: `#tool.ruff` names a table or section, `~regex` its matches, "" all."""
        if selector.startswith("~"):
            return "\n".join(found[0].strip() for found in re.finditer(selector[1:], self.text(path), re.M))
        data: Any = self.data(path)
        if not data:
            return "" if selector else self.text(path)
        if selector and path.endswith((".ini", ".cfg")):
            data = {name: section for name, section in data.items() if fnmatchcase(name, selector[1:])}
        elif selector:
            data = dig(data, selector[1:])
        return json.dumps(data, sort_keys=True, default=str) if data else ""

    def matching(self, folder: str, references: Iterable[str]) -> list[tuple[str, str]]:
        """(path, text) for each `pattern[selector]` that is present in the folder."""
        parts = [
            (path, selector, self.select(path, selector))
            for pattern, selector in map(split_reference, references)
            for path in self.glob(join(folder, pattern))
        ]
        return [(path, text) for path, selector, text in parts if text or not selector]


def work_tree(root: Path) -> Files:
    top = root.resolve()

    def read(path: str) -> bytes | None:
        try:
            file = (top / path).resolve()
            if not file.is_relative_to(top) or not file.is_file():
                return None
            with file.open("rb") as stream:
                return stream.read(MAX_BYTES + 1)
        except (OSError, ValueError, RuntimeError):
            return None

    def glob(pattern: str) -> list[str]:
        try:
            return [path.relative_to(top).as_posix() for path in top.glob(re.sub(r"\*+", "*", pattern))]
        except (OSError, ValueError):
            return []

    return Files(read, glob)


def _inside(path: str) -> bool:
    return path.split("/")[0] not in ("", ".", "..") and path.isprintable()


def join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined


def split_reference(reference: str) -> tuple[str, str]:
    pattern = re.split("[#~]", reference)[0]
    return pattern, reference[len(pattern) :]
