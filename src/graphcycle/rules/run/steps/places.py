"""Where a finding is. A place that cannot be found is dropped, and the finding stays."""

import posixpath
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from graphcycle.rules.run.replies import Report

WITH_LINE = re.compile(r"(.+?)(?::L?|#L|,? \(?lines? )(\d{1,9})(?:[:\u2013-]L?\d+)*\)?")


class Files(NamedTuple):
    roots: Sequence[str]
    """The folders in which the agent may have seen the tree."""
    length: Callable[[str], int | None]
    """A file's number of lines. None if there is no such file."""
    names: Callable[[], Iterable[str]] | None
    """None for a plan, whose findings may be about files that are yet to be made."""


def placed(report: Report, files: Files) -> Report:
    given = (report["path"] or "").strip()
    if not given:
        return {**report, "path": None, "line": None}
    bare, line = given.strip("`'\"<>").removeprefix("file://"), report["line"]
    if (suffixed := WITH_LINE.fullmatch(bare)) and files.length(bare) is None:
        bare, line = suffixed[1].strip("`'\""), line or int(suffixed[2])
    spellings = [_relative(name, files.roots) for name in (given, bare, unquote(bare).replace("\\", "/"))]
    if files.names is None:
        return {**report, "path": spellings[1], "line": line}
    path = _existing(spellings, files) or _only_one_like(spellings, files.names())
    if path is None:
        is_told = any(given in report[field] for field in ("title", "problem"))
        problem = report["problem"] if is_told else f"{report['problem']}\n(The place given was {given}.)"
        return {**report, "path": None, "line": None, "problem": problem}
    return {
        **report,
        "path": path,
        "line": line if line and line <= max(1, files.length(path) or 0) else None,
    }


def _relative(name: str, roots: Sequence[str]) -> str:
    name = posixpath.normpath(name)
    return next((name.removeprefix(f"{root}/") for root in roots if name.startswith(f"{root}/")), name)


def _existing(spellings: list[str], files: Files) -> str | None:
    """As it is spelled, or without a diff's prefix."""
    tried = dict.fromkeys([*spellings, *(re.sub(r"^[ab]?/", "", name) for name in spellings)])
    return next((name for name in tried if files.length(name) is not None), None)


def _only_one_like(spellings: list[str], names: Iterable[str]) -> str | None:
    endings = tuple(map(_folded, spellings))
    alike = {name for name in names if _folded(name).endswith(endings)}
    return alike.pop() if len(alike) == 1 else None


def _folded(name: str) -> str:
    return "/" + unicodedata.normalize("NFC", name).casefold()
