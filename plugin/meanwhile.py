"""Stands in for the MCP server while its environment is built, which can take longer than a host waits.

It greets the host and lists the tools from `greetings.json`, holds every other message, and then becomes the
real server. Run as `LAUNCH serve ...`, by whatever Python there is: 3.8 will do.
"""

from __future__ import annotations

import json
import os
import select
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

RECORDED = json.loads(Path(__file__).with_name("greetings.json").read_text("utf-8"))
CHUNK = 64 * 1024
INTERNAL_ERROR = -32603


class Host:
    def __init__(self) -> None:
        self.hello = b""
        """Its `initialize`, which the real server must hear too."""
        self.held: list[bytes] = []
        self.unfinished = b""

    def hear(self, chunk: bytes) -> None:
        *lines, self.unfinished = (self.unfinished + chunk).split(b"\n")
        for line in lines:
            request = parsed(line)
            if "id" in request and (result := self._result(request, line)) is not None:
                send({"id": request["id"], "result": result})
            else:
                self.held.append(line + b"\n")

    def _result(self, request: dict[str, object], line: bytes) -> object:
        method, params = str(request.get("method")), request.get("params")
        if method == "initialize" and isinstance(params, dict):
            self.hello = line + b"\n"
            wanted = params.get("protocolVersion")
            return {
                **RECORDED[method],
                **({"protocolVersion": wanted} if wanted in RECORDED["older"] else {}),
            }
        if method == "tools/list" and self.hello:
            return {"tools": RECORDED[method]["tools"]}
        return {"ping": {}, **{name: RECORDED[name] for name in ("server/discover", "tools/list")}}.get(
            method
        )


def parsed(line: bytes) -> dict[str, object]:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}


def send(message: dict[str, object]) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def build(launch: str, host: Host) -> str | None:
    """Serves the host until the build ends. Gives the cause if it failed."""
    log, log_end = os.pipe()
    nothing = subprocess.DEVNULL
    builder = subprocess.Popen(
        ["/bin/sh", launch, "--version"], stdin=nothing, stdout=nothing, stderr=log_end
    )
    os.close(log_end)
    said = b""
    while True:
        if 0 in select.select([0, log], [], [])[0]:
            host.hear(os.read(0, CHUNK) or sys.exit())
        elif chunk := os.read(log, CHUNK):
            said += chunk
            os.write(2, chunk)
        else:
            return said.decode(errors="replace") if builder.wait() else None


def become_server(argv: list[str], host: Host) -> None:
    """This process keeps its id, by which the server knows its host. A child passes the messages on."""
    (server_in, requests), (replies, server_out) = os.pipe(), os.pipe()
    if os.fork():
        os.dup2(server_in, 0)
        os.dup2(server_out, 1)
        os.execv("/bin/sh", ["sh", *argv])
    os.close(server_in)
    os.close(server_out)
    if host.hello:
        os.write(requests, host.hello)
        while os.read(replies, 1) not in (b"\n", b""):  # The host has had this answer.
            pass
    first = b"".join(host.held) + host.unfinished
    threading.Thread(target=pass_on, args=[0, requests, first], daemon=True).start()
    pass_on(replies, 1)
    os._exit(0)


def pass_on(source: int, target: int, first: bytes = b"") -> None:
    with suppress(OSError), open(target, "wb") as output:
        chunk = first or os.read(source, CHUNK)
        while chunk:
            output.write(chunk)
            output.flush()
            chunk = os.read(source, CHUNK)


def main(argv: list[str]) -> None:
    host = Host()
    if (failure := build(argv[0], host)) is None:
        become_server(argv, host)
    for request in map(parsed, host.held):
        if "id" in request:
            send({"id": request["id"], "error": {"code": INTERNAL_ERROR, "message": failure}})
    sys.exit(2)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, BrokenPipeError):
        main(sys.argv[1:])
