"""Reading the hosts' own files, to see where graphcycle is registered already."""

import os
import re
import shutil
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from graphcycle.app.known_hosts import Host, Plugin, hosts
from graphcycle.errors import Refused
from graphcycle.journal import locate
from graphcycle.rules.events import Json
from graphcycle.workspace import jsonc
from graphcycle.workspace.documents import table

PLUGIN = "the plugin"
MAX_FILE_BYTES = 50_000_000
_PROGRAM = re.compile(r"(.*/)?(graphcycle([@=][^/]*)?|plugin/launch)")


class Registration(TypedDict):
    name: str
    file: str


def project_root(cwd: Path) -> Path | None:
    try:
        return Path(locate.repository(str(cwd))[0])
    except Refused:
        return None


def is_installed(host: Host) -> bool:
    return bool(shutil.which(host.program)) or os.path.exists(host.sign or host.file.parent)


def read(file: Path) -> str | None:
    """With its BOM and line ends as they are. None if there is no such file. Raises OSError or ValueError."""
    if not file.exists():
        return None
    if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"it is not a plain file of at most {MAX_FILE_BYTES:,} bytes")
    return file.read_bytes().decode()


def _table(file: Path, *path: str) -> Json:
    """Empty if it cannot be read, as a host that cannot read it either loads nothing from it."""
    found: object = {}
    with suppress(OSError, ValueError):
        text = (read(file) or "").removeprefix("\ufeff")
        found = tomllib.loads(text) if file.suffix == ".toml" else jsonc.loads(text)
    for name in path:
        found = table(found).get(name)
    return table(found)


def is_ours(server: object) -> bool:
    """By whole words, as another server may well lie in a folder that is named after ours."""
    command = f"{server.get('command')} {server.get('args')}" if isinstance(server, dict) else ""
    words = re.split(r"""[\s'",\[\]\\]+""", command)
    return "serve" in words and any(map(_PROGRAM.fullmatch, words[: words.index("serve")]))


def _is_on(entry: object) -> bool:
    if isinstance(entry, dict):
        return entry.get("enabled") is not False and not entry.get("disabled")
    return bool(entry)


def _plugin_registrations(plugin: Plugin, root: Path) -> list[Registration]:
    files = [plugin.file, *(root / name for name in plugin.project_files)]
    latest = {name: (file, entry) for file in files for name, entry in _table(file, plugin.key).items()}
    return [
        Registration(name=PLUGIN, file=str(file))
        for name, (file, entry) in latest.items()
        if name.startswith("graph@") and _is_on(entry)
    ]


def registrations(host_name: str, root: Path) -> list[Registration]:
    """Each starts a server of its own. A project's entry takes the place of the user's of the same name."""
    host = hosts()[host_name]
    tables = [(host.file, [host.key]), (root / host.project_file, [host.key])]
    if host.projects_key:
        tables.append((host.file, [host.projects_key, str(root), host.key]))
    servers = {name: (file, server) for file, path in tables for name, server in _table(file, *path).items()}
    found = _plugin_registrations(host.plugin, root) if host.plugin else []
    for name, (file, server) in servers.items():
        if is_ours(server) and _is_on(server):
            found.append(Registration(name=name, file=str(file)))
    return found


def described(found: list[Registration]) -> str:
    return "; ".join(f"{entry['name']} in {entry['file']}" for entry in found)
