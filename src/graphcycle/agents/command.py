"""An agent that the user's configuration defines: one JSON object in, one out."""

import json
import os
from contextlib import nullcontext

from graphcycle.agents import confinement, environment, failures
from graphcycle.agents.exchange import Outcome, Request
from graphcycle.agents.turn import MAX_DETAIL, MAX_MESSAGE_BYTES, Turn
from graphcycle.rules.run.seats import Seat
from graphcycle.rules.run.steps import reading
from graphcycle.workspace import sandbox

SENT = ("step", "prompt", "schema", "cwd", "writable", "open_findings")


def ask(seat: Seat, request: Request) -> Outcome:
    fields = {name: getattr(request, name) for name in SENT}
    choices = {"GRAPHCYCLE_MODEL": seat["model"] or "", "GRAPHCYCLE_EFFORT": seat["effort"] or ""}
    turn = CommandTurn(seat, request)
    confined = not request.writable and sandbox.available(request.origin or request.cwd)
    with confinement.off_the_project(argv(seat), request) if confined else nullcontext(argv(seat)) as command:
        turn.run(command, environment.for_worker(choices), json.dumps(fields, default=str).encode() + b"\n")
    return turn.outcome()


def argv(seat: Seat) -> list[str]:
    program, *arguments = seat["command"] or [seat["agent"]]
    return [os.path.expanduser(program), *arguments]


class CommandTurn(Turn):
    def __init__(self, seat: Seat, request: Request) -> None:
        super().__init__(seat, request)
        self._output = bytearray()

    def feed(self, chunk: bytes) -> bool:
        if len(self._output) + len(chunk) > MAX_MESSAGE_BYTES:
            self.fail("error", f"It printed more than {MAX_MESSAGE_BYTES:,} bytes. Send logs to stderr.")
        else:
            self._output += chunk
        return self.failure is not None

    def ended(self, status: int, errors: str) -> None:
        said = self._output.decode("utf-8-sig", errors="replace").strip()
        # Megabytes of log lines may come first. The reply then starts a line, and runs to the end.
        self.message = said if len(said) <= reading.LIMIT else said[said.rfind("\n{") + 1 :]
        self.completed = True
        complaint = f"{errors}\n{said[-MAX_DETAIL:]}".strip()
        if status:
            super().ended(status, complaint)
        elif len(said) < MAX_DETAIL and self.reply() is None and failures.classify(complaint) == "limit":
            self.fail("limit", complaint)
        elif not said:
            self.fail("empty", f"It printed nothing. {errors}")
