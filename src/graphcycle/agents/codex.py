"""Codex as a worker."""

import json
import os
import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

from graphcycle.agents import codex_settings, environment, failures, programs
from graphcycle.agents.exchange import Request
from graphcycle.agents.turn import MAX_MESSAGE_BYTES, StreamedTurn, amount, parse
from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.rules.run.seats import Seat
from graphcycle.workspace.processes.scratch import scratch

MAX_PROMPT = 1_048_576
READERS = {"cat", "head", "tail", "nl", "sed"}
# Longer commands carry a script or a file's text, and `shlex` is slow.
LONGEST_READING_COMMAND = 10_000
RECORDED = re.compile(r'"(turn_context|function_call|custom_tool_call)"')
REFUSED = re.compile(r"status:? (401|429)\b")
DISABLED = (
    *("plugins", "hooks", "apps", "memories", "goals", "image_generation", "browser_use", "computer_use"),
    "shell_snapshot",  # It would bring back the variables that the user's profile exports.
    "unbounded_connection_retries",
)


def ask(seat: Seat, request: Request) -> StreamedTurn:
    if len(request.prompt) > MAX_PROMPT:
        raise Refused(f"The prompt has {len(request.prompt):,} characters, and Codex takes {MAX_PROMPT:,}.")
    turn = CodexTurn(seat, request)
    env = environment.for_worker()
    with scratch() as folder:
        schema = folder / "schema.json"
        schema.write_text(json.dumps(request.schema))
        settings = codex_settings.for_worker(request, env, folder)
        turn.run(argv(seat, request, settings, schema), env, request.prompt.encode())
    if turn.thread_id:
        turn.version = programs.version("codex")
        turn.consult_record(turn.thread_id)
    return turn


def argv(seat: Seat, request: Request, settings: Json, schema: Path) -> list[str]:
    effort = {"model_reasoning_effort": seat["effort"]} if seat["effort"] else {}
    return [
        *("codex", "exec", "--json", "--skip-git-repo-check", "--ignore-rules"),
        *(f"--cd={request.cwd}", f"--output-schema={schema}"),
        *([f"--model={seat['model']}"] if seat["model"] else []),
        *overrides({**settings, **effort}),
        *(["resume", request.thread["id"]] if request.thread else []),
        "-",
    ]


def overrides(settings: Json) -> list[str]:
    return [
        *(f"--disable={feature}" for feature in DISABLED),
        *(f"--config={key}={codex_settings.toml(value)}" for key, value in settings.items()),
    ]


class CodexTurn(StreamedTurn):
    def __init__(self, seat: Seat, request: Request) -> None:
        super().__init__(seat, request)
        # Codex reports the usage of the whole thread.
        self._totals = {kind: amount((request.thread or {}).get(kind)) for kind in ("in", "out")}
        self._refusals = 0

    def take(self, event: Any) -> None:
        match event:
            case {"type": "thread.started", "thread_id": str(thread_id)}:
                self.started(thread_id)
            case {"type": "item.completed", "item": dict(item)}:
                self._refusals = 0
                self._item(item)
            case {"type": "turn.completed"}:
                self.completed = True
                self._count(event.get("usage"))
            case {"type": "turn.failed", "error": {"message": str(text)}}:
                self.fail(failures.classify(text), text)
            case {"type": "error", "message": str(text)} if REFUSED.search(text):
                self._refusals += 1
                if self._refusals > 1:  # One retry may help. Five take minutes.
                    self.fail(failures.classify(text), text)

    def _item(self, item: Json) -> None:
        match item:
            case {"type": "agent_message", "text": str(text)}:
                self.message = text
            case {"type": "command_execution", "command": str(command), "exit_code": status}:
                found_nothing = status == 1 and not item.get("aggregated_output")
                self.tool_results.add(status == 0 or found_nothing)
                if status == 0 and len(command) < LONGEST_READING_COMMAND:
                    for name in _files_shown(command):
                        self.note_read(name, str(item.get("aggregated_output")))
            case {"type": "file_change", "status": status}:
                self.tool_results.add(status == "completed")

    def _count(self, usage: object) -> None:
        if isinstance(usage, dict):
            before, now = (
                self._totals,
                {kind: amount(usage.get(f"{kind}put_tokens")) for kind in ("in", "out")},
            )
            self.tokens_in, self.tokens_out = (int(max(now[kind] - before[kind], 0)) for kind in now)
            self._totals = now

    def consult_record(self, thread_id: str) -> None:
        """Learn what the events leave out: the model, and commands that the sandbox refused.

        Codex's own record of a thread has both. Its format is no contract, so nothing else rests on it.
        """
        tried = False
        with suppress(OSError, ValueError):
            for file in codex_settings.folder().glob(f"sessions/*/*/*/rollout-*-{UUID(thread_id)}.jsonl"):
                with file.open(errors="replace") as record:
                    while line := record.readline(MAX_MESSAGE_BYTES):
                        match RECORDED.search(line, 0, 200) and parse(line):
                            case {"type": "turn_context", "payload": {"model": str(model)}}:
                                self.model, tried = model, False
                            case {"type": "response_item"}:
                                tried = tried or "exec_command" in line
        if tried and not self.tool_results:
            self.tool_results.add(False)

    def thread(self) -> Json | None:
        thread = super().thread()
        return thread and {**thread, **self._totals}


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
