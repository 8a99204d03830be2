"""Which of the human's edits and answers give a task's writer more to do."""

from copy import deepcopy

from graphcycle.rules import questions
from graphcycle.rules.board.events import AnsweredOnTask, Edit, Edited, TaskFact
from graphcycle.rules.board.state import Task


def _of_edit(task: Task, edit: Edit) -> str | None:
    if ("text" in edit or "title" in edit) and task["branch"] and task["run_state"] != "done":
        return "The task's text has changed. Follow it as it is now."
    return None


def _of_answer(task: Task, given: AnsweredOnTask) -> str | None:
    """A live run hears the answer itself, and the board's own options say what they set off."""
    asked = deepcopy(questions.named(task["questions"], given["question"]))
    if asked["cause"] != questions.FROM_AGENT or not task["branch"] or task["run_state"] == "live":
        return None
    questions.apply([asked], ("answered", given), task["id"], task["updated_at"])
    return questions.in_words(asked)


def decided(task: Task, fact: TaskFact) -> TaskFact:
    """The fact as it is to be stored: an edit or an answer says what rework it calls for."""
    if fact[0] == "edited":
        return ("edited", Edited(fields=fact[1]["fields"], rework=_of_edit(task, fact[1]["fields"])))
    if fact[0] == "answered":
        given = fact[1].copy()
        given["rework"] = _of_answer(task, given)
        return ("answered", given)
    return fact
