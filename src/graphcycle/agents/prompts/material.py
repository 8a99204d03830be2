"""Fitting a change into prompts, so that every file is delivered, read, or named as left out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphcycle.rules.path_kinds import is_generated
from graphcycle.workspace.git.changes import Change

PIECE = 20_000
# A small first prompt leaves the critic room to read. Later parts only deliver what it did not.
FIRST_PART, LATER_PART = 100_000, 400_000
# Hosts cut a tool's result at about 40,000 characters.
SESSION_PART = PIECE


class Piece(NamedTuple):
    id: str
    path: str
    text: str
    readable: bool
    """Whether reading the file shows as much as the piece would."""


class Material(NamedTuple):
    shown: Sequence[Piece] = ()
    waiting: Sequence[Piece] = ()
    left_out: dict[str, str] = {}  # noqa: RUF012

    def unread(self, read: Sequence[str]) -> list[str]:
        return [piece.id for piece in self.waiting if not (piece.readable and piece.path in read)]


def _pieces(change: Change) -> Iterator[Piece]:
    origin = f" from {change.old_path}" if change.status == "renamed" else ""
    heading = f"=== {change.path} ({change.status}{origin})"
    for start in range(0, len(change.patch) or 1, PIECE):
        title = f"{heading}, continued" if start else heading
        text = f"{title}\n{change.patch[start : start + PIECE]}"
        # A file shows neither what was removed from it nor, to a reader that truncates, its far end.
        yield Piece(
            f"{start}:{change.path}", change.path, text, not change.deleted and change.size < 2 * PIECE
        )


def part(
    changes: list[Change], known_left_out: dict[str, str], unread: list[str] | None, room: int
) -> Material:
    """As much as fits, of the pieces in `unread` or of all."""
    left_out = dict(known_left_out)
    hand_written = any(not (change.binary or is_generated(change.path)) for change in changes)
    pieces: list[Piece] = []
    for change in changes:
        if change.binary or (hand_written and is_generated(change.path) and len(change.patch) > FIRST_PART):
            kind = "binary" if change.binary else "generated"
            left_out[change.path] = f"{change.status}, {kind}, {change.size} bytes, hash {change.blob}"
        else:
            pieces += _pieces(change)
    if unread is not None:
        wanted = set(unread)
        pieces = [piece for piece in pieces if piece.id in wanted]
    count = used = 0
    while count < len(pieces) and (not count or used + len(pieces[count].text) <= room):
        used += len(pieces[count].text)
        count += 1
    return Material(pieces[:count], pieces[count:], left_out)
