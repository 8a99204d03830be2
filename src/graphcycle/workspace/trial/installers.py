"""Which package managers a tree uses, and what to tell them."""

import os
import re
import shlex
import tomllib
from collections.abc import Callable, Iterable, Sequence
from fnmatch import translate
from functools import cache
from pathlib import Path
from typing import NamedTuple

from graphcycle.rules.checks import CheckResult
from graphcycle.workspace.git import Repo, folders
from graphcycle.workspace.trial import files
from graphcycle.workspace.trial.environment import Environment
from graphcycle.workspace.trial.sources import Layer

INSTALL_SECONDS = 900


class Installer(NamedTuple):
    """A row of `installers.toml`."""

    locks: Sequence[str]
    needs: str = ""
    manifest: str = ""
    packages: str = ""
    install: Sequence[str] = ()
    verify: Sequence[str] = ()
    stale: str = ""


class Project(NamedTuple):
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


def lock_digests(top: Path, names: Iterable[str]) -> dict[str, str]:
    return {name: files.digest(top / name) for name in _lock_files(top, names)}


def projects(top: Path, names: Iterable[str]) -> list[Project]:
    lock_files = _lock_files(top, names)
    found: dict[tuple[str, str], Project] = {}
    for folder in sorted(set(map(os.path.dirname, lock_files))):
        here = [name for name in lock_files if os.path.dirname(name) == folder]
        for installer in _table():
            locks = [name for name in here if _named(*installer.locks).match(os.path.basename(name))]
            fits = any(installer.needs.encode() in (top / name).read_bytes() for name in locks)
            if fits and (top / folder / installer.manifest).exists():
                found.setdefault((folder, installer.packages), Project(folder, installer, locks))
    return list(found.values())


def packages_folder(project: Project, environment: Environment) -> str | None:
    """Where the environment holds this project's packages, from the project's folder."""
    prefix = f"{project.folder}/" if project.folder else ""
    if project.installer.packages == ".venv":
        pattern = re.compile(rf"{re.escape(prefix)}([^/]+)/pyvenv\.cfg")
    else:
        pattern = re.compile(rf"{re.escape(prefix)}(node_modules|\.pnp\.cjs)(/|$)")
    return min((found[1] for found in map(pattern.match, environment.entries) if found), default=None)


def outdated(top: Path, names: Iterable[str], environment: Environment) -> list[Project]:
    """Those whose packages the environment lacks, or holds for other lock files."""
    needed = []
    for project in projects(top, names):
        if not project.installer.install:
            continue
        differs = any(files.digest(top / name) != environment.locks.get(name) for name in project.locks)
        if packages_folder(project, environment):
            is_needed = differs
        else:
            # Deeper down, a lock file that the user never installed is a fixture's or an example's.
            is_needed = not project.folder or (differs and "/" not in project.folder)
        if is_needed:
            needed.append(project)
    return needed


def key(environment: str, layers: list[Layer]) -> str:
    """Names the result of installing this tree's packages on top of that environment."""
    manifests = [installer.manifest for installer in _table() if installer.manifest]
    pattern = _named(*manifests, *(glob for installer in _table() for glob in installer.locks))
    inputs = [pair for pair in layers[0].versions.items() if pattern.match(pair[0].rpartition("/")[2])]
    return f"{environment} with {files.digest_of(inputs)}"


def install(
    needed: list[Project], environment: Environment, run: Callable[[str, float], CheckResult]
) -> CheckResult | None:
    """The last attempt of the first project that could not be installed, if any."""
    failures = []
    for project in needed:
        for command in _install_commands(project, environment):
            result = run(command, INSTALL_SECONDS)
            if result["outcome"] == "passed":
                break
        else:
            failures.append(result)
    return failures[0] if failures else None


def _install_commands(project: Project, environment: Environment) -> list[str]:
    virtualenv = shlex.quote(f"./{packages_folder(project, environment) or '.venv'}")
    create = f"python3 -m venv --without-pip --system-site-packages {virtualenv}"
    words = {
        "virtualenv": f"(test -d {virtualenv} || {create})",
        "python": f"{virtualenv}/bin/python",
        "requirements": " ".join(f"-r {shlex.quote(os.path.basename(name))}" for name in project.locks),
    }
    return [in_folder(project, command.format(**words)) for command in project.installer.install]


def in_folder(project: Project, command: str) -> str:
    return f"cd {shlex.quote(f'./{project.folder}')} && {command}" if project.folder else command


def equipped_mark(worktree: Path) -> Path:
    """Exists once a work tree is equipped. It holds the digests of lock files that could not be installed."""
    return folders(Repo(worktree)).own / "graphcycle-equipped.json"
