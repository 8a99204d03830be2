"""Looking after a project's journal."""

from collections.abc import Iterator
from pathlib import Path

from graphcycle.app.project import Project, project_at, topics
from graphcycle.errors import Refused
from graphcycle.journal.damage import Damaged
from graphcycle.journal.store import Audit, Copied, Replaced
from graphcycle.rules.events import Json
from graphcycle.rules.identity import HUMAN, Caller
from graphcycle.rules.team import addresses

_PRIVATE = ("message", "handoff")
_ADVICE = {
    "events": "`graphcycle journal restore FOLDER` goes back to a backup, and `graphcycle journal recover` "
    "carries on without what the damage touched. Both keep the damaged file.",
    "projections": "Every event is sound. `graphcycle journal rebuild` makes the projections anew.",
}


class AdvisedAudit(Audit):
    file: str
    next: str | None


class Backup(Copied):
    folder: str
    key: str


def verify(project: Project, *, refold: bool = False) -> AdvisedAudit:
    audit = project.journal.verify(topics() if refold else None)
    advice = _ADVICE[audit["damage"]] if audit["damage"] else None
    return {**audit, "file": project.journal.address, "next": advice}


def export(project: Project, caller: Caller = HUMAN) -> Iterator[Json]:
    """An agent gets no message or handoff but those that it sent, or that were sent to it alone."""
    own_addresses = addresses.of_session(caller.host, caller.session)
    own: set[tuple[str, str]] = set()
    for event in project.journal.export():
        if not caller.human and event.topic in _PRIVATE:
            if caller.session and (
                event.data.get("sender") == caller.id or event.data.get("to") in own_addresses
            ):
                own.add((event.topic, event.key))
            if (event.topic, event.key) not in own:
                continue
        yield {name: value for name, value in event._asdict().items() if name != "machine" or value}


def back_up(project: Project, folder: Path) -> Backup:
    folder = folder.absolute()
    copied = project.journal.back_up(folder, topics())
    return Backup(**copied, folder=str(folder), key=str(project.journal.key_file))


def restore(project: Project, folder: Path, *, local: bool = False) -> Replaced:
    folder = folder.absolute()
    try:
        if local and project.journal.machine:
            from graphcycle.app.upkeep import sharing

            left = sharing.leave(project, folder)
            return _mended(project_at(project.root, project.folder), left)
        return _mended(project, project.journal.restore(folder, topics()))
    except Damaged as damage:
        raise Refused(
            f"The backup in {folder} is damaged: {damage.problem}. Nothing was changed. Try another backup."
        ) from damage


def _mended(project: Project, replaced: Replaced) -> Replaced:
    from graphcycle.app.upkeep import forgetting

    with project.journal.write() as tx:
        forgetting.tie_loose_ends(tx)
    return {**replaced, "events": project.journal.head()}


def rebuild(project: Project) -> Replaced:
    return project.journal.rebuild(topics())


def recover(project: Project) -> Replaced:
    if project.journal.verify(topics())["ok"]:
        raise Refused("The journal is sound, so there is nothing to recover.")
    return _mended(project, project.journal.recover(topics()))
