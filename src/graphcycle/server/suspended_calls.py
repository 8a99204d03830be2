"""Carrying an async tool through the requests of one call.

From protocol 2026-07-28 a server cannot ask while a request is open. It ends the request with the
form, and the host repeats the request with the answer. Running the tool again would repeat its
work, so the tool is left suspended here, and the repeated request picks it up.
"""

import asyncio
import secrets
from collections.abc import Coroutine
from typing import Any, NamedTuple

from mcp_types import ElicitRequest, ElicitResult, InputRequiredResult, InputResponses

from graphcycle.errors import Refused
from graphcycle.server.call import ToolCall
from graphcycle.server.hosts import Request
from graphcycle.server.tool import Result

FORM_SECONDS = 7 * 24 * 3600
SUSPENDED_KEPT = 64
# Claude Code gives up on a call that has been silent for long.
HEARTBEAT_SECONDS = 15


class Suspended(NamedTuple):
    call: ToolCall
    work: asyncio.Task[Result]
    filled: asyncio.Future[ElicitResult | None]


class SuspendedCalls:
    def __init__(self) -> None:
        self._suspended: dict[str, Suspended] = {}

    async def start(self, call: ToolCall, work: Coroutine[Any, Any, Result]) -> Result | InputRequiredResult:
        return await self._advance(call, asyncio.create_task(work))

    async def resume(
        self, ticket: str, responses: InputResponses | None, request: Request
    ) -> Result | InputRequiredResult:
        if ticket not in self._suspended:
            raise Refused("That form is no longer open. Call `ask` to show what still needs an answer.")
        call, work, filled = self._suspended.pop(ticket)
        response = (responses or {}).get("answer")
        call.request = request
        filled.set_result(response if isinstance(response, ElicitResult) else None)
        return await self._advance(call, work)

    async def _advance(self, call: ToolCall, work: asyncio.Task[Result]) -> Result | InputRequiredResult:
        either: list[asyncio.Future[Any]] = [work, call.next_form]
        try:
            while True:
                done, _ = await asyncio.wait(either, timeout=HEARTBEAT_SECONDS, return_when="FIRST_COMPLETED")
                if done:
                    break
                await call.report()
        except asyncio.CancelledError:
            work.cancel()
            raise
        finally:
            call.request = None
        if work.done():
            return work.result()
        form, filled = call.next_form.result()
        call.next_form = asyncio.get_running_loop().create_future()
        ticket = secrets.token_hex(16)
        self._suspended[ticket] = Suspended(call, work, filled)
        if len(self._suspended) > SUSPENDED_KEPT:
            self._suspended.pop(next(iter(self._suspended))).work.cancel()
        return InputRequiredResult(
            input_requests={"answer": ElicitRequest(params=form)}, request_state=ticket
        )
