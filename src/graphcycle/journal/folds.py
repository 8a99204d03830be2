"""Which fold made each topic's projections.

A projection names the version of its fold, under its seal. Whoever meets another version folds that
stream's events instead. Labels are an index over all streams, so a table says how far it is up to date.
"""

from typing import Any, NamedTuple

from graphcycle.errors import Refused
from graphcycle.journal import projections
from graphcycle.journal.database import Database
from graphcycle.journal.files import Damaged
from graphcycle.rules.events import Topic


class Progress(NamedTuple):
    version: int
    """The newest fold that has written to the topic."""
    stale_through: int = 0
    """Streams that began at or before this event may still have an older fold's state and labels."""


def read(database: Database, topic: str) -> Progress:
    # A journal that cannot be written stays in format 1.
    if database.format == 1:
        return Progress(1)
    match database.rows("SELECT version, stale_through FROM folds WHERE topic = ?", (topic,)):
        case []:
            return Progress(1)
        case [(int(version), int(stale_through))]:
            return Progress(version, stale_through)
    raise Damaged(f"the version of the {topic} projections cannot be read")


def write(database: Database, topic: str, progress: Progress) -> None:
    database.rows("INSERT OR REPLACE INTO folds VALUES (?, ?, ?)", (topic, *progress))


def is_current(database: Database, topic: Topic[Any, Any]) -> bool:
    """Whether the index of labels is what this fold would make."""
    return read(database, topic.name) == Progress(topic.version) or _is_empty(database, topic)


def _is_empty(database: Database, topic: Topic[Any, Any]) -> bool:
    return not projections.count(database, database.seal.label(topic.name, None))


def claim(database: Database, topic: Topic[Any, Any]) -> Progress:
    """Before any write to a topic. From its commit on, older folds are refused."""
    progress = read(database, topic.name)
    if progress.version > topic.version:
        raise outdated(topic, progress.version)
    if progress.version < topic.version:
        progress = Progress(topic.version, 0 if _is_empty(database, topic) else database.head().seq)
        write(database, topic.name, progress)
    return progress


def outdated(topic: Topic[Any, Any], newer: int) -> Refused:
    return Refused(
        f"A newer graphcycle has written to this journal: its {topic.name} rules are version {newer}, and "
        f"this process has version {topic.version}. Upgrade graphcycle, and restart any session or console "
        "that began before the upgrade. Nothing was changed."
    )
