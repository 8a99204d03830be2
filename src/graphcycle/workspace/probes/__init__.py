"""Break a change one piece at a time, to find the lines that no test pins."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from graphcycle.rules.experiments import MOST_NAMED, Line, Probed
from graphcycle.workspace.probes.edits import FileProbes, Probe, probes_for
from graphcycle.workspace.probes.versions import ChangedFile

__all__ = ["ChangedFile", "probe"]

T = TypeVar("T")


def probe(
    files: Sequence[ChangedFile], survives: Callable[[str, bytes], bool | None], seconds: float
) -> Probed:
    """`survives` runs the tests with one file's content replaced. None means that it had no time to tell."""
    deadline = time.monotonic() + seconds
    targets = probes_for(files)
    unpinned: dict[str, set[int]] = {target.path: set() for target in targets}
    tried = untried = 0
    has_time = True
    for target, piece in _in_turn(_ordered(target, turn) for turn, target in enumerate(targets)):
        if unpinned[target.path].issuperset(piece.lines):
            continue
        if not has_time or time.monotonic() >= deadline:
            untried += 1
        elif (content := target.content_with(piece)) is not None:
            survived = survives(target.path, content)
            if survived is None:
                has_time = False
                untried += 1
                continue
            tried += 1
            if survived:
                unpinned[target.path].update(piece.lines)
    lines = [Line(path=path, line=line) for path in unpinned for line in sorted(unpinned[path])]
    unparsed = [target.path for target in targets if not target.new.language]
    return Probed(unpinned=lines[:MOST_NAMED], tried=tried, untried=untried, unparsed=unparsed[:MOST_NAMED])


def _ordered(target: FileProbes, turn: int) -> Iterator[tuple[FileProbes, Probe]]:
    """Each file starts with another kind, so that a budget of one probe a file still tries every kind."""
    kinds = [target.reverts, target.drops, target.negations]
    first = turn % len(kinds)
    return ((target, piece) for piece in _in_turn(map(_spread, kinds[first:] + kinds[:first])))


def _spread(probes: list[Probe]) -> list[Probe]:
    """The first, the middle, the quarters and so on: sorting by reversed binary digits halves each gap."""
    return [probes[index] for index in sorted(range(len(probes)), key=lambda index: f"{index:b}"[::-1])]


def _in_turn(queues: Iterable[Iterable[T]]) -> Iterator[T]:
    """One from each queue, then the next from each that has more."""
    waiting = deque(map(iter, queues))
    while waiting:
        queue = waiting.popleft()
        for item in islice(queue, 1):
            waiting.append(queue)
            yield item
