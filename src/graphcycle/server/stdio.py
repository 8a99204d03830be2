"""Standard input and output for the SDK's `stdio_server`, which does all the framing.

Left to itself it reads and writes in threads, and crossing to them takes longer than most calls do.
So it is given asyncio's pipes, wherever there are pipes.
"""

import asyncio
import io
import os
import stat
import sys

import anyio


class _PipeFile(anyio.AsyncFile[str]):
    """Overrides all that the SDK calls, so the file underneath is never used."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.WriteTransport) -> None:
        super().__init__(io.StringIO())
        self._reader = reader
        self._writer = writer

    async def readline(self) -> str:
        try:
            return (await self._reader.readline()).decode(errors="replace")
        except ConnectionError:
            return ""

    async def write(self, text: str) -> int:
        self._writer.write(text.encode())
        return len(text)

    async def flush(self) -> None:
        """The event loop sends whatever the pipe did not take at once."""


async def pipes() -> anyio.AsyncFile[str] | None:
    """Both directions as one file. None where a file or a terminal stands in for a pipe."""
    if not all(stat.S_IFMT(os.fstat(fd).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for fd in (0, 1)):
        return None
    # They are taken away from descriptors 0 and 1, so that no child or stray print can reach them.
    incoming, outgoing = os.fdopen(os.dup(0), "rb", 0), os.fdopen(os.dup(1), "wb", 0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    loop = asyncio.get_running_loop()
    # A line that is too long is read whole, so that the tool's refusal can answer it.
    reader = asyncio.StreamReader(limit=sys.maxsize)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), incoming)
    writer, _ = await loop.connect_write_pipe(asyncio.Protocol, outgoing)
    return _PipeFile(reader, writer)
