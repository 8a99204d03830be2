"""What a task's prerequisites mean for it."""

from collections.abc import Callable, Iterable

from graphcycle.rules.board import stops
from graphcycle.rules.board.events import TaskFact, WaitsChanged
from graphcycle.rules.board.names import AT_REST, BUILT
from graphcycle.rules.board.state import Task, is_merged

Lookup = Callable[[str], Task]


def reach(starts: Iterable[str], onward: Callable[[str], Iterable[str]]) -> set[str]:
    found, queue = set(), list(starts)
    while queue:
        if (id := queue.pop()) not in found:
            found.add(id)
            queue += onward(id)
    return found


def cycle_of(id: str, get: Lookup) -> set[str]:
    """The tasks that this one waits for and that wait for it, itself included. Empty if there is no cycle."""
    waiting: dict[str, list[str]] = {}
    for waiter in reach([id], lambda id: get(id)["after"]):
        for needed in get(waiter)["after"]:
            waiting.setdefault(needed, []).append(waiter)
    return reach(waiting.get(id, ()), lambda id: waiting.get(id, ()))


def nearest(task: Task, get: Lookup) -> list[Task]:
    """Its prerequisites, without those that another of them already rests on."""
    further: set[str] = set()
    if len(task["after"]) > 1:
        further = reach(
            (id for direct in task["after"] for id in get(direct)["after"]), lambda id: get(id)["after"]
        )
    return [get(id) for id in task["after"] if id not in further] or list(map(get, task["after"]))


def waits_for(task: Task, get: Lookup) -> list[str]:
    """A branch has one base. So one prerequisite need only be built, but several must be merged."""
    needed = nearest(task, get)
    enough = BUILT if len(needed) == 1 else ()
    return [under["id"] for under in needed if not is_merged(under) and under["column"] not in enough]


def from_prerequisites(task: Task, get: Lookup) -> list[TaskFact]:
    """Bring what it waits for up to date, and ask about a prerequisite that was abandoned unmerged."""
    facts: list[TaskFact] = []
    if (waits := waits_for(task, get)) != task["waits_for"]:
        facts.append(("waits_changed", WaitsChanged(waits_for=waits)))
    gone = [id for id in task["after"] if get(id)["column"] == "abandoned" and not is_merged(get(id))]
    wanted = stops.orphan(gone) if gone and task["column"] not in AT_REST else None
    return [*facts, *stops.keep_asked(task, stops.ORPHAN, wanted)]
