"""Changing one member of a JSON file that may have comments, and leaving every other character as it is."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from graphcycle.rules.events import Json

# What a group matches is kept. Strings and comments also match when left open, so nothing is scanned twice.
_STRING = r'"(?:[^"\\]|\\.?)*+"?'
_COMMENT = re.compile(rf"({_STRING})|\A\ufeff|//[^\r\n]*|/\*.*?\*/|(/\*.*)", re.DOTALL)
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[]}}])", re.DOTALL)
_REST_OF_LINE = re.compile(r"(?:[ \t]|/\*.*?\*/|//[^\r\n]*)*+(?=[\r\n])", re.DOTALL)
_GAP = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    name: str
    start: int
    value: int
    end: int


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[0] if found.lastindex else re.sub(r"[^\n]", " ", found[0]), text)


def _strict(text: str) -> str:
    """Plain JSON, with everything at the position that it has in `text`."""
    # Far quicker for a large file that a program wrote.
    with suppress(ValueError):
        json.loads(text)
        return text
    return _blanked(_LAST_COMMA, _blanked(_COMMENT, text))


def loads(text: str) -> Json:
    """Raises ValueError. A file with nothing but comments is an empty object."""
    try:
        value = json.loads(_strict(text).rstrip() or "{}")
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    return value


def _members(strict: str, brace: int) -> Iterator[_Member]:
    def after_gap(position: int) -> int:
        gap = _GAP.match(strict, position)
        return gap.end() if gap else position

    decode = json.JSONDecoder().raw_decode
    start = after_gap(brace + 1)
    while strict[start] != "}":
        name, name_end = decode(strict, start)
        value = after_gap(name_end)
        _, end = decode(strict, value)
        yield _Member(name, start, value, end)
        start = after_gap(end)


def _find(text: str, path: Sequence[str]) -> tuple[int, int, _Member | None]:
    """How many names of the path lead into objects, the last such object's brace, and its member."""
    loads(text)
    strict = _strict(text)
    brace, depth = strict.index("{"), 0
    while True:
        same = [member for member in _members(strict, brace) if member.name == path[depth]]
        if len(same) > 1:
            raise ValueError(f"it has {path[depth]!r} twice")
        if not same or depth == len(path) - 1:
            return depth, brace, same[0] if same else None
        if strict[same[0].value] != "{":
            raise ValueError(f"its {path[depth]!r} is not an object")
        brace, depth = same[0].value, depth + 1


def put(text: str, path: Sequence[str], value: object) -> str:
    """A new member goes first in its object, where it needs no comma added to the user's lines."""
    newline = next((ending for ending in ("\r\n", "\r") if ending in text), "\n")
    if not _blanked(_COMMENT, text).strip():
        if text.strip("\ufeff"):
            text += newline  # Or the braces would be part of the last comment.
        text += "{}" + newline
    depth, brace, member = _find(text, path)
    indented = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    unit = indented[1] if indented else "  "
    margin = newline + unit * (depth + 1)
    for name in reversed(path[depth + 1 :]):
        value = {name: value}
    written = json.dumps(value, indent=unit).replace("\n", margin)
    if member:
        return text[: member.value] + written + text[member.end :]
    if any(_members(_strict(text), brace)):
        closing = ","
    elif text[brace + 1] == "}":
        closing = newline + unit * depth
    else:
        closing = ""
    remark = _REST_OF_LINE.match(text, brace + 1)
    at = remark.end() if remark else brace + 1
    return f"{text[:at]}{margin}{json.dumps(path[depth])}: {written}{closing}{text[at:]}"


def drop(text: str, path: Sequence[str]) -> str:
    """Comments outside the member stay."""
    _, brace, member = _find(text, path)
    if member is None:
        return text
    bare = _blanked(_COMMENT, text)
    before, after = text[: member.start], text[member.end :]
    if bare[member.end :].lstrip().startswith(","):
        comma = bare.index(",", member.end)
        after = text[member.end : comma] + text[comma + 1 :]
    elif (comma := bare.rfind(",", brace, member.start)) >= 0:
        before = text[:comma] + text[comma + 1 : member.start]
    return (before.rstrip() if after.startswith(("\r", "\n")) else before) + after
