"""Finding the objects in an agent's text, whatever stands around them and however loose their JSON.

Nothing is guessed: an object that breaks off is reported as broken, never completed.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

DEEPEST = 20
MOST_REREAD = 500_000
"""Characters that may be read in vain, since each object inside a broken one is tried too."""
MOST_REPEATS = 10
COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
THINKING = re.compile(r"\A\s*<(think|thinking|reasoning)>.*?</\1>", re.DOTALL)
STILL_THINKING = re.compile(r"\s*<(think|thinking|reasoning)>")
"""Of a cleaned text, so the block never ends."""
COMMENT = r"//[^\n]*+|/\*.*?\*/"
START = re.compile(rf"\{{(?:\s|{COMMENT})*+(?P<quote>[\"'“])?(?P<key>[\w $-]++)[\"'”]?\s*:", re.DOTALL)
TOKEN = re.compile(
    rf"""(?P<skipped>\s++|{COMMENT})
    |(?P<text>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|“[^”]*+”)
    |(?P<word>[\w.+-]++)
    |(?P<mark>[][{{}}:,])""",
    re.DOTALL | re.VERBOSE,
)
ESCAPE_OR_QUOTE = re.compile(r'\\u[0-9a-fA-F]{4}|\\.|"', re.DOTALL)
LITERALS = {"true": "true", "false": "false", **dict.fromkeys(("null", "none", "nan", "undefined"), "null")}

Fields = dict[str, object]


class Piece(NamedTuple):
    source: str
    fields: Fields | None
    """None if it is broken. Its source is then its first key."""


class Unwrapped(NamedTuple):
    pieces: list[Piece]
    prose: str
    """All that stands outside the whole objects."""


def cleaned(text: str) -> str:
    return THINKING.sub("", COLOUR.sub("", text.removeprefix("\ufeff")))


def unfenced(text: str) -> str:
    found = re.fullmatch(r"(?s)(`{3,}|~{3,})\w*(.*)\1", text.strip())
    return (found[2] if found else text).strip()


def whole_value(text: str) -> object:
    """The value that is the whole of this text, or None."""
    with suppress(ValueError, RecursionError):
        return _loads(unfenced(text))
    return None


def as_yaml(text: str, keys: Iterable[str]) -> object:
    """None unless it has all these keys, since YAML does not show where it breaks off."""
    if not all(re.search(rf"(?im)^{key}:", text) for key in keys):
        return None
    # Few replies come here, so few should pay for the import.
    import yaml

    if not re.search(r"(?m)[:,\[-]\s+&\w+\s", text):  # An alias can stand for more than memory holds.
        with suppress(yaml.YAMLError, ValueError, RecursionError):
            return yaml.load(unfenced(text), yaml.BaseLoader)
    return None


def unwrap(text: str) -> Unwrapped:
    pieces: list[Piece] = []
    prose: list[str] = []
    position = taken = in_vain = 0
    while start := START.search(text, position):
        fields, end = _object_at(text, start.start()) if in_vain < MOST_REREAD else (None, start.end())
        if fields is None:
            pieces += [Piece(start["key"], None)] if start["quote"] else []
            position, in_vain = start.start() + 1, in_vain + end - start.start()
        else:
            pieces.append(Piece(text[start.start() : end], fields))
            prose.append(text[taken : start.start()])
            position = taken = end
    return Unwrapped(pieces, "\n".join([*prose, text[taken:]]).strip())


def _object_at(text: str, position: int) -> tuple[Fields | None, int]:
    """The object that starts here, and where it ends. It is first rewritten as strict JSON."""
    strict: list[str] = []
    depth = 0
    while token := TOKEN.match(text, position):
        position = token.end()
        if token["text"]:
            strict.append(f'"{ESCAPE_OR_QUOTE.sub(_escaped, token["text"][1:-1])}"')
        elif word := token["word"]:
            strict.append(
                word if re.fullmatch(r"-?\d+(\.\d+)?", word) else LITERALS.get(word.lower(), f'"{word}"')
            )
        elif mark := token["mark"]:
            if mark in "]}" and strict[-1] == ",":
                strict.pop()
            strict.append(mark)
            depth += (mark in "[{") - (mark in "]}")
            if not 0 < depth <= DEEPEST:
                break
    fields = whole_value(" ".join(strict))
    return (fields if isinstance(fields, dict) else None), position


def _escaped(found: re.Match[str]) -> str:
    """A backslash that JSON does not know, as in a pattern or a Windows path, stands for itself."""
    if found[0] == "\\'":
        return "'"
    return found[0] if re.match(r'\\(["\\/bfnrt]|u.{4})', found[0]) else f"\\{found[0]}"


def _loads(text: str) -> object:
    return json.loads(text, strict=False, object_pairs_hook=_every_pair, parse_constant=lambda _: None)


def _every_pair(pairs: Iterable[tuple[str, object]]) -> Fields:
    """A repeated key gets another spelling, so that a second `findings` cannot erase the first."""
    fields: Fields = {}
    for key, value in pairs:
        free = [key + " " * blanks for blanks in range(MOST_REPEATS) if key + " " * blanks not in fields]
        if not free:
            raise ValueError(key)
        fields[free[0]] = value
    return fields
