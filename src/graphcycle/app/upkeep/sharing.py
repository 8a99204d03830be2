"""Moving a project's journal to a server, joining it from another clone, and going on alone."""

import socket
from pathlib import Path
from typing import TypedDict

from graphcycle.app import bundles, lookup
from graphcycle.app.project import Project, project_at
from graphcycle.app.topics import TOPICS
from graphcycle.app.watching import log
from graphcycle.errors import Refused
from graphcycle.journal import locate, stash
from graphcycle.journal.store import Reader, Replaced, Transaction
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import AT_REST
from graphcycle.rules.events import Nothing
from graphcycle.rules.run import labels, project_choices
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.project_choices import CHOICES
from graphcycle.rules.sharing import machines
from graphcycle.rules.sharing.machines import MACHINE
from graphcycle.workspace import git
from graphcycle.workspace.git import Repo
from graphcycle.workspace.git.objects import pruning
from graphcycle.workspace.git.objects.bundles import first_commit


class Membership(TypedDict):
    address: str
    machine: str
    events: int
    kept: str | None
    """Where this clone's earlier journal is, if it had one."""


def share(project: Project, url: str, key_file: Path, person: str | None) -> Membership:
    from graphcycle.journal.postgres import membership

    _require_alone_and_idle(project)
    _require_outside_repositories(key_file := key_file.resolve())
    machine = _name(project, project.journal, person)
    membership.share(project.folder, url, key_file, machine, TOPICS)
    shared = project_at(project.root, project.folder)
    with shared.journal.write() as tx:
        _keep_own_choices(tx)
    for task in shared.journal.find(TASK):
        branch = task["branch"] if task["column"] not in AT_REST or task["column"] == "paused" else None
        if branch and (tip := git.lookup(Repo(project.root), f"refs/heads/{branch}")):
            bundles.send(shared, task["id"], branch, tip)
    return _announce(shared, None)


def join(project: Project, url: str, key_file: Path, person: str | None) -> Membership:
    from graphcycle.journal.postgres import membership

    _require_alone_and_idle(project)
    with membership.joining(project.folder, url, key_file.absolute(), TOPICS) as (history, address):
        _require_same_repository(Repo(project.root), history)
        kept = membership.join(project.folder, address, _name(project, history, person))
    if kept:
        _set_aside(project, kept)
    return _announce(project_at(project.root, project.folder), kept)


def _set_aside(project: Project, kept: Path) -> None:
    """What the clone's own runs left goes by their ids, which now mean other runs."""
    for folder in (project.folder / stash.FOLDER, log.folder(project, "R1").parent):
        if folder.exists():
            folder.rename(kept / folder.name)
    pruning.set_refs_aside(Repo(project.root), kept.name)


def leave(project: Project, backup: Path) -> Replaced:
    from graphcycle.journal.postgres import membership

    return membership.leave(project.folder, backup, TOPICS)


def _require_alone_and_idle(project: Project) -> None:
    if project.journal.machine:
        raise Refused(
            f"This project's journal is shared already, at {project.journal.address}. To leave that, use "
            "`graphcycle journal backup FOLDER`, then `graphcycle journal restore FOLDER --local`."
        )
    for run in project.journal.find(RUN, labels.LIVE):
        if lookup.is_driven(project, run["id"]):
            raise Refused(f"{run['id']} is running. Wait until it stops, or cancel it, then try again.")


def _require_outside_repositories(key_file: Path) -> None:
    try:
        root = locate.repository(str(key_file.parent))[0]
    except Refused:
        return
    raise Refused(f"{key_file} is in the work tree {root}, which agents read. Name a file outside it.")


def _require_same_repository(repo: Repo, history: Reader) -> None:
    firsts = [machine["first_commit"] for machine in history.find(MACHINE) if machine["first_commit"]]
    if firsts and first_commit(repo) and not any(git.has_commit(repo, first) for first in firsts):
        raise Refused("That journal belongs to another repository. Run this in a clone of that one.")


def _name(project: Project, history: Reader, person: str | None) -> str:
    person = git.setting(Repo(project.root), "user.name") if person is None else person
    return machines.free_name(
        person, socket.gethostname(), lambda name: history.get(MACHINE, name) is not None
    )


def _keep_own_choices(tx: Transaction) -> None:
    """What the human has allowed so far, they allowed on this machine."""
    if earlier := tx.events(CHOICES, project_choices.key("")):
        for event in earlier:
            tx.append(CHOICES, project_choices.key(tx.machine), event.fact)
        tx.append(CHOICES, project_choices.key(""), ("forgotten", Nothing()))


def _announce(project: Project, kept: Path | None) -> Membership:
    journal, joined = project.journal, machines.Joined(first_commit=first_commit(Repo(project.root)))
    with journal.write() as tx:
        tx.append(MACHINE, journal.machine, ("joined", joined))
    return Membership(
        address=journal.address,
        machine=journal.machine,
        events=journal.head(),
        kept=str(kept) if kept else None,
    )
