"""What the human can start from a page: a run, a review, another round, a fix, rework, and shipping."""

from graphcycle.app import commit_task, lookup
from graphcycle.app.board import tasks
from graphcycle.app.project import Project
from graphcycle.app.runs import finishing, reviews, start
from graphcycle.app.runs.reviews import Subject
from graphcycle.app.shipping import line_comments, runs
from graphcycle.console.pages import Fields, action, number
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.shipping.shipments import Manner

STARTER = start.Starter(HUMAN)


def start_run(project: Project, fields: Fields) -> str:
    work = start.Work(fields["goal"], worktree=bool(fields["worktree"]))
    return f"{start.start_work(project, STARTER, work)['id']} started"


def start_review(project: Project, fields: Fields) -> str:
    subject = Subject(fields["focus"], branch=fields["branch"].strip() or None)
    begin = finishing.start_fix if fields["fix"] else reviews.start_review
    return f"{begin(project, STARTER, subject)['id']} started"


def review_again(project: Project, fields: Fields) -> str:
    run = reviews.start_review(project, STARTER, Subject(), fields["run"])
    return "Nothing has changed since the last round" if run["ended"] else f"{run['id']} is reviewing again"


def fix(project: Project, fields: Fields) -> str:
    return f"{finishing.start_fix(project, STARTER, Subject(), fields['run'])['id']} is fixing it"


def ship(project: Project, fields: Fields) -> str:
    manner = Manner(local=True) if fields["local"] else Manner()
    outcome = runs.ship(project, lookup.named(project.journal, fields["run"]), manner)
    return f"Opened {outcome.url}" if outcome.url else f"Merged into {outcome.base}"


def comment(project: Project, fields: Fields) -> str:
    run = lookup.named(project.journal, fields["run"])
    said = line_comments.words(fields["path"], number(fields, "line"), fields["text"])
    if not run["task"]:
        return f"Sent to the writer of {line_comments.send(project, run, said)['id']}"
    task = commit_task.named(project.journal, run["task"])
    if task["run_state"] == "live":
        tasks.note(project, HUMAN, task["id"], said)
    else:
        tasks.rework(project, HUMAN, task["id"], said)
    return f"Sent back to the writer of {task['id']}"


ROUTES = [
    action("/runs", start_run),
    action("/reviews", start_review),
    action("/runs/{run}/again", review_again),
    action("/runs/{run}/fix", fix),
    action("/runs/{run}/ship", ship),
    action("/runs/{run}/comment", comment),
]
