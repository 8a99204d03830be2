"""What the user's Codex is configured to do, and the settings that overrule it in a worker."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from uuid import uuid4

from graphcycle.agents import confinement, programs, remembered, writer_shell
from graphcycle.agents.exchange import READER, Request
from graphcycle.agents.turn import parse
from graphcycle.errors import Refused
from graphcycle.rules.events import Json

SYSTEM = Path("/etc/codex")
PROFILE_DROPPED = re.compile(r"`(permission_profile|default_permissions)` is disallowed")
"""All that Codex says before it goes on under a profile that hides nothing."""
PROFILE_REFUSED = (
    "Your company's rules for Codex (`allowed_permission_profiles` or `allowed_sandbox_modes`, in "
    "requirements.toml) forbid the profile that confines a worker. Give this seat to another agent."
)
SKILL_DEPTH = 6
REVIEW_EFFORT = "high"
MAX_PINNED = 24  # Each pinned folder slows the start of every command, and hundreds break it.
OWN_SECRETS = ("auth.json", ".credentials.json", ".env", "*config.toml", "sessions", "shell_snapshots")
ALWAYS: Json = {
    "approval_policy": "never",
    "notify": [],
    "agents.enabled": False,
    "web_search": "disabled",
    "project_doc_max_bytes": 0,  # A writer may have edited AGENTS.md. The prompt carries the rules.
    "allow_login_shell": False,
    "skills.include_instructions": False,
    "skills.bundled.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
}
READING: Json = {
    "model_instructions_file": str(READER),
    "include_permissions_instructions": False,
    "include_environment_context": False,
}


def folder() -> Path:
    return Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")


def of_user() -> Json:
    return _read(folder() / "config.toml")


def _read(file: Path) -> Json:
    """A file that cannot be used is left for Codex to complain of."""
    try:
        return tomllib.loads(file.read_text("utf-8-sig"))
    except (OSError, ValueError):
        return {}


def provider(config: Json) -> Json | None:
    """The table of the user's model provider; None for OpenAI itself."""
    name = str(config.get("model_provider", "openai"))
    match config:
        case {"model_providers": dict(tables)} if isinstance(tables.get(name), dict):
            return dict(tables[name])
    return None if name == "openai" else {}


def for_worker(request: Request, env: Mapping[str, str], scratch: Path) -> Json:
    # `--sandbox` cannot hide a file, but a profile can. Settings of the same name would be merged into it.
    profile = f"graphcycle-{uuid4().hex}"
    # Without SHLVL, bash takes itself for a remote shell and reads ~/.bashrc. TMPPREFIX is zsh's TMPDIR.
    shell = {"GRAPHCYCLE_WORKER": "1", "SHLVL": "1", "TMPDIR": str(scratch), "TMPPREFIX": f"{scratch}/zsh"}
    if request.writable:
        shell |= writer_shell.variables(request, scratch)
    return {
        **ALWAYS,
        **({} if request.writable else READING),
        f"permissions.{profile}": {"filesystem": _filesystem(request, scratch)},
        "default_permissions": profile,
        "shell_environment_policy.exclude": [*confinement.secret_variables(env), *_excluded(of_user())],
        "shell_environment_policy.set": shell,
        "mcp_servers": {name: {"enabled": False} for name in _servers(request.cwd)},
        "skills.config": [{"path": str(path), "enabled": False} for path in _skills(request.cwd)],
    }


def with_loopback(config: Json, cwd: Path) -> Json:
    """Behind Codex's proxy, which is allowed no host, commands get a network of their own."""
    profile = f"permissions.{config['default_permissions']}"
    network = {"enabled": True, "allow_local_binding": True}
    proxy: Json = {"enabled": True, "dangerously_allow_all_unix_sockets": False}
    # Codex merges its files' tables into ours, so what they allow must be denied by name.
    for file in files(cwd):
        match _read(file):
            case {"features": {"network_proxy": dict(own)}}:
                for table in {"domains", "unix_sockets"} & set(own):
                    proxy.setdefault(table, {}).update(dict.fromkeys(own[table], "deny"))
    return {**config, profile: {**config[profile], "network": network}, "features.network_proxy": proxy}


def effort(request: Request) -> str | None:
    """For a seat that names none. Codex's own default is `low`."""
    user = of_user()
    match user:
        case {"profile": str(name), "profiles": dict(profiles)} if isinstance(profiles.get(name), dict):
            user = {**user, **profiles[name]}
    return None if request.writable or "model_reasoning_effort" in user else REVIEW_EFFORT


def _filesystem(request: Request, scratch: Path) -> Json:
    limits = confinement.around(request, folder(), OWN_SECRETS)
    access, caches = ("write", [writer_shell.cache()]) if request.writable else ("read", [])
    # Given relative to the tree, since its own path may look like a glob.
    hidden, kept = _within(request.cwd, limits.unreadable), _within(request.cwd, limits.unwritable)
    # A folder that is named cannot be renamed, which would take what it holds out of the confinement.
    holders = sorted({path.parent for path in hidden}, key=lambda path: (len(path.parts), path))
    pinned = [*(path.parent for path in kept), *holders[:MAX_PINNED]]
    above = {
        str(each)
        for path in pinned
        for each in (path, *path.parents)
        if confinement.pattern(each) == str(each)
    }
    return {
        ":root": "read",
        ":workspace_roots": dict.fromkeys([".", *above], access) | dict.fromkeys(map(str, kept), "read"),
        **dict.fromkeys(map(str, [scratch, *caches]), "write"),
        **dict.fromkeys(map(confinement.pattern, limits.unreadable), "deny"),
    }


def _within(tree: Path, paths: list[Path]) -> list[Path]:
    return [path.relative_to(tree) for path in paths if tree in path.parents]


def _excluded(config: Json) -> list[str]:
    """The provider's key, and the user's own list, which ours replaces."""
    key = (provider(config) or {}).get("env_key")
    names = [key] if key else []
    match config.get("shell_environment_policy"):
        case {"exclude": list(own)}:
            names += own
        case {"filters": dict(filters)}:
            names += [name for name, action in filters.items() if action == "exclude"]
    return list(map(str, names))


def inline_toml(value: object) -> str:
    """The value on one line, as `--config` takes it."""
    import tomlkit  # Slow to import, and of no use in seating or probing.

    # Tables are written inline inside an array.
    array = tomlkit.array()
    array.append(value)
    return array.as_string().removeprefix("[").removesuffix("]")


def files(cwd: Path) -> list[Path]:
    """Those from which Codex takes settings when it works in `cwd`."""
    folders = [folder(), SYSTEM, *(place / ".codex" for place in (cwd, *cwd.parents))]
    return [file for place in folders for file in sorted(place.glob("*.toml"))]


def _servers(cwd: Path) -> list[str]:
    """Each must be disabled by name, and a name that Codex does not know is fatal."""

    def ask() -> list[str]:
        done = programs.query(["codex", "mcp", "list", "--json", "--disable", "plugins"], cwd)
        listed = parse(done.stdout.decode(errors="replace"))
        if done.status or not isinstance(listed, list):
            raise Refused(f"`codex mcp list` failed, so fix what it reports: {programs.complaint(done)}")
        return [server["name"] for server in listed]

    return remembered.answer("servers", "codex", files(cwd), ask)


def _skills(cwd: Path) -> set[Path]:
    """`$name` in a prompt would inline a skill, and there is no switch for all of them."""
    shared = [place / name for place in (Path.home(), cwd, *cwd.parents) for name in (".agents", ".codex")]
    roots = filter(os.path.isdir, (place / "skills" for place in {folder(), SYSTEM, *shared}))
    patterns = ["*/" * depth + "SKILL.md" for depth in range(SKILL_DEPTH + 1)]
    return {file.resolve() for root in roots for pattern in patterns for file in root.glob(pattern)}
