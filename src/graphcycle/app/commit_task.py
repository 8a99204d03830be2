"""The one way to change a task: with each event, all that follows from it for it and its dependents."""

from collections.abc import Iterable
from functools import cache, partial

from graphcycle.errors import Refused
from graphcycle.journal.store import Reader, Transaction
from graphcycle.rules import questions
from graphcycle.rules.board import into_run, order, runs, stops, table
from graphcycle.rules.board.task import BUILT, LIVE, TASK, Task, recorded
from graphcycle.rules.events import Fact, Json
from graphcycle.rules.questions import Question
from graphcycle.rules.run.state import Run


def named(reader: Reader, id: str) -> Task:
    if task := reader.get(TASK, id.strip().upper().encode(errors="replace").decode()):
        return task
    raise Refused(f"There is no task {id[:80]!r} in this project. `graphcycle task list` shows them.")


def lookup(reader: Reader) -> order.Lookup:
    """For one look at the board: it remembers what it has read."""
    return cache(partial(named, reader))


def add(tx: Transaction, fields: Json) -> Task:
    task = tx.append(TASK, tx.next_key(TASK, "T"), ("added", fields))
    return _settle(tx, task, _from_prerequisites(tx, task))


def append(tx: Transaction, id: str, facts: Iterable[Fact], *, answered: bool = False) -> Task:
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


def _settle(tx: Transaction, task: Task, facts: Iterable[Fact], answered: bool = False) -> Task:
    for kind, data in facts:
        task = tx.append(TASK, task["id"], (kind, data))
    while fact := table.consequence(task, answered):
        task = tx.append(TASK, task["id"], fact)
    return task


def _standing(task: Task) -> str:
    return "built" if task["column"] in BUILT else task["column"]


def _tell_dependents(tx: Transaction, id: str) -> None:
    changed = [id]
    while changed:
        for task in tx.find(TASK, f"after:{changed.pop()}"):
            if _standing(task) != _standing(_settle(tx, task, _from_prerequisites(tx, task))):
                changed.append(task["id"])


def _keep_asked(task: Task, cause: str, wanted: Question | None) -> list[Fact]:
    """Have exactly this question open for its cause."""
    waiting = [each for each in questions.still_open(task["questions"]) if each["cause"] == cause]
    if wanted and [each["text"] for each in waiting] == [wanted["text"]]:
        return []
    return [
        *(("unasked", {"question": each["id"]}) for each in waiting),
        *map(stops.asked, filter(None, [wanted])),
    ]


def _from_prerequisites(tx: Transaction, task: Task) -> list[Fact]:
    get = lookup(tx)
    waits = order.waits_for(task, get)
    gone = [id for id in task["after"] if get(id)["column"] == "abandoned" and get(id)["back"] != "complete"]
    wanted = stops.orphan(gone) if gone and task["column"] in (*LIVE, "blocked") else None
    return [recorded(waits_for=waits)] * (waits != task["waits_for"]) + _keep_asked(
        task, stops.ORPHAN, wanted
    )


def _untangle(tx: Transaction, id: str) -> None:
    """Block the members of a cycle that a change has made, and free those of one that it has broken."""
    get = lookup(tx)
    doubtful = {id, *(each["id"] for each in tx.find(TASK, f"asks:{stops.CYCLE}"))}
    while doubtful:
        members = sorted(order.cycle_of(first := min(doubtful), get))
        for each in members or [first]:
            doubtful.discard(each)
            task = named(tx, each)
            wanted = stops.cycle(members, [id for id in task["after"] if id in members]) if members else None
            _settle(tx, task, _keep_asked(task, stops.CYCLE, wanted))


def facts_for(tx: Transaction, run: Run) -> list[Fact]:
    """What its task requires of a run."""
    task = tx.get(TASK, run["task"]) if run["task"] else None
    return into_run.for_run(task, run) if task else []


def follow(tx: Transaction, run: Run, answered: bool) -> None:
    """Bring a run's task into step with it."""
    if run["task"] and (task := tx.get(TASK, run["task"])) and (facts := runs.for_task(task, run)):
        append(tx, task["id"], facts, answered=answered)


def defer(tx: Transaction, run: Run, finding_id: str) -> None:
    fields = runs.deferred(run, next(each for each in run["findings"] if each["id"] == finding_id))
    if not tx.count(TASK, f"from:{fields['source']}"):
        add(tx, fields)
