"""A quick look for hooks, with only the standard library. It creates nothing and decrypts nothing."""

import os
import sqlite3

from graphcycle.errors import Refused
from graphcycle.journal import keyed_hash, places
from graphcycle.journal.connect import connect
from graphcycle.rules.fold_versions import FOLD_VERSIONS

_PATIENCE_MS = 100


def has_any(cwd: "str | os.PathLike[str]", wanted: list[tuple[str, str | None]]) -> bool:
    """Whether a stream may have one of these pairs of topic and label. False if no journal can be read."""
    try:
        found = places.recognise(places.repository(os.fspath(cwd))[1])
        if found is None:
            return False
        key = keyed_hash.read_key(os.path.join(places.home(), places.KEY))
        connection = connect(os.path.join(found[0], places.JOURNAL), writable=False)
        try:
            connection.execute(f"PRAGMA busy_timeout = {_PATIENCE_MS}")
            connection.execute("BEGIN")
            blinder = keyed_hash.Blinder(key, *connection.execute("SELECT id FROM journal").fetchone())
            for topic, label in wanted:
                # While another fold's labels are in the index, any stream of the topic may have this one.
                blinded = blinder.label(topic, label if _is_current(connection, topic) else None)
                if connection.execute("SELECT 1 FROM labels WHERE label = ?", (blinded,)).fetchone():
                    return True
            return False
        finally:
            connection.close()
    except (Refused, OSError, ValueError, TypeError, sqlite3.Error):
        return False


def _is_current(connection: sqlite3.Connection, topic: str) -> bool:
    progress = None
    if connection.execute("PRAGMA user_version").fetchone() != (1,):
        query = "SELECT version, stale_through FROM folds WHERE topic = ?"
        progress = connection.execute(query, (topic,)).fetchone()
    return (progress or (1, 0)) == (FOLD_VERSIONS.get(topic, 1), 0)
