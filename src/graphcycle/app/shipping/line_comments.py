"""The human's comment on a line of a change. It goes back to a writer as rework."""

from graphcycle.app import inputs, lookup
from graphcycle.app.commit_run import record
from graphcycle.app.project import Project
from graphcycle.app.runs import repos, start
from graphcycle.errors import Refused
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.run import human_word
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.table import WRITE_MODES


def words(path: str, line: int, text: str) -> str:
    return f"In {path}{f', line {line}' if line else ''}: {inputs.canonical(text, 'The comment')}"


def send(project: Project, run: Run, comment: str) -> Run:
    """For a run that is no task. One that has ended is followed by a new run on its branch."""
    if run["mode"] not in WRITE_MODES:
        raise Refused(f"{run['id']} has no writer to send this to. Have it fixed first.")
    with project.journal.write() as tx:
        if not lookup.named(tx, run["id"])["ended"]:
            said = human_word.instruction(
                "Heed the comment on a line", "The human commented on the diff.", comment
            )
            return record(project, tx, run["id"], [said])
    there = project._replace(root=repos.repo_of(project, run).root)
    return start.start_work(there, start.Starter(HUMAN), start.Work(comment, name=run["name"]))
