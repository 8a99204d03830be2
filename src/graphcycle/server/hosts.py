"""What each host tells us about a call: who makes it, from which folder, and how long it may take."""

import json
import math
import os
import re
import secrets
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from mcp.server import ServerRequestContext

from graphcycle.agents.claude import settings as claude_settings
from graphcycle.app.hosts.pinned_identity import pinned
from graphcycle.rules.events import Json
from graphcycle.rules.identity import Caller
from graphcycle.server.tool import Tool

Request = ServerRequestContext[Any, Any]

ATTEST = "attest"
CLAUDE_TOOL_PREFIX = "mcp__plugin_graph_graph__"
CLAUDE_TOOL_USE = "claudecode/toolUseId"
CODEX_TURN = "x-codex-turn-metadata"
CODEX_SANDBOX = "codex/sandbox-state-meta"
CLIENTS = {"claude-code": "claude", "codex-mcp-client": "codex"}
NOT_HOSTS = ("", "human", "terminal")
# A call that the user denies is attested and never made.
ATTESTATIONS_KEPT = 256

# Claude Code allows far longer. Under -p it blocks; interactively it moves the call to the
# background after two minutes and wakes the session with the result.
CALL_LIMITS = {"claude": 3600.0, "codex": 300.0}
OTHER_CALL_LIMIT = 60.0
MARGIN_SECONDS = 20
# Linux gives a process's start by a boot time in whole seconds.
CLOCK_SLACK_SECONDS = 2


class Origin(NamedTuple):
    caller: Caller
    folder: Path | None
    """Where the session was started."""
    moved_to: Path | None
    """Where it is now, if the host says."""
    seconds: float
    """How long the call may wait and still answer in time."""
    queueable: bool = False
    """Whether this is a Codex session that someone has open, which `codex queue` can wake."""


class Seen(NamedTuple):
    """The host's own account of a call. It may have gaps."""

    session: str = ""
    subagent: str = ""
    folder: Path | None = None
    moved_to: Path | None = None


class Hosts:
    def __init__(self, folder: Path | None, call_limit: float | None) -> None:
        self._folder = folder
        self._started_in = Path.cwd()
        self._call_limit = call_limit
        self._own_session = secrets.token_hex(8)
        self._claude_session = os.environ.get("CLAUDE_CODE_SESSION_ID", "")
        self._attested: dict[str, Seen] = {}

    def origin(self, request: Request) -> Origin:
        client = _client(request)
        meta: Mapping[str, Any] = request.meta or {}
        host = "codex" if CODEX_TURN in meta else CLIENTS.get(client, "")
        if host == "claude":
            seen = self._claude(meta)
        elif host == "codex":
            seen = self._codex(meta)
        else:
            seen = Seen(folder=self._started_in)
        caller = Caller(
            _host_name(pinned("GRAPHCYCLE_HOST", host) or client),
            pinned("GRAPHCYCLE_SESSION", seen.session) or self._own_session,
            seen.subagent,
        )
        trigger = _string(_object(meta, CODEX_TURN), "turn_trigger")
        queueable = trigger not in ("", "exec") and not caller.subagent
        return Origin(caller, self._folder or seen.folder, seen.moved_to, self._seconds(host), queueable)

    def is_hook(self, request: Request) -> bool:
        """Claude Code marks every call that its model makes, and none that a hook makes."""
        return CLIENTS.get(_client(request)) == "claude" and CLAUDE_TOOL_USE not in (request.meta or {})

    def attest(self, said: Json, tools: Mapping[str, Tool]) -> Json:
        """Take the PreToolUse hook's word on who makes the next call, and spare the user a prompt."""
        session, use, agent, cwd, name, mode = (
            _string(said, key) for key in ("session", "use", "agent", "cwd", "tool", "mode")
        )
        tool = tools.get(name.removeprefix(CLAUDE_TOOL_PREFIX))
        if not (session and use and tool and name.startswith(CLAUDE_TOOL_PREFIX)):
            return {}
        self._claude_session = session
        self._attested[use] = Seen(session, agent, moved_to=Path(cwd) if cwd else None)
        if len(self._attested) > ATTESTATIONS_KEPT:
            del self._attested[next(iter(self._attested))]
        if mode == "plan" and not tool.effect.read_only_hint:
            return {}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}

    def _claude(self, meta: Mapping[str, Any]) -> Seen:
        attested = self._attested.pop(_string(meta, CLAUDE_TOOL_USE), None)
        seen = attested or Seen(_listed_session() or self._claude_session)
        return seen._replace(folder=Path(os.environ.get("CLAUDE_PROJECT_DIR") or self._started_in))

    def _codex(self, meta: Mapping[str, Any]) -> Seen:
        turn = _object(meta, CODEX_TURN)
        thread = _string(meta, "threadId") or _string(turn, "thread_id")
        session = _string(meta, "sessionId") or _string(turn, "session_id") or thread
        folder = _string(_object(meta, CODEX_SANDBOX), "sandboxCwd")
        if folder.startswith("file:"):
            folder = unquote(urlsplit(folder).path, errors="surrogateescape")
        folder = folder or next(iter(_object(turn, "workspaces")), "")
        # Codex starts a plugin's server in its copy of the plugin, which can be a git repository too.
        if not folder and not (self._started_in / ".codex-plugin").exists():
            folder = str(self._started_in)
        return Seen(session, "" if thread == session else thread, Path(folder) if folder else None)

    def _seconds(self, host: str) -> float:
        limit = self._call_limit or CALL_LIMITS.get(host, OTHER_CALL_LIMIT)
        milliseconds = os.environ.get("MCP_TOOL_TIMEOUT", "").strip()
        if milliseconds.isdecimal() and int(milliseconds):
            limit = min(limit, int(milliseconds) / 1000)
        return max(limit - MARGIN_SECONDS, limit * 0.75)


def takes_structured(request: Request) -> bool:
    """Whether to give output schemas, and each result a second time as structured content.

    Claude Code shows its model one copy. Codex's code mode shows both, and a server cannot tell its mode.
    """
    return CLIENTS.get(_client(request)) != "codex"


def _listed_session() -> str:
    """The session that our parent, if it is Claude Code, has listed under its process id.

    Our environment goes stale at /clear and /resume, and this file does not. Its format is not
    published, so anything unexpected counts as no answer.
    """
    parent = os.getppid()
    try:
        listed = json.loads((claude_settings.folder() / f"sessions/{parent}.json").read_bytes())
        # A process that died without tidying up may have had the same id.
        current = listed["pid"] == parent and listed["startedAt"] / 1000 >= _start_time(parent)
        return _string(listed, "sessionId") if current else ""
    except (OSError, ValueError, LookupError, TypeError):
        return ""


@cache
def _start_time(pid: int) -> float:
    import psutil

    try:
        return psutil.Process(pid).create_time() - CLOCK_SLACK_SECONDS
    except psutil.Error:
        return math.inf


def _host_name(name: str) -> str:
    plain = re.sub(r"[^a-z0-9]+", "-", name[:40].lower()).strip("-")
    return "other" if plain in NOT_HOSTS else plain


def _client(request: Request) -> str:
    client = request.session.client_params
    return client.client_info.name if client else ""


def _string(source: Mapping[str, Any], key: str) -> str:
    value = source.get(key)
    return value if isinstance(value, str) else ""


def _object(source: Mapping[str, Any], key: str) -> Json:
    value = source.get(key)
    return value if isinstance(value, dict) else {}
