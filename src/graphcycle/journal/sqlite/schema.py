"""The format of the file. Its version is the number of migrations applied; never edit one.

A migration may add tables and columns. It cannot change an event, which the chain covers.
"""

MIGRATIONS: list[tuple[str, ...]] = [
    (
        "CREATE TABLE journal (id BLOB NOT NULL, origin BLOB NOT NULL)",
        # A stream is known by the seq of its first event. `closes` marks the last event of a transaction.
        """CREATE TABLE events (
            seq INTEGER PRIMARY KEY, at REAL NOT NULL, stream INTEGER NOT NULL, topic TEXT NOT NULL,
            kind TEXT NOT NULL, payload BLOB NOT NULL, closes INTEGER NOT NULL, mac BLOB NOT NULL)""",
        "CREATE INDEX events_by_stream ON events (stream)",
        """CREATE TABLE streams (
            stream INTEGER PRIMARY KEY, name BLOB NOT NULL UNIQUE,
            labels BLOB NOT NULL, state BLOB NOT NULL)""",
        "CREATE TABLE labels (label BLOB, stream INTEGER, PRIMARY KEY (label, stream)) WITHOUT ROWID",
        "CREATE TABLE counts (label BLOB PRIMARY KEY, streams INTEGER NOT NULL) WITHOUT ROWID",
    ),
    # Each topic's `Progress`. Programs of format 1 know no versions, so this also ends their writing.
    (
        """CREATE TABLE folds (
            topic TEXT PRIMARY KEY, version INTEGER NOT NULL, stale_through INTEGER NOT NULL
        ) WITHOUT ROWID""",
    ),
]
