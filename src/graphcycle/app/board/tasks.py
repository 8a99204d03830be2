"""Adding, editing and moving tasks.

A `version` is the task's as the caller last saw it. The write is then refused with `Conflict` if it
would overwrite, or act on, something that the caller has not seen.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

from graphcycle.app import commit_task, inputs, lookup
from graphcycle.app import questions as asking
from graphcycle.app.commit_run import record_task
from graphcycle.app.project import Project
from graphcycle.app.views import task_history
from graphcycle.errors import Conflict, Refused
from graphcycle.journal.store import Reader
from graphcycle.rules import questions
from graphcycle.rules.board import table
from graphcycle.rules.board.events import (
    EDITABLE,
    Added,
    Approval,
    Edit,
    Edited,
    Noted,
    Saved,
    TaskFact,
    moved,
    reworked,
)
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import COLUMNS, PRIORITIES, Column, Mover
from graphcycle.rules.board.state import Change, Task, is_merged, open_questions
from graphcycle.rules.board.table import Known
from graphcycle.rules.identity import Caller
from graphcycle.rules.shipping.shipments import Manner
from graphcycle.workspace.secrets import masking

TITLE_LIMIT = 2_000
TEXT_LIMIT = 100_000
Word = TypeVar("Word", bound=str)


def role(caller: Caller) -> Mover:
    return "human" if caller.human else "agent"


def _require_human(caller: Caller, action: str) -> None:
    if not caller.human:
        raise Refused(f"Only a human can {action}. Add a note, or ask them.")


def _require_seen(task: Task, version: int | None, *changes: Change) -> None:
    for change in changes:
        if version is not None and task["changed"].get(change, 0) > version:
            raise Conflict(f"{task['id']} was {change} in the meantime. Look at it again, then retry.")


def _words(project: Project, text: str, what: str, limit: int = TEXT_LIMIT) -> str:
    if len(text) > limit:
        raise Refused(f"{what} is over {limit:,} characters. Shorten it, or split the task.")
    # An edit is compared with what was stored.
    return masking.recent(project.root).text(inputs.canonical(text, what))


def _one_of(word: str, known: Sequence[Word], what: str) -> Word:
    meant = "-".join(word.lower().replace("_", " ").split())
    for name in known:
        if name == meant:
            return name
    raise Refused(f"There is no {what} {word[:80]!r}. Choose one of {', '.join(known)}.")


def column_named(word: str) -> Column:
    return _one_of(word, COLUMNS, "column")


def _fields(
    project: Project, title: str | None, text: str | None, priority: str | None, after: Sequence[str] | None
) -> Edit:
    fields = Edit()
    if title is not None:
        fields["title"] = " ".join(_words(project, title, "The title", TITLE_LIMIT).split())
    if text is not None:
        fields["text"] = _words(project, text, "The text") if text.strip("\ufeff \t\r\n") else ""
    if priority is not None:
        fields["priority"] = _one_of(priority, PRIORITIES, "priority")
    if after is not None:
        fields["after"] = list(dict.fromkeys(commit_task.named(project.journal, id)["id"] for id in after))
    return fields


def _destination(project: Project, base: str | None, after: Sequence[str]) -> str | None:
    """The branch that a new task is for, unless that is the default. It is that of its prerequisites."""
    wanted = {id: commit_task.named(project.journal, id)["onto"] for id in after}
    if base is None and not any(wanted.values()):
        return None
    from graphcycle.workspace.git import Repo, base_branch

    repo = Repo(project.root)
    name = base_branch.find(repo, base).name if base is not None else next(filter(None, wanted.values()))
    for id, theirs in wanted.items():
        if (theirs or base_branch.default_name(repo)) != name:
            raise Refused(
                f"{id} is not for {name}, so a task for {name} cannot build on it. Give both one base."
            )
    return name


def drafted(
    project: Project, by: str, title: str, text: str, after: Sequence[str], priority: str, base: str | None
) -> Added:
    """What a new task begins with, checked."""
    added: Added = {**Added(by=by), **_fields(project, title, text, priority, after)}
    if onto := _destination(project, base, added["after"]):
        added["onto"] = onto
    return added


def add(
    project: Project,
    caller: Caller,
    title: str,
    text: str = "",
    *,
    after: Sequence[str] = (),
    priority: str = "normal",
    base: str | None = None,
) -> Task:
    added = drafted(project, caller.id, title, text, after, priority, base)
    with project.journal.write(TASK) as tx:
        return commit_task.add(tx, added)


def edit(
    project: Project,
    caller: Caller,
    id: str,
    *,
    title: str | None = None,
    text: str | None = None,
    priority: str | None = None,
    after: Sequence[str] | None = None,
    version: int | None = None,
) -> Task:
    """None leaves a field as it is."""
    _require_human(caller, "edit a task")
    wanted = _fields(project, title, text, priority, after)
    with project.journal.write(TASK) as tx:
        task = commit_task.named(tx, id)
        fields = wanted.copy()
        for name in EDITABLE:
            if name in fields and fields[name] == task[name]:
                del fields[name]
        if not fields:
            return task
        _require_seen(task, version, "edited")
        if "after" in fields and task["id"] in fields["after"]:
            raise Refused(f"{task['id']} cannot wait for itself. Name another task.")
        if "after" in fields and task["branch"]:
            raise Refused(
                f"{task['id']} already has its branch, so its prerequisites are fixed. Add a new task."
            )
        edited: TaskFact = ("edited", Edited(fields=fields))
        return record_task(project, tx, task["id"], [edited])


def note(project: Project, caller: Caller, id: str, text: str) -> Task:
    """It stops nothing. Agents that start later read it."""
    return report(project, id, ("noted", Noted(by=caller.id, text=_words(project, text, "The note"))))


def rework(project: Project, caller: Caller, id: str, feedback: str) -> Task:
    """Send work back with feedback, wherever the loop has moved it meanwhile."""
    _require_human(caller, "send work back")
    feedback = _words(project, feedback, "The feedback")
    with project.journal.write(TASK) as tx:
        task = commit_task.named(tx, id)
        if is_merged(task):
            raise Refused(f"{task['id']} is already merged. Add a new task for the change.")
        if not task["branch"]:
            raise Refused(f"Work on {task['id']} has not begun. Edit the task, or add a note.")
        back = [moved("outstanding", "human")] if table.needs_feedback(task, "outstanding") else []
        return record_task(project, tx, task["id"], [reworked(feedback, "human"), *back])


def report(project: Project, id: str, *facts: TaskFact) -> Task:
    """Record what the loop or delivery has found."""
    with project.journal.write(TASK) as tx:
        return record_task(project, tx, id, facts)


def save_answer(
    project: Project,
    caller: Caller,
    question_id: str,
    choice: str | None,
    text: str,
    version: int | None = None,
) -> Task:
    """Keep an answer without acting on it. Moving the task to `outstanding` gives its saved answers."""
    _require_human(caller, "answer a question")
    inputs.within_limit(text, "The answer")
    with project.journal.write(TASK) as tx:
        asked = asking.named(tx, question_id)
        owner = questions.owner_of(asked["id"])
        id = owner if asking.is_task(owner) else lookup.named(tx, owner)["task"]
        if not id:
            raise Refused(f"{owner} belongs to no task, so its question can only be answered outright.")
        chosen = questions.option_meant(asked, choice, text)
        task = commit_task.named(tx, id)
        saved = Saved(question=asked["id"], option=chosen["id"] if chosen else None, text=text.strip())
        if saved == task["saved"].get(asked["id"]):
            return task
        if version is not None and task_history.saved_at(tx, id, asked["id"]) > version:
            raise Conflict(f"Another answer to {asked['id']} was saved in the meantime. Look at it again.")
        return commit_task.append(tx, id, [("saved", saved)])


def receipt_check(project: Project, task: Task) -> tuple[str, list[str]]:
    """The tip of its branch, and why the receipt does not cover both that and its work tree."""
    from graphcycle.app import bundles
    from graphcycle.app.views.receipts import receipt
    from graphcycle.workspace.git import Repo, resolve

    run = lookup.named(project.journal, str(task["run"]))
    bundles.bring(project, task["id"])
    tip = resolve(Repo(project.root), f"refs/heads/{task['branch']}")
    problems = receipt(project, run, tip)["problems"]
    if not problems and Path(run["root"]).exists():
        problems = receipt(project, run)["problems"]
    return tip, problems


def known(reader: Reader, task: Task, feedback: bool = False) -> Known:
    under = task["base"]["task"] if task["base"] and task["column"] == "ready" else None
    return Known(feedback, prerequisite=commit_task.named(reader, under) if under else None)


def _require_allowed(task: Task, to: Column, caller: Caller, facts: Known) -> None:
    if why := table.refusal(task, to, role(caller), facts):
        raise Refused(why)


def inspected(project: Project, task: Task) -> tuple[str, Known]:
    """The tip of a ready task's branch, and all that its approval rests on."""
    from graphcycle.app.board import bases

    tip, problems = receipt_check(project, task)
    moved = bool(bases.moved(project, [task]))
    return tip, known(project.journal, task)._replace(receipt_problems=problems, base_moved=moved)


def _approval(project: Project, caller: Caller, task: Task, manner: Manner) -> Approval:
    """With no code host, it is an approval to merge here."""
    from graphcycle.app.board import bases
    from graphcycle.workspace.forge import registry, routes
    from graphcycle.workspace.git import Repo

    if caller.human:
        task = bases.keep_up(project, task)
    _require_allowed(task, "in-review", caller, known(project.journal, task))
    tip, facts = inspected(project, task)
    _require_allowed(task, "in-review", caller, facts)
    try:
        if "local" not in manner:
            routes.find(Repo(project.root))
    except registry.NoCodeHost:
        manner = {**manner, "local": True}
    except Refused as refusal:
        raise Refused(f"{task['id']} stays ready, on {task['branch']}. {refusal}") from None
    approval = Approval(commit=tip, run=str(task["run"]))
    return {**approval, "manner": manner} if manner else approval


def move(
    project: Project,
    caller: Caller,
    id: str,
    column: str,
    *,
    feedback: str = "",
    version: int | None = None,
    through: str = "terminal",
    manner: Manner | None = None,
) -> Task:
    """Take a move of the table. `through` names the door, for any saved answers that this gives."""
    to, seen = column_named(column), commit_task.named(project.journal, id)
    feedback = _words(project, feedback, "The feedback") if feedback.strip() else ""
    _require_seen(seen, version, "moved", "edited")
    approved = _approval(project, caller, seen, manner or Manner()) if table.is_approval(seen, to) else None
    with project.journal.write(TASK) as tx:
        task = commit_task.named(tx, id)
        _require_seen(task, seen["version"], "moved")
        if task["column"] == to and caller.human and not feedback:
            return task
        _require_allowed(task, to, caller, known(tx, task, feedback=bool(feedback)))
        said: list[TaskFact] = []
        if feedback:
            rework = to == "outstanding" and task["branch"]
            said = [reworked(feedback, "human") if rework else ("noted", Noted(by="human", text=feedback))]
        if not table.is_unblocking(task, to):
            return record_task(project, tx, id, [*said, moved(to, "human", approved)])
        commit_task.append(tx, id, said)
        for asked in open_questions(task):
            # One answer can withdraw another question.
            if asking.named(tx, asked["id"])["status"] == "open":
                saved = task["saved"][asked["id"]]
                asking.give(project, tx, asked["id"], saved["option"], saved["text"], through)
        return commit_task.named(tx, id)
