"""The settings of a Claude Code worker. `--restricted` drops the user's, so some are handed over."""

import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from graphcycle.agents import confinement, writer_shell
from graphcycle.agents.exchange import Request
from graphcycle.agents.turn import parse
from graphcycle.rules.events import Json
from graphcycle.workspace import sandbox

KEPT = (
    *("model", "effortLevel", "modelOverrides", "alwaysThinkingEnabled"),
    *("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh"),
)
KEY_END = 20
"""Claude Code remembers a key by its last characters."""
OWN_SECRETS = (
    ".credentials.json",
    ".device-keys.json",
    ".claude.json",
    "settings*.json",
    "backups",
    "projects",
    "sessions",
)


def folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def of_user() -> Json:
    return _read(folder() / "settings.json")


def _read(file: Path) -> Json:
    """Like Claude Code itself, pass over a file that cannot be used."""
    try:
        settings = parse(file.read_text("utf-8-sig"))
    except (OSError, UnicodeError):
        return {}
    return settings if isinstance(settings, dict) else {}


def variables(user: Json) -> dict[str, str]:
    """These often hold keys, so they travel in the environment and touch no disk."""
    given = user.get("env")
    added = {name: str(value) for name, value in given.items()} if isinstance(given, dict) else {}
    if _is_declined({**os.environ, **added}.get("ANTHROPIC_API_KEY", "")):
        added["ANTHROPIC_API_KEY"] = ""
    return added


def _is_declined(key: str) -> bool:
    """Claude Code asks once whether to use a key. With no terminal it forgets a no, and bills the key."""
    if not key:
        return False
    match _read(Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home(), ".claude.json")):
        case {"customApiKeyResponses": {"approved": list(approved)}} if key.strip()[-KEY_END:] in approved:
            return False
        case {"customApiKeyResponses": {"rejected": list(rejected)}}:
            return key.strip()[-KEY_END:] in rejected
    return False


def can_confine_shell() -> bool:
    return sys.platform == "darwin" or (bool(shutil.which("socat")) and sandbox.available() == "bwrap")


def for_worker(user: Json, request: Request, env: Mapping[str, str], shell: bool) -> Json:
    limits = confinement.around(request, folder(), OWN_SECRETS)
    # The file tools see only `cwd`, and no rule can reopen it below a denied folder.
    rules = {"Read": limits.unreadable, "Edit": [*limits.unreadable, *limits.unwritable]}
    denied = [
        f"{tool}(/{confinement.pattern(path)})"
        for tool, paths in rules.items()
        for path in paths
        if request.cwd in path.parents
    ]
    match user:
        case {"permissions": {"deny": list(own)}}:
            denied += [rule for rule in own if isinstance(rule, str)]
    # Being sandboxed allows only the commands that Claude Code can parse: no loop, heredoc or `NAME=value`.
    permissions = {"deny": denied, "allow": ["Bash"] if shell else []}
    settings = {**{key: user[key] for key in KEPT if key in user}, "permissions": permissions}
    if shell:
        settings["sandbox"] = {
            "enabled": True,
            "failIfUnavailable": True,
            "allowUnsandboxedCommands": False,
            "autoAllowBashIfSandboxed": True,
            "filesystem": {
                "denyRead": [confinement.pattern(path) for path in limits.unreadable],
                "allowWrite": [str(writer_shell.cache())],
                "denyWrite": [str(path) for path in limits.unwritable],
            },
            "network": {"allowLocalBinding": True},  # For macOS. On Linux, each command has its own loopback.
            "credentials": {
                # `denyRead` has all that its own list does, which it would explain in every request.
                "preset": "none",
                "envVars": [{"name": name, "mode": "deny"} for name in confinement.secret_variables(env)],
            },
        }
    return settings
