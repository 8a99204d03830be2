"""The trial tree: a checkout of our own that holds one git tree and the project's environment."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from graphcycle.rules.checks import CheckResult
from graphcycle.workspace.checks import run_check, run_fetch
from graphcycle.workspace.git import Repo, folders, path_text
from graphcycle.workspace.sandbox import caches
from graphcycle.workspace.trial import files, installers, locking, slot, sources, survey, variables
from graphcycle.workspace.trial.environment import Environment
from graphcycle.workspace.trial.store import FileStore, identity
from graphcycle.workspace.trial.worktree import equip, renew_packages, top_up

__all__ = [
    "Trial",
    "capture",
    "checkout",
    "equip",
    "top_up",
]

WITH_SECRETS = " and secrets"
"""Ends the name of packages whose scripts could read the secret files. No work tree or fetch gets those."""


def capture(root: Path, store: Path) -> str:
    """Record what git ignores in `root` now. The id stays the same until something in that changes."""
    caches.changed()
    with files.refusing("copy the project's environment"):
        kept = FileStore(store)
        try:
            with kept.in_use():
                environment = _captured(root, kept)
                name = identity(environment)
                kept.save(name, environment)
        except OSError:
            kept.evict(after_failure=True)
            raise
        kept.evict()
    return name


def _captured(root: Path, store: FileStore) -> Environment:
    environment, stamps = survey.survey(root, store.folder)
    with suppress(FileNotFoundError):
        environment.locks.update(json.loads(installers.equipped_mark(root).read_bytes()))
    return store.keep(root, environment, stamps)


@contextmanager
def checkout(
    root: Path,
    store: Path,
    environment: str,
    tree: str | None,
    *,
    confined: bool = True,
    hidden: Sequence[Path] = (),
    objects: Path | None = None,
) -> Iterator["Trial"]:
    """`confined` and `hidden` apply to installs, as they do to checks. `objects` is a `Repo`'s `store`.

    With no `tree`, it holds nothing until the caller switches it.
    """
    with files.refusing("prepare the trial tree"):
        kept = FileStore(store)
    with caches.in_use(), slot.held(kept.folder, survey.user_trees(root)[-1]) as held:
        trial = Trial(root, kept, held, environment, confined, hidden, objects)
        if tree:
            trial.switch(tree)
        yield trial


class Trial:
    """Give `root`, `hidden`, `readable` and `variables` to `run_check`. A switch renews the last two."""

    def __init__(
        self,
        source: Path,
        store: FileStore,
        held: slot.Slot,
        name: str,
        confined: bool,
        hidden: Sequence[Path],
        objects: Path | None,
    ) -> None:
        self._source, self._store, self._slot, self._name = source, store, held, name
        self._confined, self._also_hidden = confined, hidden
        self._trees = survey.user_trees(source)
        self._repo = Repo(self._trees[0], objects)
        self._tracked: list[str] = []
        self._failures: dict[str, CheckResult] = {}
        self.root = held.root
        self.tree = ""
        self.hidden = [*self._trees, store.folder]
        self.readable: list[Path] = []
        self.variables: dict[str, str] = {}
        self.install_failure: CheckResult | None = None
        self.withheld: list[str] = []
        """Large data that is left out, because it has changed since the capture."""

    def switch(self, tree: str) -> None:
        """Hold this tree, and nothing that an earlier check left. It may be the same tree again."""
        layers = sources.layers(self._repo, tree)
        self._tracked = list(layers[0].versions)
        with files.refusing("prepare the trial tree"), self._store.in_use():
            name, environment = self._environment()
            wanted = installers.key(name, layers)
            for kept in (wanted, wanted + WITH_SECRETS):
                if installed := self._store.load(kept):
                    name, environment = kept, installed
                    break
            self._fill(layers, name, environment)
            if not installed and wanted not in self._failures:
                self._install(layers, wanted, environment)
        self.tree, self.install_failure = tree, self._failures.get(wanted)

    def start_afresh(self, tree: str) -> None:
        """As `switch`, and without the build caches, in which a check could have left code to be run."""
        self.switch(tree)
        self._slot.drop_build_caches()

    def altered(self) -> list[str]:
        """The tracked files that a check has changed or removed since the last switch."""
        with files.refusing("read the trial tree"):
            return [path_text(os.fsencode(name)) for name in self._slot.altered()]

    def relock(self, tree: str, changed: Sequence[str]) -> locking.Relocked:
        """What the package managers make of the lock files that `changed` bears on. Switch afterwards."""
        layers = sources.layers(self._repo, tree)
        self._tracked = list(layers[0].versions)
        with files.refusing("update the lock files"), self._store.in_use():
            name, environment = self._environment()
            # Some managers would tidy the packages that they find, and none needs them to resolve.
            self._fill(layers, name, environment._replace(entries={}, readable=[]))
            projects = installers.fed_by(installers.projects(self.root, self._tracked), changed)
            return locking.relock(self.root, projects, self._fetch)

    def share_packages(self) -> None:
        """Give the work tree what was installed for this tree. Never for a work tree that is the user's."""
        with self._store.in_use():
            name = installers.key(self._environment()[0], sources.layers(self._repo, self.tree))
            if installed := self._store.load(name):
                renew_packages(self._trees[0], installed, name)

    def _environment(self) -> tuple[str, Environment]:
        # What is captured again may differ, so it must not be found under the id of the first capture.
        again = f"{self._name} again"
        for name in (self._name, again):
            if environment := self._store.load(name):
                return name, environment
        environment = _captured(self._source, self._store)
        self._store.save(again, environment)
        return again, environment

    def _fill(self, layers: list[sources.Layer], name: str, environment: Environment) -> None:
        try:
            self._slot.fill(sources.without_local_settings(layers, environment.entries), environment)
        except FileNotFoundError as error:
            if any(entry.source == str(error.filename) for entry in environment.entries.values()):
                self._store.forget(name)  # A cache cleaner has been here. The next try captures again.
            raise
        git_folders = [folders(layer.repo).common for layer in layers]
        self.readable = [self.root.parent, *git_folders, *map(Path, environment.readable)]
        moved = variables.moved(self.root, environment.origins)
        self.variables = variables.with_redirect(moved, self.root, self._trees, self._tracked)
        if objects := self._repo.store:
            self.readable.append(objects)
            self.variables["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = str(objects)
        self.withheld = [path_text(os.fsencode(name)) for name in self._slot.withheld]

    def _install(self, layers: list[sources.Layer], name: str, environment: Environment) -> None:
        """The result is kept as an environment of its own, so that no tree installs twice."""
        projects = installers.outdated(self.root, self._tracked, environment)
        downloads = installers.downloads(self.root, self._tracked, environment)
        if not (projects or downloads):
            return
        self._fill(layers, name, environment.packages_only())
        for command in downloads:
            self._fetch(command, installers.INSTALL_SECONDS)
        if not projects:
            self._store.save(name, environment)
            self._fill(layers, name, environment)
            return
        if failure := installers.install(self.root, projects, environment, self._fetch):
            # It may need an ignored file more than it needs the network.
            self._fill(layers, name, environment)
            if installers.install(self.root, projects, environment, partial(self._run, run_check)):
                self._failures[name] = failure
                self._fill(layers, name, environment)
                return
            name += WITH_SECRETS
        packages = self._store.keep(self.root, *survey.survey_packages(self.root))
        entries = {path: entry for path, entry in environment.entries.items() if not entry.packaged}
        installed = environment._replace(
            entries=entries | packages.entries, origins=environment.origins | packages.origins
        )
        self._store.save(name, installed)
        self._fill(layers, name, installed)

    def _fetch(self, command: str, timeout: float) -> CheckResult:
        """It has the network, so the tree must be filled with `packages_only` first."""
        with self._slot.build_caches_aside():
            return self._run(run_fetch, command, timeout)

    def _run(self, runner: Callable[..., CheckResult], command: str, timeout: float) -> CheckResult:
        return runner(
            command,
            self.root,
            timeout=timeout,
            confined=self._confined,
            hidden=[*self._also_hidden, *self.hidden],
            readable=self.readable,
            variables=self.variables,
        )
