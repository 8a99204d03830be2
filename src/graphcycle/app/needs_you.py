"""Everything that waits for the human."""

from graphcycle.app import commit_task, lookup, questions
from graphcycle.app.board import views
from graphcycle.app.project import Project
from graphcycle.app.team import mail
from graphcycle.app.views import task_history
from graphcycle.rules.board import labels, table
from graphcycle.rules.board.events import Saved
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.state import Task
from graphcycle.rules.events import Json
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.questions import Question, owner_of
from graphcycle.rules.run import labels as run_labels
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.state import Run
from graphcycle.rules.shipping.drafts import DRAFT, WANTED, Draft


def _drafts(project: Project) -> list[Draft]:
    """The finished reviews of pull requests that still ask for the user's."""
    runs = ((draft, project.journal.get(RUN, draft["run"])) for draft in project.journal.find(DRAFT, WANTED))
    return [draft for draft, run in runs if run and run["ended"] == "done"]


def _interrupted(project: Project) -> list[Run]:
    live = project.journal.find(RUN, run_labels.LIVE_HERE)
    return [run for run in live if lookup.state(project, run) == "interrupted"]


def count(project: Project) -> int:
    """Tasks, runs, drafts and messages. Every page shows this, so no task is read for it."""
    journal = project.journal
    stopped = journal.count(TASK, labels.column("ready")) + journal.count(TASK, labels.column("blocked"))
    runs = len([run for run in journal.find(RUN, run_labels.NEEDS_HUMAN) if not run["task"]])
    runs += len(_interrupted(project))
    return stopped + runs + len(_drafts(project)) + mail.unread_count(journal, HUMAN)


def card(project: Project, asked: Question) -> Json:
    """A question with the run and the task that it stops. Either may be None.

    Only a blocked task `keeps` an answer. `unblocks` says that this is the last that it lacks.
    """
    owner = owner_of(asked["id"])
    run = None if questions.is_task(owner) else lookup.named(project.journal, owner)
    task_id = run["task"] if run else owner
    task = commit_task.named(project.journal, task_id) if task_id else None
    shown = {**asked, "run": run, "task": task}
    if not task or task["column"] != "blocked":
        return {**shown, "keeps": False, "saved": None, "unblocks": False}
    answered: Task = {
        **task,
        "saved": {**task["saved"], asked["id"]: Saved(question=asked["id"], option=None, text="")},
    }
    unblocks = not table.refusal(answered, "outstanding", "human")
    saved = task["saved"].get(asked["id"])
    seen = task_history.saved_at(project.journal, task["id"], asked["id"]) if saved else 0
    return {**shown, "keeps": True, "saved": saved, "seen": seen, "unblocks": unblocks}


def cards_of(project: Project, owner: str) -> list[Json]:
    return [card(project, question) for question in questions.open_questions(project, owner)]


def waiting(project: Project, most_mail: int = mail.PAGE) -> Json:
    """Questions and mail come oldest first."""
    asked = sorted(questions.open_questions(project), key=lambda question: question["asked_at"])
    unread = mail.unread(project.journal, HUMAN, limit=most_mail)
    return {
        "questions": [card(project, question) for question in asked],
        "ready": views.listed(project, "ready"),
        "drafts": _drafts(project),
        "mail": unread,
        "unread": mail.unread_count(project.journal, HUMAN),
        "replies": mail.replies(project.journal, HUMAN, unread),
        "interrupted": _interrupted(project),
    }
