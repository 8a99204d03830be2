"""Who may come in.

Browsers send a cookie to every port of a host, where an agent's code may be listening. So a link gives
a browser no secret in a cookie. It gives a key, in a URL fragment, which the script stores for this
origin alone and sends as a header. A navigation cannot send one, and gets only that script.
"""

import hmac
import re
import secrets
import threading
from pathlib import Path
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphcycle.console.pages import templates
from graphcycle.errors import Refused

BODY_LIMIT = 4_000_000
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}
STATIC = Path(__file__).parent / "static"
PUBLIC = {f"/static/{file.name}" for file in STATIC.iterdir()}
BROWSER = "browser"
"""A browser's cookie. It says only that a link was opened there, so that there may be a key to try."""
LOCKED = "This console is locked. Run `graphcycle console` in your own terminal, and open the link it prints."
LOCKED_PAGE = templates.get_template("locked.html").render(message=LOCKED)


def tunnel_origin(address: str) -> str:
    """As a browser would send it."""
    found = re.fullmatch(r"(?:https://)?([a-z0-9.-]+(?::\d+)?)/?", address.strip().lower())
    if not found:
        raise Refused(f"{address!r} is not a tunnel's address. Give it as https://NAME, with no path.")
    return f"https://{found[1]}".removesuffix(":443")


def _same(given: str | None, secret: str | None) -> bool:
    return bool(given and secret and secrets.compare_digest(given.encode(), secret.encode()))


class Keys:
    """They exist only in this process's memory."""

    def __init__(self, port: int, tunnel: str | None = None) -> None:
        self.token, self.key = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        self.cookie = secrets.token_urlsafe(24)
        """Lets a client read that is not a browser, and so runs no script."""
        self.cookie_name = f"graphcycle-{port}"
        self.start = secrets.token_hex(8)
        """No secret. It tells this console's replies from a proxy's, and its writes from an earlier one's."""
        self.tunnel = tunnel
        self.ticket: str | None = None
        self.entered = threading.Event()

    def new_ticket(self) -> str:
        """A stand-in for the token that works once, for a browser's command line, which others can read."""
        self.ticket = secrets.token_urlsafe(24)
        return self.ticket

    def signature(self, path: str) -> str:
        """Opens that one path, for an image or an event stream, which cannot send a header either."""
        return hmac.new(self.key.encode(), path.encode(), "sha256").hexdigest()

    def admit(self, given: str) -> bool:
        if _same(given, self.ticket):
            self.ticket = None
        elif not _same(given, self.token):
            return False
        self.entered.set()
        return True


class Guard:
    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self.app, self.keys = app, keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Each asset that is fetched anew costs a round trip through a tunnel.
        caching = "max-age=60" if scope["path"] in PUBLIC else "no-store"
        headers = HEADERS | {"cache-control": caching, "x-console": self.keys.start}

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await send(message)

        respond = self._stop(Request(scope)) or self.app
        await respond(scope, receive, with_headers)

    def _stop(self, request: Request) -> Response | None:
        keys, headers = self.keys, request.headers
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        tunnelled = keys.tunnel is not None and host == urlsplit(keys.tunnel).netloc
        if not tunnelled and not LOOPBACK.fullmatch(host):
            return PlainTextResponse("Unknown host. Start the console with `--tunnel https://NAME`.", 403)
        reading = request.method in ("GET", "HEAD")
        ours = (keys.tunnel,) if tunnelled else (f"http://{host}", keys.tunnel)
        # A browser names the origin of every request that can change something.
        from_here = origin in ours if origin else reading
        if not from_here:
            return PlainTextResponse("This request came from another site.", 403)
        if reading:
            return self._stop_reading(request, tunnelled)
        if not _same(headers.get("x-key"), keys.key):
            return PlainTextResponse(LOCKED, 403)
        if int(headers.get("content-length", BODY_LIMIT + 1)) > BODY_LIMIT:
            return PlainTextResponse("That is too much text. Shorten it, and try again.", 413)
        return None

    def _stop_reading(self, request: Request, secure: bool) -> Response | None:
        keys, path = self.keys, request.scope["path"]
        cookie = request.cookies.get(keys.cookie_name)
        if token := request.query_params.get("token"):
            if keys.admit(token):
                return self._welcome(request, secure)
            if cookie:
                return RedirectResponse(_path(request), 303)
        if (
            path in PUBLIC
            or _same(request.headers.get("x-key"), keys.key)
            or _same(cookie, keys.cookie)
            or _same(request.query_params.get("signature"), keys.signature(path))
        ):
            return None
        if cookie == BROWSER and "text/html" in request.headers.get("accept", ""):
            return HTMLResponse('<!doctype html><script src="/static/enter.js"></script>')
        return HTMLResponse(LOCKED_PAGE, 403)

    def _welcome(self, request: Request, secure: bool) -> Response:
        keys, headers = self.keys, request.headers
        browser = "sec-fetch-dest" in headers or headers.get("user-agent", "").startswith("Mozilla/")
        response = RedirectResponse(f"{_path(request)}#key={keys.key}", 303)
        # Strict would hold the cookie back after a link that was opened from another app.
        response.set_cookie(
            keys.cookie_name,
            BROWSER if browser else keys.cookie,
            httponly=True,
            samesite="lax",
            secure=secure,
        )
        return response


def _path(request: Request) -> str:
    """With one leading slash, since two would name another host."""
    return "/" + quote(request.scope["path"].lstrip("/"))
