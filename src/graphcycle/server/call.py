"""The one object that a tool receives."""

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import ParamSpec, TypeVar

import anyio.to_thread
from mcp.shared.exceptions import MCPError
from mcp_types import ElicitRequestFormParams, ElicitResult
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from graphcycle.app.project import Project, open_project
from graphcycle.errors import Refused
from graphcycle.rules.questions import Question
from graphcycle.server import forms
from graphcycle.server.hosts import Origin, Request

T = TypeVar("T")
P = ParamSpec("P")
Form = tuple[ElicitRequestFormParams, asyncio.Future[ElicitResult | None]]

# A driver can die without a commit to wake us.
REPROBE_SECONDS = 1.0
FORM_ATTEMPTS = 3


class ToolCall:
    def __init__(self, request: Request, origin: Origin) -> None:
        self.caller = origin.caller
        self.pinned_run = os.environ.get("GRAPHCYCLE_RUN", "").strip() or None
        self.request: Request | None = request
        """The request that the host is waiting on, if it is."""
        self._origin = origin
        self._deadline = time.monotonic() + origin.seconds
        self._loop = asyncio.get_running_loop()
        self._note = ""
        self._reports = 0
        self.next_form: asyncio.Future[Form] = self._loop.create_future()

    @cached_property
    def project(self) -> Project:
        """It follows a session into another work tree, but not into a submodule or another repository."""
        started, moved = self._origin.folder, self._origin.moved_to
        if started is None:
            raise Refused("The host did not say which folder this session is in. Update it, and try again.")
        if moved is None or moved == started:
            return open_project(started)
        try:
            first = open_project(started)
        except Refused:
            return open_project(moved)
        with suppress(Refused):
            if (current := open_project(moved)).folder == first.folder:
                return current
        return first

    @property
    def seconds_left(self) -> float:
        """How much longer this host safely lets the call wait."""
        return max(0.0, self._deadline - time.monotonic())

    def progress(self, note: str) -> None:
        """Show the user a line, unless it is the one showing. A probe or a thread may call this."""
        if note != self._note:
            self._note = note
            asyncio.run_coroutine_threadsafe(self.report(note), self._loop)

    async def report(self, note: str | None = None) -> None:
        if self.request is not None:
            self._reports += 1
            await self.request.session.report_progress(self._reports, message=note or self._note or None)

    async def blocking(self, work: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Run slow work in a thread. If the call is cancelled, the work still finishes."""
        return await anyio.to_thread.run_sync(partial(work, *args, **kwargs), abandon_on_cancel=True)

    async def wait(self, probe: Callable[[], T], seconds: float | None = None) -> T:
        """The probe's first true value, or its last one when `seconds` or the host's time is up.

        The probe runs on the event loop after each commit to the journal, so keep it quick.
        """
        seconds = self.seconds_left if seconds is None else min(seconds, self.seconds_left)
        end = time.monotonic() + seconds
        found = probe()
        if found or seconds <= 0:
            return found
        committed = asyncio.Event()
        with self.project.journal.watch() as watcher:
            self._loop.add_reader(watcher.fileno(), committed.set)
            try:
                while not (found := probe()):
                    left = end - time.monotonic()
                    if left <= 0:
                        break
                    with anyio.move_on_after(min(left, REPROBE_SECONDS)):
                        await committed.wait()
                    committed.clear()
                    watcher.drain()
            finally:
                self._loop.remove_reader(watcher.fileno())
        return found

    async def ask(self, question: Question) -> tuple[str | None, str] | None:
        """Put a question to the human in the host's own form.

        Gives an (option, text) that `questions.answer` accepts, and records nothing. Gives None if
        there is no form, or the human dismisses it. Someone may have answered elsewhere meanwhile.
        """
        problem = ""
        for _ in range(FORM_ATTEMPTS):
            filled = await self._show(forms.form(question, problem))
            if filled is None or filled.action != "accept":
                break
            try:
                return forms.read(question, filled.content or {})
            except Refused as refusal:
                problem = str(refusal)
        return None

    async def _show(self, form: ElicitRequestFormParams) -> ElicitResult | None:
        request = self.request
        if request is None or not forms.supported(request.session.client_capabilities):
            return None
        if request.protocol_version in MODERN_PROTOCOL_VERSIONS:
            filled: asyncio.Future[ElicitResult | None] = self._loop.create_future()
            self.next_form.set_result((form, filled))
            return await filled
        with anyio.move_on_after(self.seconds_left), suppress(MCPError, ValidationError):
            return await request.session.elicit_form(form.message, form.requested_schema, request.request_id)
        return None
