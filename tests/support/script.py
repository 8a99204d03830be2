"""What a scripted model can do in one reply. Each step works for every agent, but `mcp` only in a host."""

import json
from typing import Any, NamedTuple


class Step(NamedTuple):
    kind: str
    data: dict[str, Any]


def say(text):
    """End the turn with plain text."""
    return Step("say", {"text": text})


def reply(value):
    """End the turn with the structured reply that a worker was asked for."""
    return Step("reply", {"value": value})


def read_file(path):
    return Step("read", {"path": str(path)})


def write_file(path, text):
    """Create or replace a file. Claude Code replaces only a file that it has read: `read_file` first."""
    return Step("write", {"path": str(path), "text": text})


def shell(command):
    return Step("shell", {"command": command})


def mcp(name, arguments=None, server=None):
    """Call an MCP tool. The server defaults to the `graph` plugin's, under the name each host gives it."""
    return Step("mcp", {"name": name, "arguments": arguments or {}, "server": server})


def tool(name, arguments):
    """Call any tool by the host's own name for it. Text as `arguments` makes a Codex custom tool call."""
    return Step("tool", {"name": name, "arguments": arguments})


def http_error(status, message="scripted failure", headers=None, **error):
    return Step("error", {"status": status, "error": {"message": message, **error}, "headers": headers or {}})


def usage_limit(resets_at):
    """A subscription's limit, until a Unix time. Claude Code knows it only after `hosts.subscribe()`."""
    return Step("limit", {"resets_at": resets_at})


def hang():
    """Never answer."""
    return Step("hang", {})


def together(*steps):
    """Several messages or tool calls in one reply."""
    return Step("together", {"steps": steps})


def parsed(result):
    """Codex puts a header before a tool's text."""
    assert '{"' in result, result
    return json.JSONDecoder().raw_decode(result, result.index('{"'))[0]
