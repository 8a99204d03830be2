"""Looking after a project's journal."""

from collections.abc import Iterator
from pathlib import Path

from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.journal import audit, places, repair
from graphcycle.journal.files import Damaged
from graphcycle.journal.refold import Topics
from graphcycle.rules.events import Json

_ADVICE = {
    "events": "`graphcycle journal restore FOLDER` goes back to a backup, and `graphcycle journal recover` "
    "carries on from the sound events. Both keep the damaged file.",
    "projections": "Every event is sound. `graphcycle journal rebuild` makes the projections anew.",
}


class Verdict(audit.Report):
    file: str
    next: str | None


def _topics() -> Topics:
    # Only the commands that fold events pay for loading every rule.
    from graphcycle.app.topics import TOPICS

    return {topic.name: topic for topic in TOPICS}


def verify(project: Project, *, refold: bool = False) -> Verdict:
    report = audit.verify(project.journal, _topics() if refold else None)
    return {**report, "file": str(project.journal.path), "next": _ADVICE.get(report["damage"] or "")}


def export(project: Project) -> Iterator[Json]:
    return (event._asdict() for event in audit.events(project.journal))


def back_up(project: Project, folder: Path) -> Json:
    folder = folder.absolute()
    events = repair.back_up(project.journal, folder)
    return {"events": events, "folder": str(folder), "key": str(project.journal.home / places.KEY)}


def restore(project: Project, folder: Path) -> repair.Replaced:
    folder = folder.absolute()
    if not (folder / places.JOURNAL).is_file():
        raise Refused(f"{folder} holds no journal. Name a folder that `graphcycle journal backup` made.")
    try:
        return repair.replace(project.journal, folder, _topics())
    except Damaged as damage:
        raise Refused(
            f"The backup in {folder} is damaged: {damage.problem}. Nothing was changed. Try another backup."
        ) from damage


def rebuild(project: Project) -> repair.Replaced:
    return repair.replace(project.journal, project.folder, _topics())


def recover(project: Project) -> repair.Replaced:
    topics = _topics()
    if audit.verify(project.journal, topics)["ok"]:
        raise Refused("The journal is sound, so there is nothing to recover.")
    return repair.replace(project.journal, project.folder, topics, salvage=True)
