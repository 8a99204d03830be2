"""Registering the server with a host that has no plugin, and taking that back."""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, TypedDict

from graphcycle.app import known_hosts
from graphcycle.app.known_hosts import Host
from graphcycle.app.setup import host_configs
from graphcycle.errors import Refused
from graphcycle.journal import files, locate
from graphcycle.rules.events import Json
from graphcycle.workspace import jsonc
from graphcycle.workspace.documents import table

NAME = "graph"
SOURCE = "SOURCE is graphcycle's git URL, or a clean checkout."

Action = Literal["add", "update", "restore", "remove", "none"]


class HostEdit(NamedTuple):
    host: str
    action: Action
    file: Path
    before: str | None
    after: str | None
    """None stands for no file."""
    snippet: Json | None = None


class SurveyedHost(TypedDict):
    host: str
    installed: bool
    file: str
    registered: list[host_configs.Registration]
    how: str


def survey(root: Path) -> list[SurveyedHost]:
    return [
        {
            "host": name,
            "installed": host_configs.is_installed(host),
            "file": str(host.file),
            "registered": host_configs.registrations(name, root),
            "how": _how(name, host),
        }
        for name, host in known_hosts.hosts().items()
    ]


def _how(name: str, host: Host) -> str:
    return host.plugin.install if host.plugin else f"graphcycle setup {name}"


def ways() -> str:
    """How each host gets graphcycle, one to a line."""
    plugins = [
        f"{host.title} takes the plugin: `{_how(name, host)}`."
        for name, host in known_hosts.with_plugin().items()
    ]
    others = ", ".join(host.title for host in known_hosts.without_plugin().values())
    return "\n".join((*plugins, SOURCE, f"For {others}: `graphcycle setup`."))


def _host(name: str) -> Host:
    host = known_hosts.hosts().get(name)
    if host is None:
        raise Refused(
            f"setup knows {', '.join(known_hosts.without_plugin())}, and not {name[:40]!r}. "
            "In another host, add `graphcycle serve` as a stdio server."
        )
    if host.plugin:
        raise Refused(f"{name} takes the plugin: `{host.plugin.install}`. {SOURCE}")
    return host


def _python() -> str:
    """An environment that the plugin built is removed some time after an update, and `latest` is not."""
    latest = Path(sys.prefix).parent / "latest"
    built = Path(sys.prefix).name.startswith("code-") and latest.is_symlink()
    return str(latest / "bin/python") if built else sys.executable


def _options(host: Host, old: Json) -> list[str]:
    args = old["args"] if isinstance(old.get("args"), list) else []
    own = args[args.index("serve") + 1 :] if "serve" in args else []
    flags = {str(word).partition("=")[0] for word in own}
    if host.serve_option and host.serve_option[0] not in flags:
        return [*host.serve_option, *own]
    return own


def _entry(name: str, old: Json) -> Json:
    """What the user has added to an earlier entry stays."""
    host = _host(name)
    # -P keeps the project's own files out of the import path.
    command = {"command": _python(), "args": ["-EP", "-m", "graphcycle", "serve", *_options(host, old)]}
    pins = {"GRAPHCYCLE_HOST": name}
    if os.environ.get("GRAPHCYCLE_HOME"):
        pins["GRAPHCYCLE_HOME"] = locate.home()
    transport = {"type": "stdio"} if host.names_transport else {}
    return {**transport, **old, **command, "env": pins | table(old.get("env"))}


@contextmanager
def _refusing(file: Path, instead: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        raise Refused(f"Cannot change {file}: {cause}. It is as it was. {instead}") from error


def _registered(text: str | None, host: Host) -> Json:
    return table(jsonc.loads(text or "").get(host.key))


def plan(name: str) -> HostEdit:
    host = _host(name)
    snippet = {host.key: {NAME: _entry(name, {})}}
    with _refusing(host.file, f"To do it yourself, merge in:\n{json.dumps(snippet, indent=2)}"):
        before = host_configs.read(host.file)
        servers = _registered(before, host)
        if NAME in servers and not host_configs.is_ours(servers[NAME]):
            raise ValueError(f"another server is called {NAME!r} there, so give ours another name")
        for other, server in servers.items():
            if other != NAME and host_configs.is_ours(server):
                raise ValueError(
                    f"graphcycle is there already, as {other!r}, and a second would double its tools"
                )
        entry = _entry(name, servers.get(NAME, {}))
        if servers.get(NAME) == entry:
            return HostEdit(name, "none", host.file, before, before)
        _require_replaceable(host.file)
        snippet[host.key][NAME]["args"] = entry["args"]
        after = before or ""
        if NAME in servers:
            for key, value in entry.items():
                if value != servers[NAME].get(key):
                    after = jsonc.put(after, [host.key, NAME, key], value)
        else:
            after = jsonc.put(after, [host.key, NAME], entry)
        return HostEdit(name, "update" if NAME in servers else "add", host.file, before, after, snippet)


def _backups(name: str) -> list[Path]:
    folder = Path(locate.home()) / "backups" / name
    numbered = [backup for backup in folder.glob("*") if backup.name.isdecimal()]
    return sorted(numbered, key=lambda backup: int(backup.name))


def plan_restore(name: str) -> HostEdit:
    """Undo the latest change. If the file has been edited since, only our own entry is taken back."""
    host = _host(name)
    if not (backups := _backups(name)):
        raise Refused(f"setup has no change to {host.file} to undo.")
    with _refusing(host.file, f"The earlier file is in {backups[-1]}."):
        now, earlier = host_configs.read(host.file), host_configs.read(backups[-1] / "before")
        _require_replaceable(host.file)
        if now == host_configs.read(backups[-1] / "after"):
            return HostEdit(name, "restore", host.file, now, earlier)
        if now is None or not host_configs.is_ours(_registered(now, host).get(NAME)):
            return HostEdit(name, "none", host.file, now, now)
        old, path = _registered(earlier, host).get(NAME), [host.key, NAME]
        after = jsonc.put(now, path, old) if old else jsonc.drop(now, path)
        return HostEdit(name, "remove", host.file, now, after)


def _require_replaceable(file: Path) -> None:
    if file.exists() and not (os.access(file, os.W_OK) and file.stat().st_mode & 0o200):
        raise ValueError("it is read-only")
    if file.exists() and file.stat().st_nlink > 1:
        raise ValueError("it has hard links, which would be left with the old text")


def apply(edit: HostEdit) -> Path | None:
    """Make a planned edit. Gives the folder of its backup, if it needed one."""
    if edit.action == "none":
        return None
    with _refusing(edit.file, "Put that right, and run setup again."):
        if host_configs.read(edit.file) != edit.before:
            raise ValueError("it has changed since the preview")
        if edit.action in ("add", "update"):
            backup = _back_up(edit)
            _write(edit.file, edit.after)
            return backup
        _write(edit.file, edit.after)
        undone = _backups(edit.host)[-1]
        undone.rename(undone.with_name(f"{undone.name}-undone-{os.urandom(2).hex()}"))
        return None


def _back_up(edit: HostEdit) -> Path:
    """Kept with our own private files, since a host's settings often hold other servers' keys."""
    number = max((int(backup.name) for backup in _backups(edit.host)), default=0) + 1
    folder = Path(locate.home()) / "backups" / edit.host / str(number)
    Path(locate.home()).mkdir(0o700, parents=True, exist_ok=True)
    folder.mkdir(0o700, parents=True)
    for name, text in (("before", edit.before), ("after", edit.after)):
        if text is not None:
            files.replace(folder / name, text.encode())
    return folder


def _write(file: Path, text: str | None) -> None:
    """Whole or not at all, through any symbolic link, and with the old file's mode and owner."""
    target = file.resolve()
    if text is None:
        target.unlink()
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with open(descriptor, "wb") as out:
            if target.exists():
                old = target.stat()
                os.fchown(descriptor, old.st_uid, old.st_gid)
                os.fchmod(descriptor, old.st_mode & 0o7777)
            out.write(text.encode())
            out.flush()
            os.fsync(descriptor)
        os.replace(draft, target)
    finally:
        Path(draft).unlink(missing_ok=True)
