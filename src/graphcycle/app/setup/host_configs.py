"""Where each host keeps its MCP servers, and where graphcycle is registered already. It only reads."""

import os
import re
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

from platformdirs import user_config_path

from graphcycle.agents import claude_settings, codex_settings
from graphcycle.app.setup import jsonc
from graphcycle.errors import Refused
from graphcycle.journal import locate
from graphcycle.rules.events import Json

PLUGIN = "the plugin"
MAX_FILE_BYTES = 50_000_000
_PROGRAM = re.compile(r"(.*/)?(graphcycle([@=][^/]*)?|plugin/launch)")


class Host(NamedTuple):
    title: str
    program: str
    file: Path
    """The user's own file, for all projects."""
    project_file: str
    key: str


class Registration(TypedDict):
    name: str
    file: str


def project_root(cwd: Path) -> Path | None:
    try:
        return Path(locate.repository(str(cwd))[0])
    except Refused:
        return None


def _home(variable: str) -> Path:
    return Path(os.environ.get(variable) or Path.home())


def hosts() -> dict[str, Host]:
    cursor = Path.home() / ".cursor/mcp.json"
    claude = _home("CLAUDE_CONFIG_DIR") / ".claude.json"
    codex = codex_settings.folder() / "config.toml"
    vscode = user_config_path("Code") / "User/mcp.json"
    gemini = _home("GEMINI_CLI_HOME") / ".gemini/settings.json"
    return {
        "claude": Host("Claude Code", "claude", claude, ".mcp.json", "mcpServers"),
        "codex": Host("Codex", "codex", codex, ".codex/config.toml", "mcp_servers"),
        "cursor": Host("Cursor", "cursor", cursor, ".cursor/mcp.json", "mcpServers"),
        "vscode": Host("VS Code", "code", vscode, ".vscode/mcp.json", "servers"),
        "gemini": Host("Gemini CLI", "gemini", gemini, ".gemini/settings.json", "mcpServers"),
    }


def is_installed(host: Host) -> bool:
    """Claude Code's file lies in the home folder, whose existence says nothing."""
    sign = host.file if host.program == "claude" else host.file.parent
    return bool(shutil.which(host.program)) or os.path.exists(sign)


def read(file: Path) -> str | None:
    """With its BOM and line ends as they are. None if there is no such file. Raises OSError or ValueError."""
    if not file.exists():
        return None
    if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is not a plain file of at most {MAX_FILE_BYTES:,} bytes")
    return file.read_bytes().decode()


def _table(file: Path, *path: str) -> Json:
    """Empty if it cannot be read, as a host that cannot read it either loads nothing from it."""
    found: Any = {}
    with suppress(OSError, ValueError):
        text = (read(file) or "").removeprefix("\ufeff")
        found = tomllib.loads(text) if file.suffix == ".toml" else jsonc.loads(text)
    for name in path:
        found = found.get(name) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


def is_ours(server: Any) -> bool:
    """By whole words, as another server may well lie in a folder that is named after ours."""
    command = f"{server.get('command')} {server.get('args')}" if isinstance(server, dict) else ""
    words = re.split(r"""[\s'",\[\]\\]+""", command)
    return "serve" in words and any(map(_PROGRAM.fullmatch, words[: words.index("serve")]))


def _plugin(name: str, root: Path) -> Iterator[Registration]:
    """A later file overrides an earlier one."""
    enabled: dict[str, Path | None] = {}
    if name == "claude":
        user = claude_settings.folder() / "settings.json"
        for file in (user, root / ".claude/settings.json", root / ".claude/settings.local.json"):
            enabled |= {id: file if on else None for id, on in _table(file, "enabledPlugins").items()}
    elif name == "codex":
        file = hosts()[name].file
        enabled = {id: file for id, plugin in _table(file, "plugins").items() if _is_on(plugin)}
    for id, source in enabled.items():
        if source and id.startswith("graph@"):
            yield Registration(name=PLUGIN, file=str(source))


def _is_on(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.get("enabled") is not False and not entry.get("disabled")


def registrations(name: str, root: Path) -> list[Registration]:
    """Each starts a server of its own. A project's entry takes the place of the user's of the same name."""
    host = hosts()[name]
    tables = [(host.file, [host.key]), (root / host.project_file, [host.key])]
    if name == "claude":
        tables.append((host.file, ["projects", str(root), host.key]))
    servers = {id: (file, each) for file, path in tables for id, each in _table(file, *path).items()}
    ours = [
        Registration(name=id, file=str(file))
        for id, (file, server) in servers.items()
        if is_ours(server) and _is_on(server)
    ]
    return [*_plugin(name, root), *ours]


def described(found: list[Registration]) -> str:
    return "; ".join(f"{each['name']} in {each['file']}" for each in found)
