"""Removing runs, tasks and messages for good, and mending the tasks that named what is gone."""

import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TypedDict

from graphcycle.app import commit_task, config, lookup
from graphcycle.app.board import chat, claims
from graphcycle.app.board.task_files import sync
from graphcycle.app.project import Project
from graphcycle.app.runs import repos
from graphcycle.app.topics import TOPICS
from graphcycle.app.upkeep import caches
from graphcycle.app.watching import log
from graphcycle.errors import Refused
from graphcycle.journal import stash
from graphcycle.journal.refold import AnyTopic
from graphcycle.journal.store import Reader, Transaction
from graphcycle.rules import erasures
from graphcycle.rules.board import loose_ends
from graphcycle.rules.board.chat import CHAT
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.erasures import ERASURE
from graphcycle.rules.run import labels
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.sharing import bundles
from graphcycle.rules.sharing.bundles import BUNDLES
from graphcycle.rules.team.handoffs import HANDOFF
from graphcycle.rules.team.mail import MESSAGE
from graphcycle.workspace.git import Repo
from graphcycle.workspace.git.objects import pruning
from graphcycle.workspace.trial import slot

BY_INITIAL: dict[str, AnyTopic] = {"R": RUN, "T": TASK, "M": MESSAGE, "H": HANDOFF}


class Forgotten(TypedDict):
    forgotten: list[str]
    removed: list[str]
    """The refs, and the folders kept by repairs, that held copies."""
    left: list[str]
    """The branches that hold the work."""


def forget(project: Project, ids: Sequence[str]) -> Forgotten:
    """All of them or none. Naming one again finishes a removal that was cut short."""
    named = list(dict.fromkeys(id.strip().upper() for id in ids))
    with ExitStack() as held, project.journal.write(RUN, TASK) as tx:
        doomed = _with_their_runs(tx, named)
        branches = {branch for id in doomed if (branch := _branch(tx, id))}
        for id in doomed:
            held.enter_context(_kept_idle(project, id))
        for id in doomed:
            tx.erase(BY_INITIAL[id[0]], id, _only_attached_to(tx, id) if id[0] == "T" else ())
            tx.erase(CHAT, id)
            for key in (id, bundles.offered(id)):
                if sent := tx.get(BUNDLES, key):
                    tx.erase(BUNDLES, key, bundles.attachments(sent))
        if any(id[0] == "T" for id in doomed):
            tie_loose_ends(tx)
    removed = [*project.journal.purge(TOPICS), *_drop_copies(project)]
    return Forgotten(forgotten=doomed, removed=removed, left=sorted(branches))


def _with_their_runs(reader: Reader, named: list[str]) -> list[str]:
    doomed = dict.fromkeys(named)
    for id in named:
        topic = BY_INITIAL.get(id[:1])
        if not topic or not (reader.get(topic, id) or reader.get(ERASURE, erasures.key_of(topic.name, id))):
            raise Refused(
                f"There is no run, task, message or handoff {id[:40]!r}. Nothing was forgotten. "
                "Give ids such as R1, T2, M3 or H4."
            )
        if topic is TASK:
            doomed |= dict.fromkeys(run["id"] for run in reader.find(RUN, labels.of_task(id)))
        run = reader.get(RUN, id)
        if run and run["task"] and run["task"] not in named and reader.get(TASK, run["task"]):
            raise Refused(
                f"{id} built {run['task']}, which holds copies of its words. Nothing was forgotten. "
                f"Forget {run['task']}, and its runs go with it."
            )
    return list(doomed)


def _branch(reader: Reader, id: str) -> str | None:
    if run := reader.get(RUN, id):
        return run["branch"] if run["checkpoints"] else None
    return task["branch"] if (task := reader.get(TASK, id)) else None


def _kept_idle(project: Project, id: str) -> ExitStack:
    is_busy = lookup.is_driven(project, id) or project.journal.is_present(id)
    is_chatting = chat.conversation(project, id)["state"] == "replying"
    if is_busy or is_chatting or (held := claims.claim_here(project, id)) is None:
        cure = f"`graphcycle cancel {id}`" if id[0] == "R" else "Pause it, and let its step end"
        raise Refused(f"{id} is being worked on. Nothing was forgotten. {cure}, then try again.")
    return held


def _attached(reader: Reader, id: str) -> set[str]:
    taken = (event.data for event in reader.events(TASK, id) if event.kind == "screenshots_taken")
    return {shot["sha256"] for evidence in taken for shot in evidence.get("shots", ())}


def _only_attached_to(reader: Reader, id: str) -> list[str]:
    """Two tasks that took the same picture share one file."""
    own = _attached(reader, id)
    for other in reader.find(TASK) if own else ():
        if other["id"] != id and other["evidence"]:
            own -= _attached(reader, other["id"])
    return sorted(own)


def _drop_copies(project: Project) -> list[str]:
    """Of all that was ever forgotten, since an earlier removal may have been killed half way."""
    ids = [record["key"] for record in project.journal.find(ERASURE) if record["why"] == "forgotten"]
    for id in ids:
        stash.discard_all(project.folder, id)
        shutil.rmtree(log.folder(project, id), ignore_errors=True)
    if any(id[0] == "R" for id in ids):
        caches.drop_unnamed(project)
        slot.drop_free(repos.cache(project) / "trial")
    if any(id[0] == "T" for id in ids) and (folder := config.load_board().folder):
        with claims.wait_for(project, "files"):
            sync.drop_forgotten(project, folder)
    return pruning.delete_refs(Repo(project.root), ids)


def follow_others(project: Project) -> None:
    """Drop this machine's refs and caches of what was forgotten on another."""
    done, erased = project.folder / "forgotten", str(project.journal.count(ERASURE))
    if erased != "0" and not (done.exists() and done.read_text() == erased):
        _drop_copies(project)
        done.write_text(erased)


def tie_loose_ends(tx: Transaction) -> None:
    """Let no task name a task or a run that is gone."""

    def is_gone(id: str) -> bool:
        return tx.get(BY_INITIAL[id[0]], id) is None

    loose = [(task, cuts) for task in tx.find(TASK) if (cuts := loose_ends.cuts(task, is_gone))]
    # What follows from a change looks at other tasks, so every name is cut first.
    for task, cuts in loose:
        for cut in cuts:
            tx.append(TASK, task["id"], cut)
    for task, _ in loose:
        commit_task.append(tx, task["id"], loose_ends.question(task, is_gone))
