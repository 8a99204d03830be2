"""Taking in one edited task file, through the same use cases as the commands.

An edit is the difference from the version that the file names. Taking it in twice changes nothing more.
"""

import re
from collections.abc import Iterator
from functools import reduce

from graphcycle.app import commit_task
from graphcycle.app import questions as asking
from graphcycle.app.board import tasks, views
from graphcycle.app.board.task_files.markdown import DIVIDER, TaskFile, parse, render, version_of
from graphcycle.app.project import Project
from graphcycle.errors import Conflict, Refused
from graphcycle.journal.store import Reader
from graphcycle.rules import questions
from graphcycle.rules.board import table
from graphcycle.rules.board.events import EDITABLE
from graphcycle.rules.board.fold import TASK, apply
from graphcycle.rules.board.names import Column
from graphcycle.rules.board.state import Task, open_questions
from graphcycle.rules.events import Json
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.questions import Question

DOOR = "task file"
OPEN_TO_NEW: tuple[Column, ...] = ("outstanding", "paused")


def as_written(reader: Reader, task: Task, version: str) -> Task:
    """The task as it was when the file was written."""
    if version == version_of(task):
        return task
    if number := re.match(r"v([1-9]\d{0,8})-", version):
        events = reader.events(TASK, task["id"])[: int(number[1])]
        earlier = reduce(apply, events[1:], apply(None, events[0]))
        if version == version_of(earlier):
            return earlier
    raise Refused(
        f"{task['id']} never had the version {version[:40]!r}; the file may be from another project. "
        "To add it as a new task, remove its `id` and `version` lines."
    )


def add(project: Project, file: TaskFile, title: str, column: Column, since: int) -> Task:
    """A like task that began after event `since` is this one: its file was not yet rewritten."""
    if column not in OPEN_TO_NEW:
        raise Refused(f"A new task cannot begin in {column}. Put it in outstanding, or in paused as a draft.")
    if set(file.typed) - {"note"}:
        raise Refused("A new task has nothing to answer or to give feedback on. Remove that part.")
    same = (title, file.text, HUMAN.id)
    recent = project.journal.find(TASK, after=since)
    task = next((like for like in recent if (like["title"], like["text"], like["by"]) == same), None)
    priority, after = file.priority or "normal", file.after or ()
    task = task or tasks.add(project, HUMAN, title, file.text, priority=priority, after=after)
    if "note" in file.typed and not task["notes"]:
        task = tasks.note(project, HUMAN, task["id"], file.typed["note"])
    return task if column == "outstanding" else tasks.move(project, HUMAN, task["id"], column)


def choice_in(asked: Question, typed: str) -> tuple[str | None, str]:
    """The option that was chosen, and the human's own words."""
    said = typed.rstrip(".)").casefold()
    meant = {
        option["id"]
        for number, option in enumerate(asked["options"], 1)
        if said in (str(number), option["id"], option["label"].rstrip(".)").casefold())
    }
    if len(meant) == 1:
        return meant.pop(), ""
    if both := re.fullmatch(r"(?s)(\d+)(?::(?!\d)|[.)]\s|\s[-\u2013\u2014]\s)(.*)", typed):
        return both[1], both[2].strip()
    first = re.match(r"(\d{1,3})(?![\w.,]?\d)\b", typed)
    if first and 0 < int(first[1]) <= len(asked["options"]):
        raise Refused(
            f"It is not clear whether {typed[:80]!r} chooses option {first[1]} of {asked['id']}. "
            f"Write `{first[1]}: your words` to choose it, or begin with a word."
        )
    return None, typed


def _answers(reader: Reader, file: TaskFile, seen: Task) -> Iterator[tuple[str, str | None, str]]:
    for id, typed in file.typed.items():
        if not questions.is_id(id):
            continue
        questions.named(open_questions(seen), id)
        asked = asking.named(reader, id)
        choice, text = choice_in(asked, typed)
        chosen = questions.option_meant({**asked, "status": "open"}, choice, text)
        wanted, given = (chosen["id"] if chosen else None, text), asked["answer"]
        if not given or (given["option"], given["text"]) != wanted:
            questions.option_meant(asked, choice, text)
            yield id, choice, text


def _gist(value: object) -> object:
    """Note apps change blank lines and trailing spaces by themselves."""
    return [line.rstrip() for line in value.split("\n") if line.strip()] if isinstance(value, str) else value


def _edits(file: TaskFile, seen: Task, task: Task) -> Json:
    edits: Json = {}
    for name in EDITABLE:
        theirs, before, now = getattr(file, name), _gist(seen[name]), _gist(task[name])
        if theirs is not None and _gist(theirs) not in (before, now):
            if now != before:
                raise Conflict(f"`{name}` of {task['id']} was also changed elsewhere. Edit it anew.")
            edits[name] = theirs
    return edits


def _require_quotes_intact(file: TaskFile, seen: Task) -> None:
    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, text.casefold()))

    ours = letters("".join(parse(render(seen, views.status(seen), feedback="-")).quoted))
    for line in dict.fromkeys(file.quoted):
        if letters(line) not in ours:
            raise Refused(
                f"The quoted lines below `{DIVIDER}` cannot be edited, but one now reads {line[:120]!r}. "
                "Type only after `Answer to …:`, `Feedback:` or `Note:`, and begin no line with `>`."
            )


def said_since(task: Task, seen: Task) -> list[str]:
    return [
        remark["text"]
        for remark in (*task["notes"][len(seen["notes"]) :], *task["rework"][len(seen["rework"]) :])
    ]


def _is_to_move(task: Task, seen: Task, column: Column) -> bool:
    """A move is made only from the column in which the human saw the task."""
    went = [move["to"] for move in task["history"][len(seen["history"]) :]]
    if column == seen["column"] or (went and column == task["column"]):
        return False
    if went:
        raise Conflict(f"{task['id']} has moved to {task['column']} in the meantime. Move its new file.")
    return True


def take_in(project: Project, file: TaskFile, seen: Task, column: Column) -> Iterator[str]:
    """Yields each thing once it is done. What is unclear or in conflict is refused before the first."""
    id, journal = seen["id"], project.journal
    task = commit_task.named(journal, id)
    _require_quotes_intact(file, seen)
    edits, answers = _edits(file, seen, task), list(_answers(journal, file, seen))
    moving, unblocking = _is_to_move(task, seen, column), table.is_unblocking(seen, column)

    def move() -> str:
        feedback = file.typed.get("feedback", "")
        tasks.move(project, HUMAN, id, column, feedback=feedback, version=task["version"], through=DOOR)
        return f"moved it to {column}"

    if edits:
        task = tasks.edit(project, HUMAN, id, version=task["version"], **edits)
        yield f"edited its {', '.join(edits)}"
    if (note := file.typed.get("note")) and note not in said_since(task, seen):
        tasks.note(project, HUMAN, id, note)
        yield "added a note"
    # The last answer unblocks a task by itself, so one that is to be paused is paused first.
    if moving and not unblocking:
        yield move()
    for question, choice, text in answers:
        asking.answer(project, question, choice, text, DOOR)
        yield f"answered {question}"
    if moving and unblocking and commit_task.named(journal, id)["column"] == "blocked":
        yield move()
