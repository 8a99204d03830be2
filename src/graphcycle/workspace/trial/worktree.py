"""Giving a new work tree the environment of the one that it was made from."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from graphcycle.rules.checks import CheckResult
from graphcycle.workspace import sandbox
from graphcycle.workspace.checks import run_fetch
from graphcycle.workspace.git import Repo, folders, git, lookup, private, records
from graphcycle.workspace.processes import memory
from graphcycle.workspace.secrets.secret_files import is_secret
from graphcycle.workspace.trial import files, installers, survey, variables
from graphcycle.workspace.trial.environment import Environment, mover, place


def equip(worktree: Path, source: Path, *, confined: bool = True, hidden: Sequence[Path] = ()) -> None:
    """Nothing that is there already is replaced. Once it has finished, it does nothing more."""
    worktree = worktree.resolve()
    mark = installers.equipped_mark(worktree)
    if mark.exists() or worktree == source.resolve():
        return
    with files.refusing(f"copy the project's environment to {worktree}"):
        environment, _ = survey.survey(source, worktree)
        tracked = _listed(worktree, "--cached")
        _keep_out_of_commits(worktree, _copy(environment.packages_only(), worktree))

        def run(command: str, timeout: float) -> CheckResult:
            return run_fetch(
                command,
                worktree,
                timeout=timeout,
                confined=confined,
                hidden=[*hidden, *survey.user_trees(source)],
                readable=[folders(Repo(worktree)).common],
                variables=variables.moved(worktree, environment.origins),
            )

        projects = installers.outdated(worktree, tracked, environment)
        can_run = projects and (not confined or sandbox.available(worktree))
        not_installed = {}
        if not can_run or installers.install(worktree, projects, environment, run):
            # The trial tree then tries for itself, and has a way to report a failure.
            locks = (name for project in projects for name in project.locks)
            not_installed = {name: environment.locks.get(name, "") for name in locks}
        rest = {name: entry for name, entry in environment.entries.items() if not entry.packaged}
        _keep_out_of_commits(worktree, _copy(environment._replace(entries=rest), worktree))
        if any(entry.kind == "file" and not entry.packaged for entry in environment.entries.values()):
            _touch(worktree, tracked)
        _copy_skipped_edits(Repo(source), Repo(worktree))
        memory.forget(worktree)
        private.pin(Repo(worktree))
        files.write_whole(mark, json.dumps(not_installed))


def top_up(worktree: Path, source: Path) -> None:
    """Bring over what the user has added to `source`, or changed there, since `equip`.

    A file that was changed in the work tree stays, and so does each folder of packages that it has.
    """
    worktree = worktree.resolve()
    mark = installers.equipped_mark(worktree)
    if not mark.exists() or worktree == source.resolve():
        return
    with files.refusing(f"copy the project's environment to {worktree}"):
        environment, _ = survey.survey(source, worktree)
        equipped, tracked = mark.stat().st_mtime_ns, set(_listed(worktree, "--cached"))
        present = tuple(f"{folder}/" for folder in survey.package_places(worktree))
        entries = {
            name: entry
            for name, entry in environment.entries.items()
            if name not in tracked and not f"{name}/".startswith(present)
        }
        own = {name for name, entry in entries.items() if entry.modified and not entry.packaged}
        for name in own:
            copy = worktree / name
            is_plain = copy.is_file() and copy.resolve() == copy
            if is_plain and copy.stat().st_mtime_ns <= equipped < entries[name].modified:
                copy.unlink()
        placed = _copy(environment._replace(entries=entries), worktree)
        for name in placed & own:
            os.utime(worktree / name, ns=(equipped, equipped))  # So it is known for an unchanged copy.
        _keep_out_of_commits(worktree, placed)


def renew_packages(worktree: Path, installed: Environment, name: str) -> None:
    """Replace the packages of a work tree of our own with those that a trial tree installed as `name`.

    They are copied, since an install here would have both the network and the project's secrets.
    """
    mark = folders(Repo(worktree)).own / "graphcycle-packages"
    if mark.exists() and mark.read_text() == name:
        return
    with files.refusing(f"copy the new packages to {worktree}"):
        tracked = set(_listed(worktree, "--cached"))
        for folder in survey.package_places(worktree):
            if not any(f"{path}/".startswith(f"{folder}/") for path in tracked):
                files.remove(worktree / folder)
        _keep_out_of_commits(worktree, _copy(installed.packages_only(), worktree))
        files.write_whole(installers.equipped_mark(worktree), "{}")
        files.write_whole(mark, name)


def _listed(worktree: Path, *options: str) -> list[str]:
    return list(map(os.fsdecode, records(git(Repo(worktree), "ls-files", "-z", *options))))


def _copy(environment: Environment, worktree: Path) -> set[str]:
    """Each file appears whole or not at all, so a copy that was cut short can go on."""
    move = mover(environment.origins, worktree)
    is_usable: dict[str, bool] = {}
    placed = set()
    for name, entry in environment.entries.items():
        folder = os.path.dirname(target := f"{worktree}/{name}")
        if folder not in is_usable:
            is_usable[folder] = _make_folder(folder)
        if is_usable[folder] and not os.path.lexists(target):
            beside = f"{folder}/.graphcycle-draft"
            files.remove(beside)
            place(entry, beside, move)
            os.rename(beside, target)
            placed.add(name)
    return placed


def _copy_skipped_edits(source: Repo, worktree: Repo) -> None:
    """Where both work trees have the same committed version."""
    for name, oid in private.local(source, private.pins(source)).skipped.items():
        original, copy = source.root / name, worktree.root / name
        is_plain = original.is_file() and copy.is_file() and not copy.is_symlink()
        if is_plain and original.read_bytes() != copy.read_bytes() and lookup(worktree, f":0:{name}") == oid:
            git(worktree, "update-index", "--skip-worktree", "--", name)
            copy.write_bytes(original.read_bytes())


def _make_folder(folder: str) -> bool:
    """False if the work tree has a file or a link in the way."""
    if os.path.realpath(folder) != folder:
        return False
    try:
        os.makedirs(folder, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        return False
    return True


def _keep_out_of_commits(worktree: Path, placed: set[str]) -> None:
    """The new work tree may ignore less than its source does."""
    for name in placed:
        if not name.endswith("/pyvenv.cfg"):
            continue
        rules = (worktree / name).with_name(".gitignore")
        if not os.path.lexists(rules):
            rules.write_text("*\n")
    for name in placed.intersection(_listed(worktree, "--others", "--exclude-standard")):
        if not is_secret(worktree / name):
            (worktree / name).unlink()


def _touch(worktree: Path, tracked: list[str]) -> None:
    """Or a build tool would take the copied outputs for the result of these sources."""
    for name in tracked:
        if os.path.lexists(worktree / name):
            os.utime(worktree / name, follow_symlinks=False)
