"""A process's connections to the server, and the claims that live as long as one of them."""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from graphcycle.errors import Refused
from graphcycle.journal import reach
from graphcycle.journal.postgres.connection import Connection
from graphcycle.journal.reach import Unreachable

MOST_IDLE = 2
SLOW_SECONDS = 1.0
COMEBACK_SECONDS = 5
"""An outage drops everybody's locks. Until this long after one, nobody is taken to have gone."""


class Link:
    """Safe to share between threads: each call borrows a connection of its own."""

    def __init__(self, address: str, project_folder: Path) -> None:
        self._address, self._project_folder = address, project_folder
        self._idle: list[Connection] = []
        self._pid = os.getpid()
        self.troubled_at = -math.inf
        """When this process last lost a connection that it was keeping."""
        self._claimed: dict[int, Connection] = {}
        """By thread: the connection that holds its claim."""

    def connect(self) -> Connection:
        # A hook's time may be up before the attempt's is, and the next hook must not wait too.
        doubt = threading.Timer(SLOW_SECONDS, reach.note, [self._project_folder], {"reached": False})
        doubt.start()
        server = None
        try:
            server = Connection(self._address)
        finally:
            doubt.cancel()
            doubt.join()
            reach.note(self._project_folder, reached=server is not None)
        return server

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _take(self) -> Connection:
        if self._pid != os.getpid():
            self._idle, self._pid = [], os.getpid()
        with suppress(IndexError):
            while (server := self._idle.pop()).has_hung_up():
                server.close()
            return server
        return self.connect()

    def _give_back(self, server: Connection) -> None:
        if server.is_open and len(self._idle) < MOST_IDLE:
            self._idle.append(server)
        else:
            server.close()

    @contextmanager
    def borrowed(self) -> Iterator[Connection]:
        """A thread that holds a claim gets the claim's own connection, so it cannot outlive the claim."""
        claimed = self._claimed.get(threading.get_ident())
        if claimed and not claimed.is_open:
            raise Unreachable("This work was cut off from the journal's server, and may be another's by now.")
        server = claimed or self._take()
        is_nested = server.in_transaction
        try:
            yield server
        finally:
            if server.in_transaction and not is_nested:
                with suppress(Refused):
                    server.ask("ROLLBACK")
            if not claimed:
                self._give_back(server)

    def is_locked(self, lock: int) -> bool:
        query = (
            f"SELECT now() < pg_postmaster_start_time() + interval '{COMEBACK_SECONDS} s' OR EXISTS ("
            "SELECT FROM pg_locks WHERE locktype = 'advisory' AND granted "
            f"AND classid = {lock >> 32} AND objid = {lock & 0xFFFFFFFF})"
        )
        with self.borrowed() as server:
            is_held = server.ask(query) == [[b"t"]]
        return is_held or time.monotonic() < self.troubled_at + COMEBACK_SECONDS

    def claim(self, lock: int) -> AbstractContextManager[None] | None:
        """It is held from now. Enter it in the thread that does the work."""
        server = self._take()
        if server.ask(f"SELECT pg_try_advisory_lock({lock})") == [[b"t"]]:
            return self._holding(server, lock)
        self._give_back(server)
        return None

    @contextmanager
    def _holding(self, server: Connection, lock: int) -> Iterator[None]:
        self._claimed[threading.get_ident()] = server
        try:
            yield
        finally:
            del self._claimed[threading.get_ident()]
            with suppress(Refused):
                server.ask(f"SELECT pg_advisory_unlock({lock})")
            self._give_back(server)
