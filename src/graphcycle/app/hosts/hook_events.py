"""A host's events. Each peeks first, and loads the product only if it concerns this session.

Every hook loads this, so it imports nothing heavy: not `json`, `typing`, `pathlib` or `contextlib`.
"""

from graphcycle.app.hosts import turn_files
from graphcycle.errors import Refused
from graphcycle.journal import locate, reach
from graphcycle.journal.hook_query import has_any
from graphcycle.rules.labels import Label
from graphcycle.rules.run import labels as run_labels
from graphcycle.rules.team import addresses, labels

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Literal

    from graphcycle.app.project import Project
    from graphcycle.rules.identity import Caller
    from graphcycle.rules.team.wake_limits import WorkKind

    Wanted = tuple[Literal["run", "member", "message", "handoff"], Label]
    """A topic's name and one of its labels."""


class Occasion:
    """One event of one session. Each method returns what to tell the session, if anything."""

    def __init__(self, host: str, session: str, folders: list[str]) -> None:
        """The first of `folders` that is in a repository names the project."""
        self.host, self.session, self.id = host, session, f"{host}:{session}"
        self.root = self.state = ""
        for folder in folders:
            try:
                self.root, repository = locate.repository(folder)
            except Refused:
                continue
            found = locate.recognise(repository)
            self.state = found[0] if found else ""
            break

    def started(self) -> str:
        reached_by = addresses.of_session(self.host, self.session)
        offers: list[Wanted] = [("handoff", labels.on_offer_to(address)) for address in reached_by]
        self.resumed()
        if not self._has(self._mail, ("run", run_labels.live_of_session(self.id)), *offers):
            return ""
        from graphcycle.app.hosts import hook_messages

        return hook_messages.brief(*self._open())

    def resumed(self) -> None:
        if self.state and turn_files.turn(self.state, self.id) == turn_files.ENDED:
            from graphcycle.app.hosts import hook_messages

            hook_messages.resume(*self._open())
            turn_files.note_turn(self.state, self.id, turn_files.IDLE)

    def prompted(self) -> str:
        if not self._note_turn(turn_files.BUSY) or not self._has(self._mail):
            return ""
        from graphcycle.app.hosts import hook_messages

        return hook_messages.announce(*self._open())

    def stopping(self, continued: bool) -> str:
        """`continued`: a hook has already kept this turn going, so it may end now."""
        step: Wanted = ("run", run_labels.step_for(self.id))
        if not self._joined(step):
            return ""
        if not continued and self._has(step):
            from graphcycle.app.hosts import hook_messages

            if reminder := hook_messages.remind(*self._open()):
                return reminder
        self._note_turn(turn_files.IDLE)
        return ""

    def idling(self, watching: "Callable[[], object]", hosted: "Callable[[], bool]") -> str:
        """Wait, while `hosted()`, for a reason to wake. `watching` is called as the wait begins."""
        if not self._joined():
            return ""
        from graphcycle.app.hosts import waking

        watching()
        return waking.watch(*self._open(patiently=True), hosted)

    def ended(self) -> str:
        if self._note_turn(turn_files.ENDED):
            from graphcycle.app.hosts import hook_messages

            hook_messages.end(*self._open())
        return ""

    def worked(self, kind: "WorkKind", names: dict[str, str]) -> str:
        if self._joined():
            from graphcycle.app.hosts import hook_messages

            hook_messages.record_work(*self._open(), kind, names)
        return ""

    @property
    def _mail(self) -> "Wanted":
        return "message", labels.unread_by(self.id)

    def _joined(self, *or_else: "Wanted") -> bool:
        if self.state and turn_files.turn(self.state, self.id):
            return True
        return self._has(("member", labels.joined_as(self.id)), *or_else)

    def _has(self, *wanted: "Wanted") -> bool:
        found = has_any(self.root, list(wanted)) if self.state else False
        if found is not None:
            return found
        from graphcycle.app.topics import TOPICS

        journal = self._open()[0].journal
        return any(journal.count(TOPICS[topic], label) for topic, label in wanted)

    def _note_turn(self, turn: "turn_files.Turn") -> bool:
        if joined := self._joined():
            turn_files.note_turn(self.state, self.id, turn)
        return joined

    def _open(self, *, patiently: bool = False) -> "tuple[Project, Caller]":
        if not patiently and reach.is_doubtful(self.state):
            raise reach.Unreachable
        from pathlib import Path

        from graphcycle.app.project import open_project
        from graphcycle.rules.identity import Caller

        return open_project(Path(self.root)), Caller(self.host, self.session)
