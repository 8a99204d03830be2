"""The two kinds of route: a screen renders what a use case gives, and an action calls one."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from urllib.parse import parse_qsl

import jinja2
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from graphcycle.app import needs_you
from graphcycle.app.project import Project
from graphcycle.console import text, writes
from graphcycle.errors import Conflict, Refused
from graphcycle.rules.events import Json

THROUGH = "console"
PAGE = 50
Fields = Mapping[str, str]
"""From the path, and the query or form. A missing one is empty."""

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("graphcycle.console"),
    autoescape=True,
    finalize=text.shown,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters.update(text.FILTERS)


def _render(request: Request, template: str, shown: Json, status: int = 200) -> Response:
    state = request.app.state
    frame = {
        "project_name": state.project.root.name,
        "project_id": state.project.folder.name,
        "start": state.keys.start,
        "patience": writes.PATIENCE_SECONDS,
        "path": request.url.path,
        "signed": lambda path: f"{path}?signature={state.keys.signature(path)}",
    }
    page = templates.get_template(template).render({"head": 0, "waiting": 0, **frame, **shown})
    # A file's name may not be UTF-8.
    return HTMLResponse(page.encode(errors="backslashreplace"), status)


def _words(message: str, status: int) -> Response:
    return PlainTextResponse(text.visible(message).encode(errors="backslashreplace"), status)


def screen(path: str, template: str, view: Callable[[Project, Fields], Json]) -> Route:
    def endpoint(request: Request) -> Response:
        project = request.app.state.project
        # The head is read first, so that a commit during the rest brings a refresh.
        frame = {"head": project.journal.head(), "waiting": needs_you.count(project)}
        fields = defaultdict(str, {**request.query_params, **request.path_params})
        return _render(request, template, frame | view(project, fields))

    return Route(path, endpoint)


def action(path: str, act: Callable[[Project, Fields], str]) -> Route:
    """`act` says what it did, in a few words. It is called once, however often the page asks."""

    async def endpoint(request: Request) -> Response:
        state, body = request.app.state, await request.body()
        form = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
        work = partial(act, state.project, defaultdict(str, form | request.path_params))
        if key := request.headers.get("idempotency-key"):
            said = await state.writes.once(key, hashlib.sha256(body).digest(), work)
        else:
            said = await run_in_threadpool(work)
        return Response(status_code=202) if said is None else _words(said, 200)

    return Route(path, endpoint, methods=["POST"])


def refused(request: Request, error: Exception) -> Response:
    message = str(error) if isinstance(error, Refused) else "There is no such page."
    if request.method == "POST":
        return _words(message, 409 if isinstance(error, Conflict) else 422)
    return _render(request, "refused.html", {"message": message}, 404)


def number(fields: Fields, name: str) -> int:
    """0 if it is missing."""
    given = fields[name] or "0"
    if not given.isdecimal() or len(given) > 18:
        raise Refused(f"The {name} must be a whole number. Load the page again.")
    return int(given)


def limit_of(fields: Fields) -> int:
    """How many of a long list to show."""
    return number(fields, "limit") or PAGE
