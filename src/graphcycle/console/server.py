"""The console's web server, on loopback."""

import errno
import socket
import subprocess
import sys
import threading
import time
from collections.abc import AsyncIterator
from contextlib import suppress

import anyio
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from graphcycle.app.project import Project
from graphcycle.console import pages, writes
from graphcycle.console.guard import STATIC, Guard, Keys
from graphcycle.console.screens import analytics, board, needs, runs, tasks, team
from graphcycle.errors import Refused
from graphcycle.workspace.sandbox import loopback

USUAL_PORT = 7423
TICKET_SECONDS = 30
STOP_SECONDS = 0.2
"""How soon an event stream notices that the server is stopping."""
_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.stdin.read()))"


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return _listen(0)
        cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise Refused(
            f"Cannot listen on port {port or USUAL_PORT}: {cause}. Choose another with --port, "
            "or leave --port out to take a free one."
        ) from None


class Console:
    """It listens from the moment that it is made, and answers once `serve` is called."""

    def __init__(self, project: Project, port: int | None = None, tunnel: str | None = None) -> None:
        self._project, self._socket = project, _listen(port)
        self.port: int = self._socket.getsockname()[1]
        self.address = f"http://127.0.0.1:{self.port}"
        self.keys = Keys(self.port, tunnel)
        routes = [
            *(route for screen in (needs, board, tasks, runs, team, analytics) for route in screen.ROUTES),
            Route("/events", self._events),
            Mount("/static", StaticFiles(directory=STATIC)),
        ]
        app = Starlette(routes=routes, exception_handlers=dict.fromkeys((Refused, 404, 405), pages.refused))
        app.router.redirect_slashes = False
        app.state.project, app.state.keys = project, self.keys
        app.state.writes = writes.Writes(self.keys.start)
        # An access log would hold the token.
        options = uvicorn.Config(
            Guard(app, self.keys), log_level="error", access_log=False, lifespan="off", ws="none"
        )
        self._server = uvicorn.Server(options)

    def link(self, origin: str | None = None) -> str:
        return f"{origin or self.address}/?token={self.keys.token}"

    def serve(self) -> None:
        with self._socket, loopback.kept_from_checks(self.port):
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True

    def open_browser(self) -> bool:
        """Whether a browser came in. Its ticket is void afterwards."""
        # Not `process.run`, which would end the browser. Nothing that it prints reaches our caller.
        opener = subprocess.Popen(
            [sys.executable, "-I", "-c", _OPEN],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        link = f"{self.address}/?token={self.keys.new_ticket()}"
        threading.Thread(target=opener.communicate, args=[link.encode()], daemon=True).start()
        for _ in range(int(TICKET_SECONDS / STOP_SECONDS)):
            if self.keys.entered.wait(STOP_SECONDS) or opener.returncode:
                break
        self.keys.ticket = None
        return self.keys.entered.is_set()

    async def _events(self, request: Request) -> StreamingResponse:
        return StreamingResponse(self._heads(), media_type="text/event-stream")

    async def _heads(self) -> AsyncIterator[str]:
        """The journal's head, after each commit and as a sign of life. The page then fetches itself again."""
        journal = self._project.journal
        # A damaged journal ends the stream, and the page's next fetch says why.
        with suppress(Refused), journal.watch() as watcher:
            due = 0.0
            while not self._server.should_exit:
                if watcher.drain() or time.monotonic() >= due:
                    due = time.monotonic() + writes.pulse_seconds()
                    yield f"data: {journal.head()}\n\n"
                with anyio.move_on_after(STOP_SECONDS):
                    await anyio.wait_readable(watcher.fileno())
