"""Which paid work the loop takes up. Rework needs a free slot; new work also needs room on the board."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from graphcycle.rules.board import labels
from graphcycle.rules.board.names import PRIORITIES, Queue
from graphcycle.rules.board.settings import BoardSettings
from graphcycle.rules.board.state import Task
from graphcycle.rules.labels import Label


class Load(NamedTuple):
    ready: int
    blocked: int
    busy: set[str]
    """The tasks on which agents are at work."""
    to_check: set[str]
    elsewhere: int = 0
    """How many tasks other machines are at work on. They take room on the board, but no slot here."""


def _slots(settings: BoardSettings, load: Load) -> dict[Queue, int]:
    # Work under way will end up ready or blocked, so it counts towards both caps.
    room = min(settings.max_ready - load.ready, settings.max_blocked - load.blocked)
    room -= len(load.to_check - load.busy) + load.elsewhere
    return {"rework": settings.parallel, "new": min(settings.parallel, room)}


def to_take_up(
    settings: BoardSettings, load: Load, oldest: Callable[[Label, int], Iterable[Task]]
) -> Iterator[Task]:
    """By priority, then rework first. A task that another loop holds takes up a slot too.

    `oldest` gives so many tasks with a label. It is not asked while every slot is taken.
    """
    busy, slots = set(load.busy), _slots(settings, load)
    for priority in PRIORITIES:
        for queue, most in slots.items():
            if len(busy) >= most:
                continue
            for task in oldest(labels.queued(queue, priority), most):
                if len(busy) < most and task["id"] not in busy:
                    busy.add(task["id"])
                    yield task


def held_back(settings: BoardSettings, load: Load) -> str | None:
    """Why new work waits for the human."""
    if load.ready >= settings.max_ready or load.blocked >= settings.max_blocked:
        return f"{load.ready} ready and {load.blocked} blocked: no new work until you have dealt with some."
    return None
