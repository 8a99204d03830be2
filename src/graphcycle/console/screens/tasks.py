"""One task: overview, questions, brief, proofs, changes and chat."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from graphcycle.app import commit_task, lookup, needs_you
from graphcycle.app.board import chat, screenshots, tasks, views
from graphcycle.app.project import Project
from graphcycle.app.views import details
from graphcycle.console.pages import THROUGH, Fields, action, number, screen
from graphcycle.console.screens import board, runs
from graphcycle.rules import questions
from graphcycle.rules.board.figures import cost
from graphcycle.rules.board.names import PRIORITIES
from graphcycle.rules.board.state import open_questions
from graphcycle.rules.events import Json
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.run.fold import RUN

TABS = ("overview", "questions", "brief", "evidence", "changes", "chat")


def one(project: Project, fields: Fields) -> Json:
    task = commit_task.named(project.journal, fields["task"])
    tab = fields["tab"] if fields["tab"] in TABS else TABS[0]
    answers = questions.answers(task["questions"])
    detail = {**task, "questions": open_questions(task), "answers": answers, "cost": cost(task)}
    shown: Json = {"task": detail, "tabs": TABS, "tab": tab, "turn": views.TURNS.get(task["column"])}
    run = lookup.named(project.journal, task["run"]) if task["run"] else None
    match tab:
        case "overview":
            history = [past for id in task["run_costs"] if (past := project.journal.get(RUN, id))]
            shown |= {
                "runs": [details.outline(project, past) for past in history],
                "priorities": PRIORITIES,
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
    return shown


def shot(request: Request) -> Response:
    project, given = request.app.state.project, request.path_params
    content, kind = screenshots.picture(
        project, commit_task.named(project.journal, given["task"]), given["sha256"]
    )
    return Response(content, media_type=kind)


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
    return f"{task['id']} saved"


def note(project: Project, fields: Fields) -> str:
    tasks.note(project, HUMAN, fields["task"], fields["text"])
    return "Note added"


def say(project: Project, fields: Fields) -> str:
    chat.say(project, HUMAN, fields["task"], fields["text"])
    return ""


def settle(project: Project, fields: Fields) -> str:
    accept = bool(fields["accept"])
    chat.settle(project, HUMAN, fields["task"], number(fields, "proposal"), accept, THROUGH)
    return "Accepted" if accept else "Declined"


ROUTES = [
    screen("/tasks/{task}", "task.html", one),
    Route("/tasks/{task}/shots/{sha256}", shot),
    action("/tasks/{task}/edit", edit),
    action("/tasks/{task}/note", note),
    action("/tasks/{task}/chat", say),
    action("/tasks/{task}/proposals/{proposal}", settle),
]
