"""A code host's own command, which holds the login. Its `api` subcommand prints the server's reply."""

import json
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.workspace.processes import process

TIMEOUT_SECONDS = 60
DECORATING = (
    "GH_FORCE_TTY",
    "CLICOLOR_FORCE",
    "GH_DEBUG",
    "DEBUG",
    "GLAB_DEBUG",
    "GLAB_DEBUG_HTTP",
    "NO_PROMPT",
)
"""Each makes `gh` or `glab` print more than the reply."""
NO_LOGIN = re.compile(r"HTTP 401|Unauthenticated|auth login|set the GH_\w*TOKEN")
ALLOW_ESCAPES = "--allow-escape-sequences"
"""A newer `gh` wants this before it prints a coloured log, and an older one does not know it."""


class Invalid(Refused):
    """The host understood the request and will not do it, so a retry would not help."""


class Hidden(Refused):
    """It is not there, or not for this login."""


class Client(NamedTuple):
    title: str
    program: str
    homepage: str
    public_host: str
    host_variable: str
    """It names a server for which a token in the environment is meant."""
    quiet: Mapping[str, str]
    """Variables that stop it from asking questions and from looking for updates."""

    def knows(self, host: str) -> bool:
        """Whether the user has set it up for this server, even if that login has expired."""
        if re.sub("^https?://", "", os.environ.get(self.host_variable, "").lower()).rstrip("/") == host:
            return True
        if not shutil.which(self.program):
            return False
        done = self._run("auth", "status", "--hostname", host)
        return not done.status or host.encode() in (done.stdout + done.stderr).lower().splitlines()

    def no_login(self, host: str) -> Refused:
        if not shutil.which(self.program):
            return self._missing()
        login = f"{self.program} auth login --hostname {host}"
        return Refused(f"`{self.program}` has no working login for {host}. Run `{login}`.")

    def raw(self, host: str, method: str, path: str, body: Json | None = None) -> bytes:
        sent = ("--header", "Content-Type: application/json", "--input", "-") if body else ()
        request = ("api", "--hostname", host, "--method", method, *sent, path)
        done = self._run(*request, stdin=json.dumps(body).encode())
        if method == "GET" and done.status and ALLOW_ESCAPES.encode() in done.stderr:
            done = self._run(*request, ALLOW_ESCAPES)
        if not done.status:
            return done.stdout
        said = " ".join(done.stderr.decode(errors="replace").split())[-500:]
        if NO_LOGIN.search(said):
            raise self.no_login(host)
        if not done.stdout.startswith(b"{"):
            raise Refused(f"{host} gave no usable answer: {said}. Try again.")
        details = [detail for detail in _details(done.stdout) if detail not in said]
        kind = Invalid if "HTTP 422" in said else Hidden if re.search("HTTP 40[34]", said) else Refused
        raise kind(" ".join([f"{host} refused: {said}", *details]))

    def json(self, host: str, method: str, path: str, body: Json | None = None) -> Any:
        try:
            return json.loads(self.raw(host, method, path, body))
        except ValueError:
            raise Refused(f"{host} gave no usable answer: it is not JSON. Try again.") from None

    def _missing(self) -> Refused:
        return Refused(f"Pull requests need `{self.program}`. Install it from {self.homepage}, and log in.")

    def _run(self, *args: str, stdin: bytes = b"") -> process.Exited:
        if not shutil.which(self.program):
            raise self._missing()
        environment = {name: value for name, value in os.environ.items() if name not in DECORATING}
        argv, environment = [self.program, *args], {**environment, **self.quiet}
        done = process.run(argv, Path("/"), env=environment, stdin=stdin, timeout=TIMEOUT_SECONDS)
        if done.timed_out:
            raise Refused(f"{self.title} did not answer within {TIMEOUT_SECONDS} s. Try again.")
        return done


def _details(reply: bytes) -> list[str]:
    """Of a refused request, the program itself may report no more than "Validation Failed"."""
    try:
        errors = json.loads(reply).get("errors", [])
    except ValueError:
        return []
    return [str(error.get("message", error) if isinstance(error, dict) else error) for error in errors]
