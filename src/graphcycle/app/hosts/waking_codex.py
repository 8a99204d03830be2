"""Waking a Codex session from its own server, which lives as long as it does and needs no hook."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from graphcycle.app.hosts import turn_files, waking
from graphcycle.app.project import Project
from graphcycle.app.team import roster
from graphcycle.rules.identity import Caller
from graphcycle.workspace.processes import process

QUIET_SECONDS = 20.0
"""Where no hook says that a turn has ended, this long without a call counts as idle."""
QUEUE_SECONDS = 60


class CodexWaker:
    def __init__(self) -> None:
        self._calls = 0
        self._last_call = 0.0
        self._watchers: dict[str, threading.Thread] = {}

    @contextmanager
    def calling(self) -> Iterator[None]:
        """A session is not idle while it makes a call."""
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            self._last_call = time.time()

    def attend(self, project: Project, caller: Caller) -> None:
        """Start watching for the session, if it has joined."""
        watcher = self._watchers.get(caller.id)
        if not (watcher and watcher.is_alive()) and roster.member(project.journal, caller):
            watcher = threading.Thread(target=self._watch, args=(project, caller), daemon=True)
            self._watchers[caller.id] = watcher
            watcher.start()

    def _watch(self, project: Project, caller: Caller) -> None:
        def quiet() -> bool:
            stopped = turn_files.since(project.folder, caller.id, turn_files.IDLE) > self._last_call
            return not self._calls and (stopped or time.time() - self._last_call > QUIET_SECONDS)

        while nudge := waking.watch(project, caller, lambda: True, quiet):
            self._last_call = time.time()
            argv = ["codex", "queue", f"--thread={caller.session}", "--message", nudge]
            if (done := process.run(argv, project.root, timeout=QUEUE_SECONDS)).status:
                logging.getLogger(__name__).warning("`codex queue` failed: %r", done.stderr[-300:])
