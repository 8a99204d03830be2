"""Opening a file with SQLite. Hooks load this, so it stays light."""

import os
import sqlite3

JOURNAL_FILE = "journal.db"


def connect(path: str, *, writable: bool) -> sqlite3.Connection:
    """Creates no file, and never waits for a lock."""
    # A read-only connection would make a log and its index. With no log, the file is complete.
    read_only = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
    mode = "mode=rw" if writable else read_only
    quoted = path.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    return sqlite3.connect(
        f"file:{quoted}?{mode}", uri=True, timeout=0, isolation_level=None, check_same_thread=False
    )
