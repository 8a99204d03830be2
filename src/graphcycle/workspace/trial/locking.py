"""Having each package manager bring its lock file into line with the manifest."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from graphcycle.rules.checks import CheckResult
from graphcycle.workspace.trial.installers import INSTALL_SECONDS, LockedProject, in_folder

VERIFY_SECONDS = 120
FIXTURE = re.compile(r"(^|/)(_*fixtures?_*|test[_-]?data)(/|$)")
"""A lock file in there may be stale on purpose."""

Fetch = Callable[[str, float], CheckResult]


class Relocked(NamedTuple):
    files: dict[str, bytes]
    """By path, the new content of each lock file that had to change."""
    failures: list[CheckResult]


def relock(top: Path, projects: Sequence[LockedProject], fetch: Fetch) -> Relocked:
    relocked = Relocked({}, [])
    for project in projects:
        if not project.installer.lock or FIXTURE.search(project.folder) or _is_current(project, fetch):
            continue
        # One of the installer's files may be made only now, as go.sum is for a first dependency.
        named = (os.path.join(project.folder, name) for name in project.installer.locks)
        names = {*project.locks, *named}
        before = contents(top, names)
        locks = shlex.join(map(os.path.basename, project.locks))
        result = fetch(in_folder(project, project.installer.lock.format(locks=locks)), INSTALL_SECONDS)
        if result["outcome"] == "passed":
            for name, content in contents(top, names).items():
                # Git may have checked it out with other line ends than its manager writes.
                if name not in before or content.splitlines() != before[name].splitlines():
                    relocked.files[name] = content
        else:
            relocked.failures.append(result)
    return relocked


def contents(top: Path, names: Iterable[str]) -> dict[str, bytes]:
    """Of plain files only. A link that a confined command left may lead to what it could not read itself."""
    paths = {name: top.resolve() / name for name in names}
    return {
        name: path.read_bytes() for name, path in paths.items() if path.is_file() and path.resolve() == path
    }


def _is_current(project: LockedProject, fetch: Fetch) -> bool:
    stale = project.installer.stale
    for command in project.installer.verify:
        result = fetch(in_folder(project, command), VERIFY_SECONDS)
        if result["outcome"] == "passed":
            return True
        if stale and re.search(stale, result["output"]):
            break
    return False
