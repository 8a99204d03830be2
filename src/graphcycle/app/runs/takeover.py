"""Carrying on another machine's run: it is cancelled, and a new run here starts from its files."""

from contextlib import suppress

from graphcycle.app import bundles, config, lookup
from graphcycle.app.commit_run import record
from graphcycle.app.project import Project
from graphcycle.app.runs import checks, repos
from graphcycle.app.runs.start import Starter, Work, opening, start_work
from graphcycle.app.seating import Wishes
from graphcycle.errors import Refused
from graphcycle.rules.identity import Caller
from graphcycle.rules.permissions import require_human
from graphcycle.rules.run import proof
from graphcycle.rules.run.requests import steering
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.table import WRITE_MODES
from graphcycle.rules.sharing.bundles import offered
from graphcycle.workspace.git import Repo, contains, resolve, tree_of
from graphcycle.workspace.versions import branches
from graphcycle.workspace.versions.checkpoints import commit_tree
from graphcycle.workspace.versions.snapshot import snapshot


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
    starter = Starter(caller, wishes=wishes or Wishes())
    return _carry_on(project, starter, run, bundles.bring_whole(project, run["id"]))


def send_files(project: Project, run: Run) -> bool:
    """Let a handoff take the run's files along as they are now. False if they cannot travel."""
    if run["far"] or run["task"] or run["mode"] not in WRITE_MODES or proof.is_over(run):
        return False
    with suppress(Refused):
        repo = repos.repo_of(project, run)
        commit, tree = resolve(repo, "HEAD"), snapshot(repo).tree
        if tree != tree_of(repo, commit):
            commit = commit_tree(repo, tree, "Hand off uncommitted work\n", [commit])
        bundles.send(project, offered(run["id"]), "", commit)
        return True
    return False


def take_seat(project: Project, caller: Caller, run: Run) -> Run:
    """For a session that was offered it. A checkpoint since the offer comes before the offered files."""
    files, checkpoint = (bundles.bring_whole(project, key) for key in (offered(run["id"]), run["id"]))
    is_overtaken = checkpoint and not contains(Repo(project.root), str(files), checkpoint)
    return _carry_on(project, Starter(caller, live=True), run, checkpoint if is_overtaken else files)


def _carry_on(project: Project, starter: Starter, run: Run, commit: str | None) -> Run:
    # It is someone else's code, so no answer that was given beforehand covers it.
    internet = checks.has_internet(project, for_task=True)
    starter = starter._replace(settings={"confined": True, "internet": internet})
    # Nothing is cancelled for a successor that has no agents to run it.
    opening(project, starter, config.load(project.root), run["mode"], run["name"], run["goal"])
    repo = Repo(project.root)
    root, _ = branches.add_worktree(repo, f"graph/{run['name']}-resumed", commit or resolve(repo, "HEAD"))
    base, onto = run["base"] if commit else None, run["target"]["base"]
    work = Work(run["goal"], run["mode"], name=run["name"], setup=True, base=base, onto=onto)
    if run["spec"]:
        work = work._replace(criteria=proof.criteria(run), scope=run["spec"]["scope"])
    with project.journal.write() as tx:
        if lookup.named(tx, run["id"])["seq"] != run["seq"]:
            raise Refused(f"{run['id']} has just moved on. `graphcycle status {run['id']}` shows it.")
        cancelled = steering.cancelled(starter.caller.id, f"Taken over by {tx.machine}.")
        record(project, tx, run["id"], [cancelled])
    return start_work(project._replace(root=root), starter, work)
