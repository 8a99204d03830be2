"""A quick look for hooks, with only the standard library. It creates nothing and decrypts nothing."""

import os
import sqlite3

from graphcycle.errors import Refused
from graphcycle.journal import keyed_hash, places
from graphcycle.journal.connect import connect

_PATIENCE_MS = 100


def has_any(cwd: "str | os.PathLike[str]", wanted: list[tuple[str, str | None]]) -> bool:
    """Whether a stream has one of these pairs of topic and label. False if no journal can be read."""
    try:
        found = places.recognise(places.repository(os.fspath(cwd))[1])
        if found is None:
            return False
        key = keyed_hash.read_key(os.path.join(places.home(), places.KEY))
        connection = connect(os.path.join(found[0], places.JOURNAL), writable=False)
        try:
            connection.execute(f"PRAGMA busy_timeout = {_PATIENCE_MS}")
            blinder = keyed_hash.Blinder(key, *connection.execute("SELECT id FROM journal").fetchone())
            return any(
                connection.execute("SELECT 1 FROM labels WHERE label = ?", (blinder.label(*pair),)).fetchone()
                for pair in wanted
            )
        finally:
            connection.close()
    except (Refused, OSError, ValueError, TypeError, sqlite3.Error):
        return False
