"""Carrying on a run whose machine has gone: a new run here, from its last checkpoint."""

from graphcycle.app import bundles, lookup
from graphcycle.app.commit_run import record
from graphcycle.app.project import Project
from graphcycle.app.runs.start import Starter, Work, start_work
from graphcycle.app.seating import Wishes
from graphcycle.errors import Refused
from graphcycle.rules.identity import Caller
from graphcycle.rules.permissions import require_human
from graphcycle.rules.run import proof
from graphcycle.rules.run.requests import steering
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.table import WRITE_MODES
from graphcycle.workspace.git import Repo, resolve
from graphcycle.workspace.versions import branches


def take_over(project: Project, caller: Caller, run: Run, wishes: Wishes | None) -> Run:
    """A run that is in good hands is only followed."""
    if lookup.state(project, run) != "interrupted":
        return run
    where = f"{run['id']} is on {run['machine'] or 'another machine'}"
    if run["task"]:
        raise Refused(f"{where}. `graphcycle loop` takes {run['task']} over once that machine has gone.")
    if run["mode"] not in WRITE_MODES:
        raise Refused(f"{where}, and a {run['mode']} has no commits to go on from. Start one of your own.")
    require_human(caller, "take over another machine's run")
    repo, commit = Repo(project.root), bundles.bring(project, run["id"])
    root, _ = branches.add_worktree(repo, f"graph/{run['name']}-resumed", commit or resolve(repo, "HEAD"))
    work = Work(run["goal"], run["mode"], name=run["name"], setup=True, base=run["base"] if commit else None)
    if run["spec"]:
        work = work._replace(criteria=proof.criteria(run), scope=run["spec"]["scope"])
    with project.journal.write() as tx:
        if lookup.named(tx, run["id"])["seq"] != run["seq"]:
            raise Refused(f"{where}, and has just moved on. `graphcycle status {run['id']}` shows it.")
        record(project, tx, run["id"], [steering.cancelled(caller.id, f"Taken over by {tx.machine}.")])
    return start_work(project._replace(root=root), Starter(caller, wishes=wishes or Wishes()), work)
