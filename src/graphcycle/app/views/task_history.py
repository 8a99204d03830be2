"""What only a task's events tell: its earlier texts, and which of the human's words came too late."""

from typing import NamedTuple

from graphcycle.journal.store import Reader
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.state import Task, is_merged, pending
from graphcycle.rules.identity import HUMAN_NAME


class Wording(NamedTuple):
    version: int
    """Of the task, when it came to read like this."""
    at: float
    title: str
    text: str


def wordings(reader: Reader, task_id: str) -> list[Wording]:
    """Oldest first. The last is the present one."""
    found: list[Wording] = []
    title = text = ""
    for version, event in enumerate(reader.events(TASK, task_id), 1):
        match event.fact:
            case "added", added:
                title, text = added["title"], added["text"] if "text" in added else ""
            case "edited", edited:
                edit = edited["fields"]
                title = edit["title"] if "title" in edit else title
                text = edit["text"] if "text" in edit else text
        if not found or (title, text) != (found[-1].title, found[-1].text):
            found.append(Wording(version, event.at, title, text))
    return found


def wording_at(reader: Reader, task_id: str, version: int) -> Wording:
    first, *later = wordings(reader, task_id)
    return next((wording for wording in reversed(later) if wording.version <= version), first)


def saved_at(reader: Reader, task_id: str, question_id: str) -> int:
    """The task's version when an answer to this question was last saved, or 0."""
    latest = 0
    for version, event in enumerate(reader.events(TASK, task_id), 1):
        if event.fact[0] == "saved" and event.fact[1]["question"] == question_id:
            latest = version
    return latest


def is_built(task: Task) -> bool:
    """No run is under way or due, so nothing that is said now reaches the work by itself."""
    return is_merged(task) or (task["run_state"] == "done" and not pending(task))


def came_too_late(reader: Reader, task: Task) -> bool:
    """Whether the human has reworded it, or left a note, since its last run was done."""
    if not is_built(task):
        return False
    done = late = False
    for event in reader.events(TASK, task["id"]):
        match event.fact:
            case "run_seen", seen:
                done = seen["state"] == "done"
                late = late and done
            case "edited", edited if "title" in edited["fields"] or "text" in edited["fields"]:
                late = done
            case "noted", note if note["by"] == HUMAN_NAME:
                late = done
    return late
