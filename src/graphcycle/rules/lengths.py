"""Lengths and counts: text and lists are cut for a reader, or refused from a writer."""

from collections.abc import Sequence

from graphcycle.errors import Refused


def clipped(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[:room]}…"


def some_of(names: Sequence[str], shown: int) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


def counted(number: int, one: str, many: str = "") -> str:
    return f"1 {one}" if number == 1 else f"{number:,} {many or one + 's'}"


def require_short(what: str, text: str | None, limit: int) -> None:
    if text and len(text) > limit:
        raise Refused(f"The {what} has {len(text):,} characters, and the limit is {limit:,}. Shorten it.")
