"""Tells the use cases that watch a session about its calls."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from graphcycle.app.hosts import turn_files
from graphcycle.app.hosts.waking_codex import CodexWaker
from graphcycle.errors import Refused
from graphcycle.journal.store import Store, Watcher
from graphcycle.server.call import ToolCall


@cache
def _follow(journal: Store) -> Watcher:
    """While it is open, this machine's copy of a shared journal stays fresh, so hooks need no server."""
    return journal.watch()


class SessionActivity:
    def __init__(self) -> None:
        self._waker = CodexWaker()
        self._expect_hooks = cache(turn_files.expect_hooks)

    @contextmanager
    def during(self, call: ToolCall, *, wakeable: bool) -> Iterator[None]:
        with self._waker.calling():
            yield
        # Opening a project that the tool did not need would create its folder.
        if "project" in vars(call):
            with suppress(Refused, OSError):
                if wakeable:
                    self._waker.attend(call.project, call.caller)
                self._expect_hooks(call.caller.host)
                if call.project.journal.machine:
                    _follow(call.project.journal)
