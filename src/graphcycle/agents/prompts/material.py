"""Fitting a change into prompts, so that every file is delivered, read, or named as left out."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphcycle.agents.prompts.summaries import Versions, is_machine_made, summary
from graphcycle.rules.path_kinds import is_generated, side
from graphcycle.rules.run.shapes import ENCRYPTED
from graphcycle.workspace.git.changes import Change

PIECE = 20_000
# A small first prompt leaves the critic room to read. Later parts only deliver what it did not.
FIRST_PART, LATER_PART = 100_000, 400_000
# Hosts cut a tool's result at about 40,000 characters.
SESSION_PART = PIECE
EACH_SUMMARY, ALL_SUMMARIES, LEAST_SUMMARY = 8_000, 15_000, 600
SIDES = ("code", "test", "docs")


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

    @property
    def delivered(self) -> list[str]:
        """A summary does not deliver its file."""
        return list(dict.fromkeys(piece.path for piece in self.shown if piece.path not in self.left_out))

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


def _rank(change: Change) -> tuple[bool, int]:
    return is_generated(change.path), SIDES.index(side(change.path))


def _summaries(changes: list[Change], versions: Versions) -> Iterator[Piece]:
    for change in changes:
        room = max(LEAST_SUMMARY, min(EACH_SUMMARY, ALL_SUMMARIES // len(changes)))
        heading = f"=== {change.path} ({change.status}; it looks machine-made, so this is only a summary)"
        yield Piece(f"0:{change.path}", change.path, f"{heading}\n{summary(change, versions, room)}", False)


def part(
    changes: Sequence[Change],
    versions: Versions,
    known_left_out: dict[str, str],
    unread: list[str] | None,
    room: int,
) -> Material:
    """As much as fits, of the pieces in `unread` or of all. Code comes first, and summaries last."""
    left_out = dict(known_left_out)
    pieces: list[Piece] = []
    machine_made: list[Change] = []
    for change in sorted(changes, key=_rank):
        identity = f"{change.size} bytes, hash {change.blob}"
        if change.encrypted:
            left_out[change.path] = ENCRYPTED
        elif change.binary:
            left_out[change.path] = f"{change.status}, binary, {identity}"
        elif is_machine_made(change, versions):
            left_out[change.path] = f"{change.status}, generated and summarised, {identity}"
            machine_made.append(change)
        else:
            pieces += _pieces(change)
    pieces += _summaries(machine_made, versions)
    if unread is not None:
        wanted = set(unread)
        pieces = [piece for piece in pieces if piece.id in wanted]
    count = used = 0
    while count < len(pieces) and (not count or used + len(pieces[count].text) <= room):
        used += len(pieces[count].text)
        count += 1
    return Material(pieces[:count], pieces[count:], left_out)
