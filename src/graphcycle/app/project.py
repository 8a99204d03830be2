"""A repository, and the journal that all its worktrees share."""

import os
from contextlib import suppress
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.journal import files, locate, registry
from graphcycle.journal.refold import Topics
from graphcycle.journal.store import Store


class Project(NamedTuple):
    root: Path
    """The top of this work tree."""
    folder: Path
    """The project's private state folder on this machine."""
    journal: Store

    def lock(self, name: str) -> Path:
        return self.folder / "locks" / name


def open_project(cwd: Path) -> Project:
    """The repository is recognised anew on each call, since it may move while a server runs."""
    try:
        root, fingerprint = locate.repository(str(cwd))
        folder = locate.state_folder(fingerprint)
        project = project_at(Path(root), Path(folder))
        if os.access(f"{folder}/{locate.MOVED_FILE}", os.W_OK):
            from graphcycle.app import moving

            # A damaged journal must still be reached, to be repaired.
            with suppress(Refused):
                moving.follow(project.folder, project.journal, Path(fingerprint[0]))
        return project
    except OSError as error:
        raise files.refusal(error, Path(locate.home())) from error


def project_at(root: Path, folder: Path) -> Project:
    """For a process that is told its project's state folder, such as a driver."""
    store = _store(registry.package_for(str(folder)), folder)
    store.mask = partial(_masked, root, folder)
    return Project(root, folder, store)


def _masked(root: Path, folder: Path, words: str) -> str:
    from graphcycle.workspace.secrets.masking import recent  # Not for hooks, whose events have no words.

    try:
        return recent(root).text(words)
    except Refused:
        # With no work tree to read, the environment's secrets and the well-known shapes are still known.
        return recent(folder).text(words)


def topics() -> Topics:
    """Only those who fold every kind of event pay for loading every rule."""
    from graphcycle.app.topics import TOPICS

    return TOPICS


@lru_cache(maxsize=16)
def _store(package: str, folder: Path) -> Store:
    store: Store = import_module(f"{package}.store").open_store(folder, topics)
    return store
