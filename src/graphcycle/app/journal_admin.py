"""Looking after a project's journal."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.journal.damage import Damaged
from graphcycle.journal.refold import Topics
from graphcycle.journal.store import Audit, Replaced
from graphcycle.rules.events import Json

_ADVICE = {
    "events": "`graphcycle journal restore FOLDER` goes back to a backup, and `graphcycle journal recover` "
    "carries on from the sound events. Both keep the damaged file.",
    "projections": "Every event is sound. `graphcycle journal rebuild` makes the projections anew.",
}


class AdvisedAudit(Audit):
    file: str
    next: str | None


class Backup(TypedDict):
    events: int
    folder: str
    key: str


def _topics() -> Topics:
    # Only the commands that fold events pay for loading every rule.
    from graphcycle.app.topics import TOPICS

    return TOPICS


def verify(project: Project, *, refold: bool = False) -> AdvisedAudit:
    audit = project.journal.verify(_topics() if refold else None)
    advice = _ADVICE[audit["damage"]] if audit["damage"] else None
    return {**audit, "file": project.journal.address, "next": advice}


def export(project: Project) -> Iterator[Json]:
    return (event._asdict() for event in project.journal.export())


def back_up(project: Project, folder: Path) -> Backup:
    folder = folder.absolute()
    events = project.journal.back_up(folder)
    return Backup(events=events, folder=str(folder), key=str(project.journal.key_file))


def restore(project: Project, folder: Path) -> Replaced:
    folder = folder.absolute()
    try:
        return project.journal.restore(folder, _topics())
    except Damaged as damage:
        raise Refused(
            f"The backup in {folder} is damaged: {damage.problem}. Nothing was changed. Try another backup."
        ) from damage


def rebuild(project: Project) -> Replaced:
    return project.journal.rebuild(_topics())


def recover(project: Project) -> Replaced:
    topics = _topics()
    if project.journal.verify(topics)["ok"]:
        raise Refused("The journal is sound, so there is nothing to recover.")
    return project.journal.recover(topics)
