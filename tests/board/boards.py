"""A board on a real journal, driven through its use cases."""

from graphcycle.app import commit_task, questions
from graphcycle.app.board import tasks
from graphcycle.app.board.loop import Loop
from graphcycle.app.project import open_project
from graphcycle.rules.board.events import moved
from graphcycle.rules.board.names import LOOP
from graphcycle.rules.board.state import open_questions
from graphcycle.rules.identity import HUMAN, Caller
from graphcycle.rules.run.fold import RUN

AGENT = Caller("claude", "session-1")
NO_COST = {"calls": 0, "usd": 0, "unpriced": 0, "tokens": 0, "seconds": 0}


class Board:
    def __init__(self, root):
        self.root, self.project = root, open_project(root)

    def __getitem__(self, id):
        return (
            self.project.journal.get(RUN, id)
            if id.startswith("R")
            else commit_task.named(self.project.journal, id)
        )

    def add(self, title="A task", brief=None, **options):
        id = tasks.add(self.project, HUMAN, title, **options)["id"]
        if brief:
            self.report(id, briefed(brief))
        return id

    def report(self, id, *facts):
        return tasks.report(self.project, id, *facts)

    def move(self, id, column, **options):
        return tasks.move(self.project, HUMAN, id, column, **options)["column"]

    def edit(self, id, **fields):
        return tasks.edit(self.project, HUMAN, id, **fields)

    def ask(self, id, text="Which way?"):
        questions.ask(self.project, id, text, "", ["Left", "Right"])

    def question(self, id):
        [only] = open_questions(self[id])
        return only

    def answer(self, id, choice, text=""):
        questions.answer(self.project, self.question(id)["id"], choice, text, "terminal")

    def columns(self, *ids):
        return [self[id]["column"] for id in ids]

    def tick(self):
        warnings = []
        loop = Loop(self.project, warnings.append)
        loop.once()
        assert not warnings
        return loop

    def pretend(self, id, column):
        """Put a task in a column with the records that work would have left, but with no branch on disk."""
        seen = {"run": "R0", "state": "done", "questions": [], "cost": NO_COST, "commit": "c0"}
        route = ["branched", "checking", "ready", "in-review", "complete"]
        if column in route:
            self.report(id, briefed(), branched(f"graph/{id}"), ("run_seen", seen))
            for each in route[1 : min(route.index(column), 2) + 1]:
                self.report(id, moved(each, LOOP))
        if column in ("in-review", "complete"):
            self.report(id, *delivered("c0", merge_commit="m0" if column == "complete" else None))
        elif column == "blocked":
            self.ask(id)
        elif column in ("paused", "abandoned"):
            self.move(id, column)
        assert self[id]["column"] == column
        return id


def briefed(brief="Brief"):
    call = {"agent": "scripted", "tokens_in": 0, "tokens_out": 0, "cost_usd": 0, "seconds": 0}
    return ("expanded", {"call": call, "brief": brief})


def branched(branch):
    return ("worktree_made", {"branch": branch, "worktree": None, "base": None})


def prepared(given):
    return ("run_prepared", {"given": given, "touched": [], "carried": None})


def delivered(commit, merge_commit=None):
    """What an approval and the code host record."""
    return [
        moved("in-review", "human", approved={"commit": commit, "run": "R0"}),
        ("pull_request_opened", {"number": 1, "url": "https://example.invalid/1", "commit": commit}),
        *([("pull_request_merged", {"merge_commit": merge_commit})] if merge_commit else []),
    ]
