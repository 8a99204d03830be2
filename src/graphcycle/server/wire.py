"""Standard input and output as asyncio pipes. The SDK's own transport crosses threads thrice a call."""

import asyncio
import json
import os
import re
import signal
import stat
from typing import NoReturn, Self

from mcp.shared.message import SessionMessage
from mcp_types import INVALID_REQUEST, PARSE_ERROR, jsonrpc_message_adapter
from pydantic import ValidationError

from graphcycle.workspace.processes import process

MAX_LINE_BYTES = 4_000_000
END_BYTES = 200
ID = rb'"id"\s*:\s*(0|-?[1-9]\d{0,17}|"[ !#-\[\]-~]*")\s*'
# Clients put the id before the parameters or after them, so the two ends of a line are enough.
ID_AT_AN_END = re.compile(rb"\A\s*\{[^{]*?" + ID + rb"[,}]|" + ID + rb"(?:,[^{}]*)?\}\s*\Z")


class Pipes:
    """Both of the streams that the SDK's server runs on."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.WriteTransport) -> None:
        self._reader = reader
        self._writer = writer

    async def receive(self) -> SessionMessage:
        while True:
            line = await self._line()
            try:
                return SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False))
            except ValidationError as error:
                first = error.errors(include_url=False, include_input=False)[0]
                if first["type"] != "json_invalid":
                    self._refuse(line, INVALID_REQUEST, "This is not a JSON-RPC message.")
                elif line.strip():
                    self._refuse(line, PARSE_ERROR, first["msg"])

    async def send(self, item: SessionMessage, /) -> None:
        self._write(item.message.model_dump_json(by_alias=True, exclude_unset=True))

    async def _line(self) -> bytes:
        skipped = b""
        while True:
            try:
                line = await self._reader.readuntil()
            except asyncio.LimitOverrunError as overrun:
                skipped = _ends(skipped + await self._reader.readexactly(overrun.consumed))
            except (asyncio.IncompleteReadError, ConnectionError):
                raise StopAsyncIteration from None
            else:
                if not skipped:
                    return line
                self._refuse(
                    skipped + line, INVALID_REQUEST, f"The message is over {MAX_LINE_BYTES:,} bytes."
                )
                skipped = b""

    def _refuse(self, line: bytes, code: int, message: str) -> None:
        ends = _ends(line)
        found = ID_AT_AN_END.search(ends) if b'"method"' in ends else None
        request = json.loads(found[1] or found[2]) if found else None
        self._write(
            json.dumps({"jsonrpc": "2.0", "id": request, "error": {"code": code, "message": message}})
        )

    def _write(self, text: str) -> None:
        self._writer.write(text.encode() + b"\n")

    __anext__ = receive

    def __aiter__(self) -> Self:
        return self

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        """The pipes last as long as the process."""

    aclose = __aexit__


def is_piped() -> bool:
    return all(stat.S_IFMT(os.fstat(fd).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for fd in (0, 1))


async def connect() -> Pipes:
    """Take the pipes away from descriptors 0 and 1, so that no child or stray print can reach them."""
    incoming, outgoing = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader(limit=MAX_LINE_BYTES)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), incoming)
    writer, _ = await loop.connect_write_pipe(asyncio.Protocol, outgoing)
    return Pipes(reader, writer)


def leave(*_: object) -> NoReturn:
    """Claude Code kills a server half a second after asking it to go, so wait for no thread."""
    process.stop_all()
    os._exit(0)


def leave_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, leave)


def _ends(line: bytes) -> bytes:
    return line if len(line) <= 2 * END_BYTES else line[:END_BYTES] + line[-END_BYTES:]
