"""This machine's copy of the journal, and bringing it up to date."""

import json
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from graphcycle.journal.damage import Damaged
from graphcycle.journal.postgres import rows
from graphcycle.journal.postgres.connection import Connection
from graphcycle.journal.postgres.hook_query import COPY
from graphcycle.journal.postgres.link import Link
from graphcycle.journal.refold import Topics
from graphcycle.journal.seal import load_key
from graphcycle.journal.sqlite.store import SqliteStore
from graphcycle.journal.tables import Head

MEMBERSHIP_FILE = "membership.json"


class Membership(NamedTuple):
    address: str
    """With no password."""
    machine: str


class Copy:
    def __init__(self, project_folder: Path, topics: Callable[[], Topics]) -> None:
        self.folder, self.topics = project_folder / COPY, topics
        self.membership = Membership(**json.loads((self.folder / MEMBERSHIP_FILE).read_bytes()))
        self.journal = SqliteStore(self.folder, self.folder, self.membership.machine)
        self.rows = rows.Rows(rows.seal_for(load_key(self.folder)))
        self.link = Link(self.membership.address, project_folder)

    def head(self) -> Head:
        with self.journal._reading() as tables:
            if tables is None:
                raise Damaged("this machine's copy is missing", 1)
            return tables.head()

    def catch_up(self, server: Connection, *, to_write: bool = False) -> None:
        head = self.head()
        page = self.rows.page(server, head.seq, to_write=to_write)
        if not page or page[0].seq != head.seq:
            raise Damaged(f"the server lacks event {head.seq}, which it had: it was rolled back", head.seq)
        if page[0].link != head.mac:
            raise Damaged(f"the server's event {head.seq} is not the one it had: it was forked", head.seq)
        if len(page) == 1:
            return
        topics = self.topics()
        more = self.rows.after(server, page[-1].seq) if len(page) == rows.PAGE else ()
        with self.journal.write() as tx:
            for row in chain(page, more):
                # Another process of this machine may have taken some of them over meanwhile.
                if row.seq > tx.last.seq:
                    if (stored := self.rows.opened(row, topics)) is None:
                        raise Damaged(f"event {row.seq} was altered on the server", row.seq)
                    tx.replay(stored, topics)
