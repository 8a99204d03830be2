"""The hosts that graphcycle can be installed in, and where each keeps its MCP servers.

A host runs the user's session. A vendor (`agents.registry`) is a program that the engine starts as a worker.
One program can be both.
"""

import os
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_config_path

from graphcycle.agents.claude import settings as claude_settings
from graphcycle.agents.codex import settings as codex_settings


class Plugin(NamedTuple):
    install: str
    hooks_off: str
    """What to do if its hooks never fire."""
    key: str
    """The table that says which plugins are on."""
    file: Path
    project_files: tuple[str, ...] = ()
    """A later file overrides an earlier one."""


class Host(NamedTuple):
    title: str
    program: str
    file: Path
    """The user's own file, for all projects."""
    project_file: str
    key: str
    """The table of servers, in both files."""
    plugin: Plugin | None = None
    """Without one, `graphcycle setup` writes an entry in `file`."""
    serve_option: tuple[str, str] | tuple[()] = ()
    """A flag and its value, which that entry gives to `graphcycle serve`."""
    names_transport: bool = True
    """Whether that entry has a `type`."""
    projects_key: str | None = None
    """A table in `file` that holds more servers, by project folder."""
    sign: Path | None = None
    """What exists once the host has run, if not the folder of `file`."""


def _home(variable: str) -> Path:
    return Path(os.environ.get(variable) or Path.home())


def hosts() -> dict[str, Host]:
    claude_file = _home("CLAUDE_CONFIG_DIR") / ".claude.json"
    codex_file = codex_settings.folder() / "config.toml"
    return {
        "claude": Host(
            title="Claude Code",
            program="claude",
            file=claude_file,
            project_file=".mcp.json",
            key="mcpServers",
            plugin=Plugin(
                install="claude plugin marketplace add SOURCE && claude plugin install graph@graphcycle",
                hooks_off="look for `disableAllHooks` in its settings",
                key="enabledPlugins",
                file=claude_settings.folder() / "settings.json",
                project_files=(".claude/settings.json", ".claude/settings.local.json"),
            ),
            projects_key="projects",
            sign=claude_file,  # It lies in the home folder, whose existence says nothing.
        ),
        "codex": Host(
            title="Codex",
            program="codex",
            file=codex_file,
            project_file=".codex/config.toml",
            key="mcp_servers",
            plugin=Plugin(
                install="codex plugin marketplace add SOURCE && codex plugin add graph@graphcycle",
                hooks_off="trust them with /hooks, as each update of the plugin needs",
                key="plugins",
                file=codex_file,
            ),
        ),
        "cursor": Host(
            title="Cursor",
            program="cursor",
            file=Path.home() / ".cursor/mcp.json",
            project_file=".cursor/mcp.json",
            key="mcpServers",
            # Cursor does not say in which folder it starts a user's servers. The next two use the project's.
            serve_option=("--project", "${workspaceFolder}"),
        ),
        "vscode": Host(
            title="VS Code",
            program="code",
            file=user_config_path("Code") / "User/mcp.json",
            project_file=".vscode/mcp.json",
            key="servers",
        ),
        "gemini": Host(
            title="Gemini CLI",
            program="gemini",
            file=_home("GEMINI_CLI_HOME") / ".gemini/settings.json",
            project_file=".gemini/settings.json",
            key="mcpServers",
            serve_option=("--call-limit", "600"),
            names_transport=False,
        ),
    }


def with_plugin() -> dict[str, Host]:
    return {name: host for name, host in hosts().items() if host.plugin}


def without_plugin() -> dict[str, Host]:
    return {name: host for name, host in hosts().items() if not host.plugin}
