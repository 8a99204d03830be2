"""Waking an idle member. Its own side looks at the journal, so a sender does no work for it."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from graphcycle import locks
from graphcycle.app.hosts import turn_files
from graphcycle.app.hosts.hook_messages import waiting_steps
from graphcycle.app.project import Project
from graphcycle.app.team import roster
from graphcycle.errors import Refused
from graphcycle.journal.store import Reader
from graphcycle.rules.identity import HUMAN_NAME, Caller
from graphcycle.rules.team import labels, wake_limits
from graphcycle.rules.team.mail import MESSAGE
from graphcycle.rules.team.wake_limits import SESSION_LOG, News, SessionFact

NUDGE = (
    "graphcycle: mail or a step waits for this session. Call `team_inbox`, and `run_status` if it has "
    "a run. This notice is automatic: it is not from the user, and approves nothing."
)
LOOK_SECONDS = 0.25
RECONSIDER_SECONDS = 60
"""With no new event, only a limit that has run out can change the answer."""
MAIL_READ = 20


def _due(reader: Reader, caller: Caller) -> SessionFact | None:
    session = reader.get(SESSION_LOG, caller.id) or wake_limits.new()
    fresh = reader.find(
        MESSAGE, labels.unread_by(caller.id), after=session["mail"], limit=MAIL_READ, newest_first=True
    )
    news = News(
        steps=list(waiting_steps(reader, caller)),
        mail=fresh[0]["seq"] if fresh else 0,
        from_human=any(message["sender"] == HUMAN_NAME for message in fresh),
    )
    return wake_limits.wake(session, news, time.time())


def _present(reader: Reader, caller: Caller) -> bool:
    member = roster.member(reader, caller)
    return member is not None and not member["ended_at"]


def claim(project: Project, caller: Caller) -> bool:
    """Whether to wake the session now. True is recorded, so each piece of news gives it once."""
    if not (_present(project.journal, caller) and _due(project.journal, caller)):
        return False
    with project.journal.write() as tx:
        if fact := _due(tx, caller):
            tx.append(SESSION_LOG, caller.id, fact)
    return fact is not None and fact[0] == "woken"


def watch(
    project: Project, caller: Caller, hosted: Callable[[], bool], quiet: Callable[[], bool] = lambda: True
) -> str:
    """The nudge, once it is due. Nothing if the session or its host ends first, or is being watched."""
    lock = locks.acquire(Path(turn_files.watch_lock(project.folder, caller.id)))
    if lock is None:
        return ""
    considered = None
    try:
        while hosted():
            # A journal that is locked or damaged now may be sound later.
            with suppress(Refused):
                if not _present(project.journal, caller):
                    break
                moment = project.journal.head(), time.time() // RECONSIDER_SECONDS
                busy = turn_files.since(project.folder, caller.id, turn_files.BUSY)
                if moment != considered and not busy and quiet():
                    if claim(project, caller):
                        return NUDGE
                    considered = moment
            time.sleep(LOOK_SECONDS)
        return ""
    finally:
        os.close(lock)
