"""Text that is too long: cut for a reader, or refused from a writer."""

from collections.abc import Sequence

from graphcycle.errors import Refused


def clipped(text: str, room: int) -> str:
    return text if len(text) <= room else f"{text[:room]}…"


def some_of(names: Sequence[str], shown: int) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


def require_short(what: str, text: str | None, limit: int) -> None:
    if text and len(text) > limit:
        raise Refused(f"The {what} has {len(text):,} characters, and the limit is {limit:,}. Shorten it.")
