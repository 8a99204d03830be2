"""What is common to the CLIs that keep threads by UUID, bring a sandbox, and print JSON events."""

from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from uuid import UUID, uuid4

from graphcycle.agents import confinement
from graphcycle.agents.exchange import Outcome, Request
from graphcycle.agents.turn import MAX_MESSAGE_BYTES, Turn, parse
from graphcycle.rules.calls import Thread
from graphcycle.rules.events import Json
from graphcycle.rules.run.seats import Seat


class StreamedTurn(Turn):
    """A turn of a resumable thread, reported as one JSON event per line."""

    def __init__(self, seat: Seat, request: Request) -> None:
        super().__init__(seat, request)
        self.thread_id: str | None = None
        self.cannot_resume = False
        self._line = bytearray()

    def take(self, event: Json) -> None:
        raise NotImplementedError

    def feed(self, chunk: bytes) -> bool:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            self._extend(end)
            if len(self._line) > MAX_MESSAGE_BYTES:
                self.message = ""  # The lost event may have been a later message.
            else:
                event = parse(self._line.decode(errors="replace"))
                if isinstance(event, dict):
                    self.take(event)
            self._line.clear()
        self._extend(rest)
        return self.failure is not None and not self.completed

    def _extend(self, part: bytes) -> None:
        self._line += part[: MAX_MESSAGE_BYTES + 1 - len(self._line)]

    def started(self, thread_id: str) -> None:
        if self.request.thread and thread_id != self.request.thread["id"]:
            self.fail("error", f"Asked for thread {self.request.thread['id']}, but got {thread_id}.")
        self.thread_id = thread_id

    def ended(self, status: int, errors: str) -> None:
        # A cancelled agent also ends before it starts, but gives no reason.
        complained_at_start = not self.thread_id and status == 1 and errors
        if self.request.thread and complained_at_start:
            self.cannot_resume = True
        if not self.completed:
            super().ended(status, errors)

    def thread(self) -> Thread | None:
        # An error, such as a full context, may belong to the thread.
        if self.failure == "error":
            return None
        if self.thread_id is None:
            return self.request.thread
        return Thread(agent=self.seat["agent"], id=self.thread_id)


def resume_or_start(run: Callable[[Seat, Request], StreamedTurn], seat: Seat, request: Request) -> Outcome:
    """Run one turn, on a new thread if the request's own cannot be resumed."""
    with confinement.tidied(request.cwd) if request.writable else nullcontext():
        turn = run(seat, request) if _resumable(seat, request.thread) else None
        if turn is None or turn.cannot_resume:
            turn = run(seat, request._replace(thread=None))
    return turn.outcome()


def _resumable(seat: Seat, thread: Thread | None) -> bool:
    """The seat may have changed hands, and a CLI would take any other id for a name to search for."""
    if not thread or thread["agent"] != seat["agent"]:
        return False
    try:
        UUID(thread["id"])
    except ValueError:
        return False
    return True


def fullest_calls(folder: Path) -> tuple[Seat, Request, Request]:
    """A seat, and requests for a critic and a resumed writer, that between them set every option."""
    seat = Seat(agent="any", command=None, model="any", effort="low", timeout=1)
    critic = Request("critique", "", {"type": "object"}, folder, False, [], budget_usd=1)
    return seat, critic, critic._replace(writable=True, thread=Thread(agent="any", id=str(uuid4())))
