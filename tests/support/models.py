"""A scripted model behind a loopback HTTP server. Each `*_api` module gives it a dialect."""

import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple

from tests.support.script import say


class Asked(NamedTuple):
    """One request to the model."""

    prompt: str
    """The user's text for the turn in progress; earlier turns of a resumed thread are left out."""
    results: list[str]
    """What each tool call of this turn returned, as the model sees it."""
    schema: dict[str, Any] | None
    """The reply schema. Workers have one and sessions do not."""
    tools: list[str]
    body: dict[str, Any]
    headers: dict[str, str]

    @property
    def text(self):
        """Everything that the model was sent."""
        return json.dumps(self.body, ensure_ascii=False)


class Model:
    def __init__(self, dialect):
        self.dialect = dialect
        self.requests: list[Asked] = []
        self.closed = threading.Event()
        self._scripts = []
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *steps, when="", repeat=False):
        """Answer matching requests with these steps, one each; with `repeat`, the last one never runs out.

        `when` is text to find in `Asked.prompt`, or a function of `Asked`. The oldest matching script with
        steps left is used, and with none the model says "done". A step may be a function from `Asked`
        to a step; it runs when its turn comes, and may block.
        """
        matches = when if callable(when) else lambda asked: when in asked.prompt
        with self._lock:
            self._scripts.append((matches, list(steps), repeat))

    @property
    def unplayed(self):
        return [step for _, steps, repeat in self._scripts if not repeat for step in steps]

    @property
    def results(self):
        """The tool results in the latest request."""
        return self.requests[-1].results

    def answer(self, asked):
        step = say("done")
        with self._lock:
            self.requests.append(asked)
            for matches, steps, repeat in self._scripts:
                if steps and matches(asked):
                    step = steps[0] if repeat and len(steps) == 1 else steps.pop(0)
                    break
        return step(asked) if callable(step) else step

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self):
        model, dialect = self.server.model, self.server.model.dialect
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        if not (route := re.fullmatch(dialect.ROUTE, self.path.partition("?")[0])):
            return self.refuse()
        asked = dialect.parse(
            json.loads(raw) | route.groupdict(), {name.lower(): text for name, text in self.headers.items()}
        )
        step = say("Untitled") if dialect.is_housekeeping(asked) else model.answer(asked)
        if step.kind == "limit":
            step = dialect.limit(step.data["resets_at"])
        if step.kind == "hang":
            return model.closed.wait()
        if step.kind == "error":
            body = json.dumps({"type": "error", "error": step.data["error"]})
            return self.send(step.data["status"], "application/json", body, step.data["headers"])
        events = dialect.events(step.data["steps"] if step.kind == "together" else [step], asked)
        return self.send(200, "text/event-stream", "".join(map(_sent, events)), {})

    def refuse(self):
        self.send(404, "application/json", "{}", {})

    do_GET = do_HEAD = do_CONNECT = refuse

    def send(self, status, kind, text, headers):
        body = text.encode()
        self.send_response(status)
        for name, value in {"content-type": kind, "content-length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _sent(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def schema_in(prompt):
    """An agent that takes no schema finds it in its prompt, after a line that says so."""
    found = re.search(r"no code fence:\s+(\{.*\})", prompt)
    return found and json.loads(found[1])


def text_of(content):
    """The APIs give content as a string or as a list of parts."""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)
