"""Following the events that Codex prints during one turn."""

import os
import re
import shlex
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import TypedDict
from uuid import UUID

from graphcycle.agents import failures
from graphcycle.agents.codex import settings
from graphcycle.agents.exchange import Request
from graphcycle.agents.streamed import StreamedTurn
from graphcycle.agents.turn import MAX_MESSAGE_BYTES, amount, parse, shell_worked
from graphcycle.rules.calls import Thread
from graphcycle.rules.events import Json
from graphcycle.rules.run.seats import Seat
from graphcycle.workspace.processes import activity

READERS = {"cat", "head", "tail", "nl", "sed"}
# Longer commands carry a script or a file's text, and `shlex` is slow.
LONGEST_READING_COMMAND = 10_000
TELLING_LINE = re.compile(r'"(turn_context|function_call|custom_tool_call)"')
UNAUTHORIZED = re.compile(r"status:? 401\b")

CountedThread = TypedDict("CountedThread", {"agent": str, "id": str, "in": float, "out": float})
"""With the tokens that it has used so far."""


class CodexTurn(StreamedTurn):
    def __init__(self, seat: Seat, request: Request) -> None:
        super().__init__(seat, request)
        # Codex reports the usage of the whole thread.
        earlier: Mapping[str, object] = request.thread or {}
        self._total_in, self._total_out = amount(earlier.get("in")), amount(earlier.get("out"))
        self._refusals = 0
        self._refused_at = self._retry_after = 0.0

    def take(self, event: Json) -> None:
        match event:
            case {"type": "thread.started", "thread_id": str(thread_id)}:
                self.started(thread_id)
            case {"item": {"type": "error", "message": str(text)}} if settings.PROFILE_DROPPED.search(text):
                self.fail("error", settings.PROFILE_REFUSED)  # The rules have changed since they were probed.
            case {"type": "item.completed", "item": dict(item)}:
                self._refusals = 0
                self.waits.end()
                self._item(item)
            case {"type": "turn.completed"}:
                self.completed = True
                self._count(event.get("usage"))
            case {"type": "turn.failed", "error": {"message": str(text)}}:
                self._gave_up(text)
            case {"type": "error", "message": str(text)} if UNAUTHORIZED.search(text):
                self._refusals += 1
                if self._refusals > 1:  # One retry may renew a login. More would not help.
                    self.fail("auth", text)
            case {"type": "error", "message": str(text)} if failures.classify(text) == "transient":
                self._refused(text)
            case {"type": "item.started"}:
                self.waits.end()
                _announce(event.get("item"))

    def _refused(self, text: str) -> None:
        """Codex honours Retry-After but does not print it. The time between two refusals shows it."""
        now = time.time()
        if self.waits.cause:
            self._retry_after = now - self._refused_at
        self._refused_at = now
        self.waits.begin(text)

    def _gave_up(self, text: str) -> None:
        kind = failures.classify(text)
        if kind == "transient" and self._retry_after:
            self.note_reset(time.time() + self._retry_after)
        self.fail(kind, text)

    def _item(self, item: Json) -> None:
        match item:
            case {"type": "agent_message", "text": str(text)}:
                self.message = text
            case {"type": "command_execution", "command": str(command), "exit_code": status}:
                output = str(item.get("aggregated_output") or "")
                self.tool_results.add(shell_worked(status, output))
                if len(command) < LONGEST_READING_COMMAND:
                    for name in _files_shown(command):
                        self.note_read(name, output)
            case {"type": "file_change", "status": status}:
                self.tool_results.add(status == "completed")

    def _count(self, usage: object) -> None:
        if isinstance(usage, dict):
            total_in, total_out = amount(usage.get("input_tokens")), amount(usage.get("output_tokens"))
            self.tokens_in = int(max(total_in - self._total_in, 0))
            self.tokens_out = int(max(total_out - self._total_out, 0))
            self._total_in, self._total_out = total_in, total_out

    def read_transcript(self, thread_id: str) -> None:
        """Learn what the events leave out: the model, and commands that the sandbox refused.

        Codex's own transcript of a thread has both. Its format is no contract, so nothing else rests on it.
        """
        tried = False
        with suppress(OSError, ValueError):
            for file in settings.folder().glob(f"sessions/*/*/*/rollout-*-{UUID(thread_id)}.jsonl"):
                with file.open(errors="replace") as transcript:
                    while line := transcript.readline(MAX_MESSAGE_BYTES):
                        match TELLING_LINE.search(line, 0, 200) and parse(line):
                            case {"type": "turn_context", "payload": {"model": str(model)}}:
                                self.model, tried = model, False
                            case {"type": "response_item"}:
                                tried = tried or "exec_command" in line
        if tried and not self.tool_results:
            self.tool_results.add(False)

    def thread(self) -> Thread | None:
        thread = super().thread()
        if not thread:
            return None
        counted: CountedThread = {**thread, "in": self._total_in, "out": self._total_out}
        return counted


def _announce(item: object) -> None:
    match item:
        case {"type": "command_execution", "command": str(command)}:
            activity.say(f"Run {command}")
        case {"type": "file_change", "changes": [{"path": str(path)}, *_]}:
            activity.say(f"Edit {path}")


def _files_shown(command: str) -> list[str]:
    """The arguments of programs that print files, in a command of the form `bash -c SCRIPT`."""
    names = []
    with suppress(ValueError, IndexError):
        for part in re.split(r"&&|[;|\n]", shlex.split(command)[-1]):
            with suppress(ValueError):
                program, *arguments = shlex.split(part)
                if program == "cd":
                    break
                if os.path.basename(program) in READERS and not {">", ">>", "-i"} & set(arguments):
                    names += arguments
    return names
