"""Looking for labels in this machine's copy. Hooks load this, so it stays light."""

import os
import time

from graphcycle.journal import locate, reach
from graphcycle.journal.sqlite import hook_query

COPY = "shared"
"""The folder of the copy, and of the project's key."""
FOLLOWED_FILE = "followed"
HEARTBEAT_SECONDS = 2.0
"""While any process keeps the copy up to date, it touches that file this often."""
_FROM_ELSEWHERE = ("message", "handoff")
"""All else that a hook asks about its session was written on this machine."""


def has_any(folder: str, wanted: list[tuple[str, str | None]]) -> bool | None:
    if reach.is_doubtful(folder):
        return False
    found = hook_query.has_any(f"{folder}/{COPY}", wanted, f"{folder}/{COPY}/{locate.KEY_FILE}")
    if found is False and any(topic in _FROM_ELSEWHERE for topic, _ in wanted) and not _is_followed(folder):
        return None
    return found


def _is_followed(folder: str) -> bool:
    try:
        return time.time() - os.stat(f"{folder}/{COPY}/{FOLLOWED_FILE}").st_mtime < 2 * HEARTBEAT_SECONDS
    except OSError:
        return False
