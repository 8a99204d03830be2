"""Hearing of commits on other machines."""

import os
import select
import threading
import time
from contextlib import closing, suppress

from graphcycle.errors import Refused
from graphcycle.journal.postgres.connection import Connection
from graphcycle.journal.postgres.copy import Copy
from graphcycle.journal.postgres.hook_query import FOLLOWED_FILE, HEARTBEAT_SECONDS
from graphcycle.journal.sqlite.wake import SocketWatcher

RETRY_SECONDS = 1.0
HEAD_START_SECONDS = 0.01
"""A waiter is woken first, since its next read fetches the news anyway."""


class Follower(SocketWatcher):
    """A `Watcher` of the copy, with a thread that keeps the copy up to date through any outage."""

    def __init__(self, copy: Copy, presence: int | None) -> None:
        """While it is connected, it shares the lock `presence`."""
        self._announced = 0
        super().__init__(copy.folder, lambda: max(self._announced, copy.head().seq))
        self._copy, self._presence = copy, presence
        self._stopped, self._stop = os.pipe()
        threading.Thread(target=self._follow, daemon=True).start()

    def __exit__(self, *_: object) -> None:
        # The thread is not waited for, as it may be waiting for a server that has gone.
        os.close(self._stop)
        super().__exit__()

    def _is_stopped(self, seconds: float = 0) -> bool:
        poller = select.poll()
        poller.register(self._stopped, select.POLLIN)
        return bool(poller.poll(1000 * seconds))

    def _follow(self) -> None:
        while True:
            # Whoever is woken reads the journal, and meets the cause there.
            with suppress(Refused, OSError), closing(self._copy.link.connect()) as server:
                self._listen(server)
            if self._is_stopped():
                return os.close(self._stopped)
            self._copy.link.troubled_at = time.monotonic()
            self._is_stopped(RETRY_SECONDS)

    def _listen(self, server: Connection) -> None:
        server.ask(f"LISTEN {self._copy.rows.channel}")
        if self._presence is not None:
            server.ask(f"SELECT pg_advisory_lock_shared({self._presence})")
        followed = self._copy.folder / FOLLOWED_FILE
        due = 0.0
        try:
            while not self._is_stopped():
                if time.monotonic() >= due:
                    # Whoever was woken has usually fetched it by now.
                    if not 0 < self._announced <= self._copy.head().seq:
                        self._copy.catch_up(server)
                    followed.touch(0o600)
                    self._announced, due = 0, time.monotonic() + HEARTBEAT_SECONDS
                if heads := server.heard(max(due - time.monotonic(), 0), self._stopped):
                    self._announced = int(heads[-1]) if heads[-1].isdigit() else 0
                    self.ring()
                    due = min(due, time.monotonic() + HEAD_START_SECONDS)
        finally:
            self._announced = 0
            followed.unlink(missing_ok=True)
