"""Looking for labels in the file. Hooks load this, so it stays light."""

import os
import sqlite3

from graphcycle.journal import keyed_hash, locate
from graphcycle.journal.sqlite.connect import JOURNAL_FILE, connect
from graphcycle.rules.fold_versions import FOLD_VERSIONS

_PATIENCE_MS = 100


def has_any(folder: str, wanted: list[tuple[str, str | None]], key_file: str = "") -> bool | None:
    try:
        key = keyed_hash.read_key(key_file or os.path.join(locate.home(), locate.KEY_FILE))
        connection = connect(os.path.join(folder, JOURNAL_FILE), writable=False)
        try:
            connection.execute(f"PRAGMA busy_timeout = {_PATIENCE_MS}")
            connection.execute("BEGIN")
            hasher = keyed_hash.Hasher(key, *connection.execute("SELECT id FROM journal").fetchone())
            for topic, label in wanted:
                if not _is_current(connection, topic) and _exists(connection, hasher.label(topic, None)):
                    return None
                if _exists(connection, hasher.label(topic, label)):
                    return True
            return False
        finally:
            connection.close()
    except (ValueError, TypeError, sqlite3.Error):
        return False


def _is_current(connection: sqlite3.Connection, topic: str) -> bool:
    progress = None
    if connection.execute("PRAGMA user_version").fetchone() != (1,):
        query = "SELECT version, stale_through FROM folds WHERE topic = ?"
        progress = connection.execute(query, (topic,)).fetchone()
    return (progress or (1, 0)) == (FOLD_VERSIONS.get(topic, 1), 0)


def _exists(connection: sqlite3.Connection, label: bytes) -> bool:
    return bool(connection.execute("SELECT 1 FROM labels WHERE label = ?", (label,)).fetchone())
