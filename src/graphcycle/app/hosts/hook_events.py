"""A host's events. Each peeks first, and loads the product only if it concerns this session.

Every hook loads this, so it imports nothing heavy: not `typing`, `pathlib` or `contextlib`.
"""

from graphcycle.app.hosts import turn_files
from graphcycle.errors import Refused
from graphcycle.journal import places
from graphcycle.journal.hook_query import has_any

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from graphcycle.app.project import Project
    from graphcycle.rules.identity import Caller


class Occasion:
    """One event of one session. Each method returns what to tell the session, if anything."""

    def __init__(self, host: str, session: str, folders: list[str]) -> None:
        """The first of `folders` that is in a repository names the project."""
        self.host, self.session, self.id = host, session, f"{host}:{session}"
        self.root = self.state = ""
        for folder in folders:
            try:
                self.root, repository = places.repository(folder)
            except Refused:
                continue
            self.state = found[0] if (found := places.recognise(repository)) else ""
            break

    def started(self) -> str:
        offers = [("handoff", f"offer:{to}") for to in (self.id, f"{self.host}:*", f"*:{self.session}")]
        self.resumed()
        if not self._has(self._mail, ("run", f"live:{self.id}"), *offers):
            return ""
        from graphcycle.app.hosts import hook_messages

        return hook_messages.brief(*self._open())

    def resumed(self) -> None:
        if self.state and turn_files.turn(self.state, self.id) == turn_files.ENDED:
            from graphcycle.app.hosts import hook_messages

            hook_messages.resume(*self._open())
            turn_files.note_turn(self.state, self.id, turn_files.IDLE)

    def prompted(self) -> str:
        if not self._mark_member(turn_files.BUSY) or not self._has(self._mail):
            return ""
        from graphcycle.app.hosts import hook_messages

        return hook_messages.announce(*self._open())

    def stopping(self, continued: bool) -> str:
        """`continued`: a hook has already kept this turn going, so it may end now."""
        step = "run", f"step:{self.id}"
        if not self._joined(step):
            return ""
        if not continued and self._has(step):
            from graphcycle.app.hosts import hook_messages

            if reminder := hook_messages.remind(*self._open()):
                return reminder
        self._mark_member(turn_files.IDLE)
        return ""

    def idling(self, watching: "Callable[[], object]", hosted: "Callable[[], bool]") -> str:
        """Wait, while `hosted()`, for a reason to wake. `watching` is called as the wait begins."""
        if not self._joined():
            return ""
        from graphcycle.app.hosts import waking

        watching()
        return waking.watch(*self._open(), hosted)

    def ended(self) -> str:
        if self._mark_member(turn_files.ENDED):
            from graphcycle.app.hosts import hook_messages

            hook_messages.end(*self._open())
        return ""

    def worked(self, kind: str, names: dict[str, str]) -> str:
        if self._joined():
            from graphcycle.app.hosts import hook_messages

            hook_messages.record_work(*self._open(), kind, names)
        return ""

    @property
    def _mail(self) -> tuple[str, str]:
        return "message", f"unread:{self.id}"

    def _joined(self, *or_else: tuple[str, str]) -> bool:
        marked = self.state and turn_files.turn(self.state, self.id)
        return bool(marked) or self._has(("member", f"session:{self.id}"), *or_else)

    def _has(self, *labels: tuple[str, str]) -> bool:
        return bool(self.state) and has_any(self.root, list(labels))

    def _mark_member(self, turn: str) -> bool:
        if joined := self._joined():
            turn_files.note_turn(self.state, self.id, turn)
        return joined

    def _open(self) -> "tuple[Project, Caller]":
        from pathlib import Path

        from graphcycle.app.project import open_project
        from graphcycle.rules.identity import Caller

        return open_project(Path(self.root)), Caller(self.host, self.session)
