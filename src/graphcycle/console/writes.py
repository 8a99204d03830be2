"""Every write is safe to repeat: the page gives it a key, and a key is acted on once.

The page repeats a write until it has an answer. A repeat joins the work that the first began, and gets
the same answer. Answers live in memory, so a key begins with the start of the console that it is for.
"""

import asyncio
from collections.abc import Callable
from typing import NamedTuple

from starlette.concurrency import run_in_threadpool

from graphcycle.errors import Refused

PATIENCE_SECONDS = 15.0
"""How long the page waits for a reply, or for a word on its event stream, before it asks again."""
RESTARTED = (
    "The console has been started again, and cannot tell whether this was done. "
    "If the page does not show it, send it again."
)


def pulse_seconds() -> float:
    """How long the console may stay silent, so that slow work is not taken for a dead connection."""
    return PATIENCE_SECONDS / 3


class _Begun(NamedTuple):
    digest: bytes
    work: asyncio.Task[str]


class Writes:
    def __init__(self, start: str) -> None:
        self._start = start
        self._begun: dict[str, _Begun] = {}

    async def once(self, key: str, digest: bytes, act: Callable[[], str]) -> str | None:
        """What `act` said or raised, or None while it is still at work. `digest` stands for the request."""
        if key.partition(".")[0] != self._start:
            raise Refused(RESTARTED)
        if key not in self._begun:
            self._begun[key] = _Begun(digest, asyncio.create_task(run_in_threadpool(act)))
        first = self._begun[key]
        await asyncio.wait([first.work], timeout=pulse_seconds())
        if not first.work.done():
            return None
        said = first.work.result()
        if digest != first.digest:
            raise Refused("What you sent before this change did arrive. Send this too if it is still wanted.")
        return said
