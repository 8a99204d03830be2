"""One call to an agent: running it, following its output in bounded memory, and judging how it ended."""

import json
import math
import os
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path

from graphcycle.agents import failures
from graphcycle.agents.exchange import Outcome, Request
from graphcycle.agents.waiting import Waits
from graphcycle.rules.calls import FailureKind, Thread
from graphcycle.rules.run.seats import Seat
from graphcycle.rules.run.steps import reading
from graphcycle.workspace.processes import process

MAX_MESSAGE_BYTES = 16_000_000
MAX_RAW = 20_000
MAX_DETAIL = 1_000
MAX_READ = 2_000
# Codex cuts a longer output before its model sees it.
MAX_SHOWN = 40_000
COMPLAINT = re.compile(r"(/\S+/)?[a-z][\w-]*(:\w+)*: ")
"""How shells and their tools begin an error: `cat: `, `/bin/bash: `, `zsh:1: `, `fatal: `."""


class Turn:
    """Each kind of agent fills in these fields from its own output."""

    def __init__(self, seat: Seat, request: Request) -> None:
        self.seat, self.request = seat, request
        self.message = ""
        self.completed = False
        self.failure: FailureKind | None = None
        self.detail = ""
        self.resets_at: str | None = None
        self.resets_unix: int | None = None
        self.model = seat["model"]
        self.version: str | None = None
        self.tokens_in = self.tokens_out = 0
        self.cost_usd: float | None = None
        self.seconds = 0.0
        self.waits = Waits(request.on_wait)
        self.unseen: dict[str, set[str]] = {}
        """For each file that was opened, the lines that no tool has shown yet."""
        self.tool_results: set[bool] = set()
        """Holds True once a tool has worked, and False once one has failed."""

    def feed(self, chunk: bytes) -> bool:
        """Take some output; True stops the agent."""
        raise NotImplementedError

    def run(self, argv: Sequence[str], env: Mapping[str, str], stdin: bytes | int) -> None:
        until = partial(self.must_stop, time.monotonic())
        done = process.run(argv, self.request.cwd, env=env, stdin=stdin, until=until, on_output=self.feed)
        self.seconds = round(done.seconds, 3)
        self.waits.end()
        self.ended(done.status, done.stderr[-MAX_DETAIL:].decode(errors="replace").strip())

    def must_stop(self, started: float) -> bool:
        """The seat's timeout is for work, so it stands still while the agent waits for its provider."""
        waited, timeout = self.waits.seconds(), self.seat["timeout"]
        if self.waits.cause and waited > self.request.patience:
            self.fail("transient", self.waits.cause)
        elif time.monotonic() - started - waited > timeout:
            self.fail(
                "timeout", f"No reply within {timeout} s. Raise the seat's `timeout` if it needs longer."
            )
        else:
            return False
        return True

    def ended(self, status: int, errors: str) -> None:
        if status:
            kind: FailureKind = "missing" if status == 127 else failures.classify(errors)
            self.fail(kind, f"Exit status {status}. {errors}")

    def fail(self, kind: FailureKind, detail: str) -> None:
        """The first cause is the one that is kept."""
        if self.failure is None:
            self.failure, self.detail = kind, detail.strip()[:MAX_DETAIL]
            if not self.resets_at:
                if moment := failures.reset_moment(detail, datetime.now()):
                    self.note_reset(moment.timestamp())
                self.resets_at = failures.reset_time(detail) or self.resets_at

    def note_reset(self, unix_time: object) -> None:
        seconds = amount(unix_time)
        if 0 < seconds < 1e11:
            self.resets_unix = math.ceil(seconds)
            self.resets_at = f"{datetime.fromtimestamp(seconds).astimezone():%Y-%m-%d %H:%M %Z}"

    def note_read(self, name: str, shown: str) -> None:
        """A file counts as read once all its lines were shown, so `head` does not stand for the rest."""
        with suppress(OSError, ValueError):
            file = Path(os.path.realpath(self.request.cwd / name))
            relative = str(file.relative_to(self.request.cwd))
            if len(shown) > MAX_SHOWN or not file.is_file() or file.stat().st_size > MAX_SHOWN:
                return
            if relative not in self.unseen and len(self.unseen) < MAX_READ:
                text = file.read_text(encoding="utf-8-sig", errors="replace")
                self.unseen[relative] = set(map(str.strip, text.splitlines()))
            if lines := self.unseen.get(relative):
                lines -= {line for line in lines if line in shown}

    def reply(self) -> object:
        return reading.read(self.message, self.request.schema, self.request.prompt)

    def thread(self) -> Thread | None:
        return None

    def outcome(self) -> Outcome:
        if not (self.completed and self.message.strip()):
            self.fail("empty", "It ended without a reply.")
        # Some agents retry in silence, so all the time of such a turn counts as waiting.
        fruitless = self.failure == "transient" and not (self.tokens_out or self.tool_results)
        return Outcome(
            reply=None if self.failure else self.reply(),
            raw=self.message[:MAX_RAW],
            failure=self.failure,
            detail=self.detail,
            resets_at=self.resets_at if self.failure == "limit" else None,
            resets_unix=self.resets_unix if self.failure in ("limit", "transient") else None,
            thread=self.thread(),
            model=self.model,
            version=self.version,
            tokens_in=self.tokens_in,
            tokens_out=self.tokens_out,
            cost_usd=self.cost_usd,
            seconds=self.seconds,
            waited=self.seconds if fruitless else self.waits.seconds(),
            read=sorted(name for name, lines in self.unseen.items() if not lines),
            blind=self.tool_results == {False},
        )


def shell_worked(status: object, output: str) -> bool:
    """The status is only the last command's, and a search that finds nothing gives 1."""
    lines = [line for line in output.splitlines() if line.strip()]
    return status == 0 or (status == 1 and not lines) or not all(map(COMPLAINT.match, lines))


def parse(text: str) -> object:
    try:
        return json.loads(text, parse_constant=lambda _: None)
    except (ValueError, RecursionError):
        return None


def amount(value: object) -> float:
    """A count or price from an agent's output, or 0."""
    return value if isinstance(value, int | float) and 0 <= value < 1e15 else 0
