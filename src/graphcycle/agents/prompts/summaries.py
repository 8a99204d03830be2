"""What a critic is told of a large file that a machine wrote, in place of its diff.

A summary leads with whatever is rare in the file, since that is where a hand would show.
"""

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache

from graphcycle.rules import path_kinds
from graphcycle.rules.lengths import clipped
from graphcycle.workspace import lock_changes
from graphcycle.workspace.git.changes import Change

SHOWN_WHOLE = 4_000
SOURCE_SHOWN_WHOLE, LONGEST_SOURCE = 20_000, 100_000
"""Between these lengths, readable source is summarised only if it repeats itself as no person's does."""
LINES_PER_SHAPE = 10
MINIFIED_LINE = 1_000
EXCERPT = 200
HEADER = re.compile(r"Code generated .*DO NOT EDIT|@generated\b|[Gg]enerated by .*\. +DO NOT EDIT")
SITE = re.compile(r"[a-z][a-z+]*://(?:[^/\s\"'@]*@)?([\w.:-]+)")

Versions = Callable[[Change], tuple[str, str]]
"""Gives a file's text before the change, and after it."""


def is_machine_made(change: Change, versions: Versions) -> bool:
    """A change's own word that a file is generated counts for nothing. Its name, or the base's word, may."""
    if len(change.patch) <= SHOWN_WHOLE:
        return False
    if path_kinds.is_lock_file(change.path):
        return True
    if not path_kinds.is_generated(change.path):
        may_be = change.status != "added" and len(change.patch) > SOURCE_SHOWN_WHOLE
        if not (may_be and HEADER.search(versions(change)[0][:1000])):
            return False
    lines = change.patch.split("\n")
    is_minified = sum(len(line) for line in lines if len(line) > MINIFIED_LINE) > len(change.patch) / 2
    if is_minified or change.status == "deleted" or len(change.patch) > LONGEST_SOURCE:
        return True
    repeats_itself = len(lines) >= LINES_PER_SHAPE * len(set(map(_shape, lines)))
    return len(change.patch) > SOURCE_SHOWN_WHOLE and repeats_itself


def summary(change: Change, versions: Versions, room: int) -> str:
    old, new = _sides(change.patch)
    head = [f"{change.added:,} lines added, {change.deleted:,} removed"]
    if hosts := sorted(set(SITE.findall(new)) - set(SITE.findall(old))):
        head.append(clipped(f"Hosts that only the new lines name: {', '.join(hosts)}", room // 4))
    room -= sum(map(len, head))
    pinned = _packages(*versions(change)) if path_kinds.is_lock_file(change.path) else None
    return "\n".join([*head, *(_by_rarity(pinned, room) if pinned else _rare_pieces(old, new, room))])


@lru_cache(maxsize=8)
def _packages(old: str, new: str) -> list[lock_changes.Difference] | None:
    return lock_changes.differences(old, new)


def _sides(patch: str) -> tuple[str, str]:
    lines = patch.partition("\n@@")[2].split("\n")[1:]
    old, new = ("\n".join(line[1:] for line in lines if line[:1] in (" ", sign)) for sign in "-+")
    return old, new


def _by_rarity(differences: list[lock_changes.Difference], room: int) -> list[str]:
    """Each kind of difference gets an equal share of what the smaller kinds have left."""
    kinds: dict[str, list[str]] = {}
    for what, package in dict.fromkeys(differences):
        kinds.setdefault(clipped(what, 2 * EXCERPT), []).append(clipped(package, EXCERPT))
    lines: list[str] = []
    for what, names in sorted(kinds.items(), key=lambda kind: (len(kind[1]), kind[0])):
        if room <= 0:
            return [*lines, f"… and {len(kinds) - len(lines):,} more kinds of difference"]
        named = _as_many_as_fit(names, room // (len(kinds) - len(lines)) - len(what)) or names[:1]
        more = f"; and {len(names) - len(named):,} more" if named != names else ""
        lines.append(f"{what} ({len(names):,}): {'; '.join(named)}{more}")
        room -= len(lines[-1])
    return lines


def _rare_pieces(old: str, new: str, room: int) -> list[str]:
    before, after = _pieces(old), _pieces(new)
    changed = [f"+{piece}" for piece in after if piece not in before]
    changed += [f"-{piece}" for piece in before if piece not in after] if after else []
    counts = Counter(map(_shape, changed))
    changed.sort(key=lambda piece: (counts[_shape(piece)], piece[0]))
    shown = _as_many_as_fit([clipped(piece, EXCERPT) for piece in changed], room)
    title = f"{len(shown):,} of {len(changed):,} changed lines or statements, the most unusual first:"
    return [title, *shown] if shown else []


def _pieces(text: str) -> dict[str, None]:
    """In order, and each once. Minified code has no lines, but it has statements."""
    lines = text.split("\n")
    parts = (re.split(r"(?<=[;}])", line) if len(line) > EXCERPT else [line] for line in lines)
    return dict.fromkeys(piece.strip() for pieces in parts for piece in pieces if piece.strip())


def _shape(line: str) -> str:
    return re.sub(r"[\w+/-]+", "w", line)


def _as_many_as_fit(texts: list[str], room: int) -> list[str]:
    fitting = []
    for text in texts:
        room -= len(text) + 2
        if room < 0:
            break
        fitting.append(text)
    return fitting
