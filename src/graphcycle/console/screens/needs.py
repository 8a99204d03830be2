"""Needs you: questions, work that is ready for review, and mail."""

from graphcycle.app import needs_you, questions
from graphcycle.app.board import tasks
from graphcycle.app.project import Project
from graphcycle.app.views import details
from graphcycle.console.pages import PAGE, THROUGH, Fields, action, limit_of, number, screen
from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.questions import FROM_AGENT, Question

ASKED_AGAIN = "Your words are kept for the agents. Choose an option to go on."


def _needs_option(asked: Question) -> bool:
    return not asked["on_text"] and asked["cause"] != FROM_AGENT


def needs(project: Project, fields: Fields) -> Json:
    waiting = needs_you.waiting(project, limit_of(fields))
    return waiting | {
        "interrupted": [details.outline(project, run) for run in waiting["interrupted"]],
        "next_limit": limit_of(fields) + PAGE,
    }


def save_shown(project: Project, task_id: str, fields: Fields) -> None:
    """The answers that were on the screen beside the button that unblocks a task, saved or not."""
    for asked in questions.open_questions(project, task_id):
        form = f"answer-{asked['id']}"
        if f"{form}.option" in fields or fields[f"{form}.text"].strip():
            option, text = fields[f"{form}.option"] or None, fields[f"{form}.text"]
            tasks.save_answer(project, HUMAN, asked["id"], option, text, number(fields, f"{form}.seen"))


def answer(project: Project, fields: Fields) -> str:
    asked, option, then = fields["question"], fields["option"] or None, fields["then"]
    if not option and not fields["text"].strip():
        raise Refused("Choose an option, or answer in your own words.")
    undecided = not option and _needs_option(questions.named(project.journal, asked))
    if not then:
        questions.answer(project, asked, option, fields["text"], THROUGH)
        return ASKED_AGAIN if undecided else f"{asked} answered"
    task = tasks.save_answer(project, HUMAN, asked, option, fields["text"], number(fields, "seen"))
    if then == "save":
        return f"Saved. {task['id']} stays blocked."
    save_shown(project, task["id"], fields)
    task = tasks.move(project, HUMAN, task["id"], "outstanding", through=THROUGH)
    return ASKED_AGAIN if undecided else f"Answered. {task['id']} is now {task['column']}."


ROUTES = [screen("/", "needs.html", needs), action("/questions/{question}", answer)]
