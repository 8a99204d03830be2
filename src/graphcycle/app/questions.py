"""Raising and answering questions, for runs and tasks alike."""

import re
from collections.abc import Callable, Sequence

from graphcycle.app import commit_task, inputs, lookup
from graphcycle.app.commit_run import record, record_task
from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.journal.store import Reader, Transaction
from graphcycle.rules import questions
from graphcycle.rules.board import labels as task_labels
from graphcycle.rules.board import state as task_state
from graphcycle.rules.board import stops as task_stops
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.state import Task
from graphcycle.rules.lengths import require_short
from graphcycle.rules.questions import Question, relays
from graphcycle.rules.run import labels
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.nodes.decision import configure
from graphcycle.rules.run.nodes.stops import ELEVATE, WAITS
from graphcycle.rules.run.requests import steering
from graphcycle.rules.run.state import Run
from graphcycle.rules.sharing.machines import signed

MOST_OPTIONS = 20
QUESTION_LIMIT = 5_000
CONTEXT_LIMIT = 20_000


def is_task(name: str) -> bool:
    return re.fullmatch(r"(?i)t\d+", name.strip()) is not None


def _owner(reader: Reader, name: str) -> Run | Task:
    return commit_task.named(reader, name) if is_task(name) else lookup.named(reader, name)


def named(reader: Reader, question_id: str) -> Question:
    """A question that only holds a run for its task stands for the task's."""
    asked = questions.named(_owner(reader, questions.owner_of(question_id))["questions"], question_id)
    return named(reader, original) if (original := relays(asked)) else asked


def open_questions(project: Project, owner: str | None = None) -> list[Question]:
    """A task's include its run's. Each comes once."""
    journal = project.journal
    if owner and is_task(owner):
        return task_state.open_questions(commit_task.named(journal, owner))
    if owner:
        waiting = questions.still_open(lookup.named(journal, owner)["questions"])
        return [named(journal, question["id"]) if relays(question) else question for question in waiting]
    owners: list[Run | Task] = [
        *journal.find(RUN, labels.NEEDS_HUMAN),
        *journal.find(TASK, task_labels.column("blocked")),
    ]
    return [
        question
        for stopped in owners
        for question in questions.still_open(stopped["questions"])
        if not relays(question)
    ]


def find(project: Project, name: str | None) -> Question:
    """By its id; or the only open one, of the named run or task, or of the project."""
    if name and questions.is_id(name):
        return named(project.journal, name)
    waiting = open_questions(project, name)
    if len(waiting) != 1:
        listed = ", ".join(question["id"] for question in waiting)
        raise Refused(
            f"Several questions are open: {listed}. Name one." if waiting else "No question is open."
        )
    return waiting[0]


def give(
    project: Project, tx: Transaction, question_id: str, choice: str | None, text: str, through: str
) -> Run | Task:
    asked, by = named(tx, question_id), f"human ({signed(through, tx.machine)})"
    owner = questions.owner_of(asked["id"])
    if not is_task(owner):
        return record(project, tx, owner, steering.answer(asked, choice, text, by))
    return record_task(project, tx, owner, task_stops.answer(asked, choice, text, by), answered=True)


def answer(project: Project, question_id: str, choice: str | None, text: str, through: str) -> Run | Task:
    """Only a door that has the human's own words may call this. `through` names that door.

    The last answer unblocks a task.
    """
    inputs.within_limit(text, "The answer")
    with project.journal.write() as tx:
        return give(project, tx, question_id, choice, text, through)


def answer_typed(project: Project, asked: Question, typed: str, ask_for: Callable[[str], str]) -> bool:
    """A line from a terminal: an option, with what it needs, or else words alone. True for an option."""
    chosen = questions.option_named(asked, typed)
    if chosen is None and not typed.strip().isdigit():
        answer(project, asked["id"], None, typed, "terminal")
    else:
        text = ask_for(chosen["needs"]) if chosen and chosen["needs"] else ""
        answer(project, asked["id"], typed, text, "terminal")
    return chosen is not None


def go_on_unasked(project: Project, run: Run) -> bool:
    """Drop a review's offer of elevation that reached no human. It changes nothing, so it need not wait."""
    if run["mode"] != "review":
        return False
    with project.journal.write() as tx:
        waiting = questions.still_open(lookup.named(tx, run["id"])["questions"])
        offered = [question["cause"] for question in waiting] == [ELEVATE]
        if offered:
            record(project, tx, run["id"], [configure(elevated="off")])
    return offered


def from_agent(text: str, context: str, options: Sequence[str], now: str) -> Question:
    """An agent's options do nothing but inform, so its question can grant nothing."""
    if not options:
        raise Refused("Give the question's options, with the one that you recommend first.")
    if len(options) > MOST_OPTIONS:
        raise Refused(f"Give at most {MOST_OPTIONS} options.")
    # It is quoted, with its answer, in every later prompt, and can never be taken back.
    require_short("question with its options", "".join((text, *options)), QUESTION_LIMIT)
    require_short("context", context, CONTEXT_LIMIT)
    offers = (
        questions.option(f"option-{n}", inputs.canonical(label, "An option"))
        for n, label in enumerate(options, 1)
    )
    return questions.question(
        questions.FROM_AGENT,
        inputs.canonical(text, "The question"),
        inputs.within_limit(context, "The context"),
        now,
        *offers,
    )


def ask(project: Project, name: str, text: str, context: str, options: Sequence[str]) -> Run | Task:
    """Raise a question on a run or a task."""
    question = from_agent(text, context, options, task_stops.WAITS if is_task(name) else WAITS)
    with project.journal.write() as tx:
        owner = _owner(tx, name)
        over = commit_task.named(tx, name)["column"] if is_task(name) else lookup.named(tx, name)["ended"]
        if over in ("done", "cancelled", "complete", "abandoned"):
            raise Refused(f"{owner['id']} is already {over}. Ask the user directly.")
        repeated = any(
            other["text"] == question["text"] for other in questions.still_open(owner["questions"])
        )
        facts = [] if repeated else [questions.asked(question)]
        return (record_task if is_task(name) else record)(project, tx, owner["id"], facts)
