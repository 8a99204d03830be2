"""The one way to change a task: with each event, all that follows from it for it and its dependents."""

from collections.abc import Iterable
from functools import cache, partial

from graphcycle.errors import Refused
from graphcycle.journal.store import Reader, Transaction
from graphcycle.rules.board import into_run, labels, order, rework, runs, stops, table
from graphcycle.rules.board.events import Added, Noted, TaskFact, moved
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import BUILT, LOOP
from graphcycle.rules.board.state import Task
from graphcycle.rules.events import UnexpectedEvent
from graphcycle.rules.run import findings
from graphcycle.rules.run.facts import RunFact
from graphcycle.rules.run.state import Run

MOST_MOVES = 20
"""That may follow from one change. More can only be a circle in the table."""


def named(reader: Reader, id: str) -> Task:
    if task := reader.get(TASK, id.strip().upper().encode(errors="replace").decode()):
        return task
    raise Refused(f"There is no task {id[:80]!r} in this project. `graphcycle task list` shows them.")


def lookup(reader: Reader) -> order.Lookup:
    """For one look at the board: it remembers what it has read."""
    return cache(partial(named, reader))


def add(tx: Transaction, fields: Added) -> Task:
    task = tx.append(TASK, tx.next_key(TASK, "T"), ("added", fields))
    return _settle(tx, task, _from_prerequisites(tx, task))


def append(tx: Transaction, id: str, facts: Iterable[TaskFact], *, answered: bool = False) -> Task:
    """`answered` says that the human has just answered one of its questions."""
    before = named(tx, id)
    task = _settle(tx, named(tx, id), facts, answered)
    if task["after"] != before["after"]:
        _untangle(tx, task["id"])
    if task["after"] != before["after"] or _standing(task) != _standing(before):
        task = named(tx, id)
        task = _settle(tx, task, _from_prerequisites(tx, task))
    if _standing(task) != _standing(before):
        _tell_dependents(tx, task["id"])
    return task


def _settle(tx: Transaction, task: Task, facts: Iterable[TaskFact], answered: bool = False) -> Task:
    for fact in facts:
        task = tx.append(TASK, task["id"], rework.decided(task, fact))
    for _ in range(MOST_MOVES):
        if (move := table.consequence(task, answered)) is None:
            return task
        task = tx.append(TASK, task["id"], move)
    raise UnexpectedEvent(f"{task['id']} does not come to rest in any column.")


def _standing(task: Task) -> str:
    return "built" if task["column"] in BUILT else task["column"]


def _tell_dependents(tx: Transaction, id: str) -> None:
    changed = [id]
    while changed:
        for task in tx.find(TASK, labels.after(changed.pop())):
            if _standing(task) != _standing(_settle(tx, task, _from_prerequisites(tx, task))):
                changed.append(task["id"])


def _from_prerequisites(tx: Transaction, task: Task) -> list[TaskFact]:
    return order.from_prerequisites(task, lookup(tx))


def _untangle(tx: Transaction, id: str) -> None:
    """Block the members of a cycle that a change has made, and free those of one that it has broken."""
    get = lookup(tx)
    doubtful = {id, *(task["id"] for task in tx.find(TASK, labels.asks(stops.CYCLE)))}
    while doubtful:
        first = min(doubtful)
        members = sorted(order.cycle_of(first, get))
        for member in members or [first]:
            doubtful.discard(member)
            task = named(tx, member)
            wanted = stops.cycle(members, [id for id in task["after"] if id in members]) if members else None
            _settle(tx, task, stops.keep_asked(task, stops.CYCLE, wanted))


def facts_for(tx: Transaction, run: Run) -> list[RunFact]:
    """What its task requires of a run."""
    task = tx.get(TASK, run["task"]) if run["task"] else None
    return into_run.for_run(task, run) if task else []


def follow(tx: Transaction, run: Run, answered: bool) -> None:
    """Bring a run's task into step with it."""
    task = tx.get(TASK, run["task"]) if run["task"] else None
    if task and (facts := runs.for_task(task, run)):
        append(tx, task["id"], facts, answered=answered)


def follow_finding(tx: Transaction, run: Run, finding_id: str) -> None:
    """A deferred finding becomes a task. If it is closed in another way after all, that task is needless."""
    finding = next(found for found in run["findings"] if found["id"] == finding_id)
    if findings.is_open(finding) or all(note["act"] != "deferred" for note in finding["history"]):
        return
    fields = runs.deferred(run, finding)
    made = tx.find(TASK, labels.deferred_from(fields["source"]))
    if finding["stage"] == "deferred" and not made:
        add(tx, fields)
    elif finding["stage"] != "deferred" and made and made[0]["column"] == "paused" and not made[0]["branch"]:
        why = Noted(by=LOOP, text=f"{finding['id']} was {finding['stage']} in {run['id']} after all.")
        append(tx, made[0]["id"], [("noted", why), moved("abandoned", LOOP)])
