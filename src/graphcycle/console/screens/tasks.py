"""One task: overview, questions, brief, proofs, changes and chat."""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from graphcycle.app import commit_task, needs_you
from graphcycle.app.board import chat, screenshots, tasks, views
from graphcycle.app.project import Project
from graphcycle.app.views import details, task_history
from graphcycle.console.pages import THROUGH, Fields, action, number, screen
from graphcycle.console.screens import board, runs
from graphcycle.rules import questions
from graphcycle.rules.board.figures import cost
from graphcycle.rules.board.names import PRIORITIES
from graphcycle.rules.board.state import is_merged, open_questions
from graphcycle.rules.events import Json
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.run.fold import RUN

TABS = ("overview", "questions", "brief", "evidence", "changes", "chat")
TOO_LATE = "It is already built, so this does not reach the work."


def one(project: Project, fields: Fields) -> Json:
    task = commit_task.named(project.journal, fields["task"])
    tab = fields["tab"] if fields["tab"] in TABS else TABS[0]
    answers = questions.signed_answers(task["questions"])
    detail = {**task, "questions": open_questions(task), "answers": answers, "cost": cost(task)}
    shown: Json = {"task": detail, "tabs": TABS, "tab": tab, "turn": views.TURNS.get(task["column"])}
    shown |= {
        "built": task_history.is_built(task),
        "too_late": task_history.came_too_late(project.journal, task),
        "merged": is_merged(task),
    }
    run = project.journal.get(RUN, task["run"]) if task["run"] else None
    match tab:
        case "overview":
            history = [past for id in task["run_costs"] if (past := project.journal.get(RUN, id))]
            shown |= {
                "runs": [details.outline(project, past) for past in history],
                "priorities": PRIORITIES,
                "earlier": task_history.wordings(project.journal, task["id"])[:-1],
            }
        case "questions":
            shown["questions"] = needs_you.cards_of(project, task["id"])
        case "evidence":
            shown |= runs.receipt(project, run, details.remains(project, task)) if run else {"receipt": None}
        case "changes" if run and task["base"]:
            shown |= runs.changes(project, run, task["base"]["tree"], fields["file"])
        case "changes":
            shown |= {"files": [], "trouble": None}
        case "chat":
            shown["chat"] = chat.conversation(project, task["id"])
            shown["is_overtaken"] = partial(chat.is_overtaken, project.journal, task)
    return shown


def shot(request: Request) -> Response:
    project, given = request.app.state.project, request.path_params
    content, kind = screenshots.picture(
        project, commit_task.named(project.journal, given["task"]), given["sha256"]
    )
    return Response(content, media_type=kind)


def _done(project: Project, fields: Fields, what: str) -> str:
    task = commit_task.named(project.journal, fields["task"])
    return f"{what}. {TOO_LATE}" if task_history.came_too_late(project.journal, task) else what


def edit(project: Project, fields: Fields) -> str:
    task = tasks.edit(
        project,
        HUMAN,
        fields["task"],
        title=fields["title"],
        text=fields["text"],
        priority=fields["priority"],
        after=board.prerequisites(fields),
        version=number(fields, "seen"),
    )
    return _done(project, fields, f"{task['id']} saved")


def restore(project: Project, fields: Fields) -> str:
    task = commit_task.named(project.journal, fields["task"])
    earlier = task_history.wording_at(project.journal, task["id"], number(fields, "version"))
    seen = number(fields, "seen")
    tasks.edit(project, HUMAN, task["id"], title=earlier.title, text=earlier.text, version=seen)
    return _done(project, fields, f"{task['id']} restored")


def feedback(project: Project, fields: Fields) -> Json:
    return {"task": commit_task.named(project.journal, fields["task"])}


def rework(project: Project, fields: Fields) -> str:
    task = tasks.rework(project, HUMAN, fields["task"], fields["feedback"])
    return f"Rework requested. {task['id']} is {task['column']}."


def note(project: Project, fields: Fields) -> str:
    tasks.note(project, HUMAN, fields["task"], fields["text"])
    return _done(project, fields, "Note added")


def say(project: Project, fields: Fields) -> str:
    chat.say(project, HUMAN, fields["task"], fields["text"])
    return ""


def settle(project: Project, fields: Fields) -> str:
    accept, over = bool(fields["accept"]), number(fields, "over")
    chat.settle(project, HUMAN, fields["task"], number(fields, "proposal"), accept, THROUGH, over)
    return _done(project, fields, "Accepted") if accept else "Declined"


ROUTES = [
    screen("/tasks/{task}", "task.html", one),
    Route("/tasks/{task}/shots/{sha256}", shot),
    screen("/tasks/{task}/feedback", "rework.html", feedback),
    action("/tasks/{task}/rework", rework),
    action("/tasks/{task}/edit", edit),
    action("/tasks/{task}/restore", restore),
    action("/tasks/{task}/note", note),
    action("/tasks/{task}/chat", say),
    action("/tasks/{task}/proposals/{proposal}", settle),
]
