"""Which package managers a tree uses, and what to tell them."""

import json
import os
import re
import shlex
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import translate
from functools import cache, reduce
from pathlib import Path
from typing import NamedTuple

from graphcycle.rules.checks import CheckResult
from graphcycle.workspace import packages
from graphcycle.workspace.git import Repo, folders
from graphcycle.workspace.sandbox import caches
from graphcycle.workspace.trial import files
from graphcycle.workspace.trial.environment import Environment
from graphcycle.workspace.trial.sources import Layer

INSTALL_SECONDS = 900
BASE_PACKAGES = "graphcycle-base.pth"
EXTEND_PYTHON = (
    "(test -d .venv || { python3 -m venv --without-pip .venv && "
    "python3 -c 'import sys; print(*(p for p in sys.path if p.endswith(\"-packages\")), sep=chr(10))' "
    f'>"$(echo .venv/lib/*/site-packages)/{BASE_PACKAGES}"; }})'
)
"""Makes a virtualenv that also has the packages of the Python in use, such as its test runner."""


class Installer(NamedTuple):
    """A row of `installers.toml`."""

    locks: Sequence[str]
    needs: str = ""
    keys: Sequence[str] = ()
    manifest: str = ""
    inputs: Sequence[str] = ()
    packages: str = ""
    install: Sequence[str] = ()
    options: Mapping[str, str] = {}
    fetch: str = ""
    warm: str = ""
    verify: Sequence[str] = ()
    stale: str = ""
    lock: str = ""


class LockedProject(NamedTuple):
    """A folder with lock files, and the installer that reads them."""

    folder: str
    installer: Installer
    locks: list[str]
    """From the top."""


@cache
def _table() -> list[Installer]:
    rows = tomllib.loads(Path(__file__).with_name("installers.toml").read_text("utf-8"))["installer"]
    return [Installer(**row) for row in rows]


@cache
def _named(*globs: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)))


def _lock_files(top: Path, names: Iterable[str]) -> list[str]:
    pattern = _named(*(glob for installer in _table() for glob in installer.locks))
    found = (name for name in names if pattern.match(name.rpartition("/")[2]))
    return sorted(name for name in found if (top / name).is_file())


def can_lock(path: str) -> bool:
    names = (glob for installer in _table() if installer.lock for glob in installer.locks)
    return bool(_named(*names).match(os.path.basename(path)))


def manifest_of(lock: str) -> str | None:
    """Both are names with no folder."""
    return next((installer.manifest for installer in _table() if lock in installer.locks), None)


def lock_digests(top: Path, names: Iterable[str]) -> dict[str, str]:
    found = projects(top, names)
    return {name: _digest(top / name, project.installer) for project in found for name in project.locks}


def _digest(file: Path, installer: Installer) -> str:
    if not installer.keys:
        return files.digest(file)
    try:
        text = file.read_text("utf-8-sig")
        manifest = json.loads(text) if file.suffix == ".json" else tomllib.loads(text)
        parts = [
            reduce(lambda part, key: part.get(key, {}), keys.split("."), manifest) for keys in installer.keys
        ]
    except (ValueError, AttributeError):
        return "unreadable"
    return files.digest_of(parts)


def projects(top: Path, names: Iterable[str]) -> list[LockedProject]:
    lock_files = _lock_files(top, names)
    found: dict[tuple[str, str], LockedProject] = {}
    for folder in sorted(set(map(os.path.dirname, lock_files))):
        here = [name for name in lock_files if os.path.dirname(name) == folder]
        for installer in _table():
            locks = [name for name in here if _named(*installer.locks).match(os.path.basename(name))]
            fits = any(installer.needs.encode() in (top / name).read_bytes() for name in locks)
            # Further down, a manifest with no lock file is a member of a workspace.
            is_member = folder and installer.keys
            if fits and not is_member and (top / folder / installer.manifest).exists():
                found.setdefault((folder, installer.packages), LockedProject(folder, installer, locks))
    return list(found.values())


def packages_folder(project: LockedProject, environment: Environment) -> str | None:
    """Where the environment holds this project's packages, from the project's folder."""
    prefix = f"{project.folder}/" if project.folder else ""
    if project.installer.packages == ".venv":
        pattern = re.compile(rf"{re.escape(prefix)}([^/]+)/pyvenv\.cfg")
    else:
        pattern = re.compile(rf"{re.escape(prefix)}(node_modules|\.pnp\.cjs)(/|$)")
    return min((found[1] for found in map(pattern.match, environment.entries) if found), default=None)


def fed_by(found: list[LockedProject], changed: Iterable[str]) -> list[LockedProject]:
    """Those whose lock files these paths bear on. A manifest belongs to the nearest lock file above it."""
    fed = []
    for path in changed:
        folder, name = os.path.split(path)
        above = [
            project
            for project in found
            if project.folder in ("", *files.parents(path))
            and _named(project.installer.manifest, *project.installer.inputs, *project.installer.locks).match(
                name
            )
        ]
        nearest = max((project.folder for project in above), key=len, default=folder)
        fed += [project for project in above if project.folder == nearest]
    return [project for project in found if project in fed]


def outdated(top: Path, names: Iterable[str], environment: Environment) -> list[LockedProject]:
    """Those whose packages the environment lacks, or holds for other lock files."""
    needed = []
    for project in projects(top, names):
        if not project.installer.install:
            continue
        digests = {name: _digest(top / name, project.installer) for name in project.locks}
        differs = not digests.items() <= environment.locks.items()
        if present := packages_folder(project, environment):
            # Plug'n'Play finds the user's cache by a relative path, which is wrong in a copy.
            is_needed = differs or present == ".pnp.cjs"
        elif project.installer.keys:
            is_needed = False
        else:
            # Deeper down, a lock file that the user never installed is a fixture's or an example's.
            is_needed = not project.folder or (differs and "/" not in project.folder)
        if is_needed:
            needed.append(project)
    return needed


def downloads(top: Path, names: Iterable[str], environment: Environment) -> list[str]:
    """The commands that bring packages into a tool's own cache, since a check has no network to."""
    commands = []
    for project in projects(top, names):
        installer = project.installer
        if any(_digest(top / name, installer) != environment.locks.get(name) for name in project.locks):
            command = installer.fetch
        else:
            command = installer.warm if packages_folder(project, environment) else ""
        if command:
            commands.append(in_folder(project, command))
    return commands


def key(environment: str, layers: list[Layer]) -> str:
    """Names the result of installing this tree's packages on top of that environment, and into our caches."""
    manifests = [installer.manifest for installer in _table() if installer.manifest]
    pattern = _named(*manifests, *(glob for installer in _table() for glob in installer.locks))
    inputs = [pair for pair in layers[0].versions.items() if pattern.match(pair[0].rpartition("/")[2])]
    return f"{environment} with {files.digest_of([inputs, caches.generation()])}"


def install(
    top: Path, needed: list[LockedProject], environment: Environment, run: Callable[[str, float], CheckResult]
) -> CheckResult | None:
    """The last attempt of the first project that could not be installed, if any."""
    failures = []
    for project in needed:
        for command in _install_commands(top, project, environment):
            result = run(command, INSTALL_SECONDS)
            if result["outcome"] == "passed":
                break
        else:
            # The user works without this part, and even without its tool. A check that needs it will say so.
            is_unused = not packages_folder(project, environment) and project.locks[0] in environment.locks
            if not (is_unused and result["outcome"] == "missing"):
                failures.append(result)
    return failures[0] if failures else None


def _install_commands(top: Path, project: LockedProject, environment: Environment) -> list[str]:
    present = packages_folder(project, environment)
    python = shlex.quote(f"./{present or '.venv'}/bin/python")
    words = {
        "virtualenv": "true" if present else EXTEND_PYTHON,
        "python": python,
        "in_use": python if present else '"$(command -v python3)"',
        "pip": f"({python} -m pip -V || {python} -m ensurepip) && {python} -m pip",
        "in_use_groups": shlex.join(_groups_in_use(top, project, environment)),
        "requirements": " ".join(f"-r {shlex.quote(os.path.basename(name))}" for name in project.locks),
    }
    return [in_folder(project, command.format(**words)) for command in project.installer.install]


def _groups_in_use(top: Path, project: LockedProject, environment: Environment) -> Iterator[str]:
    """Options for each extra and group of which the user has half or more, and so wants the rest."""
    if not project.installer.options:
        return
    records = (re.search(r"([^/-]+)-[^/]+\.dist-info/METADATA$", name) for name in environment.entries)
    installed = {packages.python_name(record[1]) for record in records if record}
    manifest = (top / project.folder / project.installer.manifest).read_bytes()
    for (kind, name), wanted in packages.python_groups(manifest).items():
        if wanted and len(wanted & installed) >= len(wanted - installed):
            yield from (project.installer.options[kind], name)


def in_folder(project: LockedProject, command: str) -> str:
    return f"cd {shlex.quote(f'./{project.folder}')} && {command}" if project.folder else command


def installed_from(root: Path, environment: Environment) -> dict[str, str]:
    """The environment's `locks`, as they were when its packages last changed.

    A run or a merge may have changed a lock file since, and nothing is installed in the user's own tree.
    """
    memory = folders(Repo(root)).own / "graphcycle-installed.json"
    known: dict[str, list[str]] = {}
    with suppress(OSError, ValueError):
        known = json.loads(memory.read_bytes())
    now = {}
    for project in projects(root, environment.locks):
        if folder := packages_folder(project, environment):
            state = _state_of(os.path.join(project.folder, folder), environment)
            for name in project.locks:
                is_same = name in known and known[name][0] == state
                now[name] = known[name] if is_same else [state, environment.locks[name]]
    if now != known:
        with suppress(OSError):
            files.write_whole(memory, json.dumps(now))
    return environment.locks | {name: digest for name, (_, digest) in now.items()}


def _state_of(folder: str, environment: Environment) -> str:
    """Changes when a package is added, removed or replaced."""
    records = [
        (name, entry.modified)
        for name, entry in environment.entries.items()
        if name.startswith(folder) and name.endswith(("/package.json", "/METADATA", ".pnp.cjs"))
    ]
    return files.digest_of(sorted(records))


def equipped_mark(worktree: Path) -> Path:
    """Exists once a work tree is equipped. It holds the digests of lock files that could not be installed."""
    return folders(Repo(worktree)).own / "graphcycle-equipped.json"
