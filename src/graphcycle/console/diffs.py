"""Unified diffs and excerpts as rows of HTML. Every piece of their text goes through `_escaped`."""

import html
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any, Literal, NamedTuple

from markupsafe import Markup
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, Number, String

from graphcycle.app.inputs import digest
from graphcycle.console.text import visible
from graphcycle.rules.events import Json
from graphcycle.rules.experiments import Line
from graphcycle.workspace.git.changes import Change

COLOURED_CHARACTERS = 40_000
"""Colouring is the slow part, so a larger diff is plain."""
COLOURED_WIDTH = 400
PAGE_LINES = 10_000
"""Files past this many lines are listed, and open alone."""
FILE_LINES = 50_000

UNPINNED = '<span class="unpinned" title="This line could be broken with no test failing">unpinned</span>'
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_CLASSES = ((Comment, "c"), (String, "s"), (Keyword, "k"), (Number, "n"), (Name.Function, "f"))

RowKind = Literal["add", "del", "same", "hunk", "cited"]
_KINDS: dict[str, RowKind] = {"+": "add", "-": "del", " ": "same"}


class DiffRow(NamedTuple):
    kind: RowKind
    old: int | None
    new: int | None
    text: str


def _escaped(code: str) -> str:
    return html.escape(visible(code), quote=False).replace("\r", "")


@cache
def _class(token_type: Any) -> str | None:
    return next((name for family, name in _CLASSES if token_type in family), None)


@lru_cache(maxsize=256)
def _coloured(path: str, code: str) -> list[str]:
    lexer = find_lexer_class_for_filename(path)
    if lexer is None:
        return _escaped(code).split("\n")
    pieces = []
    for _, kind, piece in lexer().get_tokens_unprocessed(f"{code}\n"):
        name = _class(kind)
        lines = _escaped(piece).split("\n")
        pieces.append(
            "\n".join(f'<span class="{name}">{line}</span>' if name and line else line for line in lines)
        )
    coloured = "".join(pieces).removesuffix("\n")
    # A lexer is not trusted to give back all that it was given.
    intact = re.sub("<[^>]*>", "", coloured) == _escaped(code)
    return (coloured if intact else _escaped(code)).split("\n")


def rows(patch: str) -> Iterator[DiffRow]:
    old = new = -1
    for line in patch.removesuffix("\n").split("\n"):
        if hunk := _HUNK.match(line):
            old, new = map(int, hunk.groups())
            yield DiffRow("hunk", None, None, line)
        elif old < 0:
            if line.startswith(("old mode", "new mode")):
                yield DiffRow("hunk", None, None, line)
        elif kind := _KINDS.get(line[:1]):
            yield DiffRow(kind, None if kind == "add" else old, None if kind == "del" else new, line[1:])
            if kind != "add":
                old += 1
            if kind != "del":
                new += 1
        else:
            yield DiffRow("hunk", None, None, line)


def _markup(path: str, shown: Sequence[DiffRow], colour: bool, unpinned: Collection[int] = ()) -> list[str]:
    code = "\n".join(row.text for row in shown if row.kind != "hunk")
    colour = colour and all(len(row.text) < COLOURED_WIDTH for row in shown)
    lines = iter(_coloured(path, code) if colour else _escaped(code).split("\n"))
    return [
        f'<div class="{row.kind}" data-old="{row.old or ""}" data-new="{row.new or ""}">'
        f"<code>{_escaped(row.text) if row.kind == 'hunk' else next(lines)}</code>"
        f"{UNPINNED if row.new in unpinned else ''}</div>"
        for row in shown
    ]


def excerpt(finding: Json) -> Markup:
    shown = [
        DiffRow("cited" if number == finding["line"] else "same", None, number, text[:2000])
        for number, text in finding["excerpt"]
    ]
    return Markup("".join(_markup(finding["path"], shown, colour=True) if shown else ()))


def blocks(
    path: str, patch: str, findings: Sequence[Json] = (), colour: bool = False, unpinned: Collection[int] = ()
) -> list[Json]:
    """The rows, broken after each line that a finding cites and that still reads as it did then."""
    shown = list(rows(patch))
    if len(shown) > FILE_LINES:
        shown[FILE_LINES:] = [
            DiffRow("hunk", None, None, f"{len(shown) - FILE_LINES:,} more lines are not shown")
        ]
    lines = _markup(path, shown, colour, unpinned)
    cited: dict[tuple[int | None, str | None], list[Json]] = {}
    for finding in findings:
        if finding["path"] == path:
            as_it_read = dict(finding["excerpt"]).get(finding["line"])
            cited.setdefault((finding["line"], as_it_read), []).append(finding)
    found, start = [], 0
    for end, row in enumerate(shown, 1):
        here = cited.get((row.new, row.text.removesuffix("\r")), []) if cited else []
        if here or end == len(shown):
            found.append({"rows": Markup("".join(lines[start:end])), "findings": here})
            start = end
    return found


def _key(change: Change) -> str:
    """A name for a file that fits in a URL, whatever its bytes."""
    return digest(change.path)[:12]


def files(
    changes: Sequence[Change], findings: Sequence[Json] = (), only: str = "", unpinned: Sequence[Line] = ()
) -> list[Json]:
    """`blocks` is None for a file that has no room on the page."""
    changes = [change for change in changes if only in ("", _key(change))]
    colour = sum(len(change.patch) for change in changes) <= COLOURED_CHARACTERS
    room = PAGE_LINES
    shown = []
    for change in changes:
        size = change.patch.count("\n")
        parts = None
        if only or size <= room:
            room -= size
            lines = {line["line"] for line in unpinned if line["path"] == change.path}
            parts = blocks(change.path, change.patch, findings, colour, lines)
        shown.append({**change._asdict(), "key": _key(change), "blocks": parts})
    return shown
