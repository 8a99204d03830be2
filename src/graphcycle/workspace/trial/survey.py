"""Finding the environment in a work tree. Nothing is copied here."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from graphcycle.workspace.git import GITLINK, Repo, folders, git, pointed_to, private, records, submodule
from graphcycle.workspace.secrets.secret_files import is_secret
from graphcycle.workspace.trial import files, installers, virtualenvs
from graphcycle.workspace.trial.environment import Entry, Environment, mention_of

LARGEST_FILE = 32 * 1024**2
MOST_BYTES = 256 * 1024**2
MOST_FILES = 20_000
"""Data beyond these three is shared. Installed packages are copied whatever their size."""
LARGEST_TEMPLATE = 1024**2

VOLATILE = re.compile(
    r"__pycache__|\.(pytest|mypy|ruff)_cache|\.(hypothesis|tox|nox|nyc_output|turbo|parcel-cache|gradle|idea)"
    r"|\.coverage(\..*)?|coverage\.xml|htmlcov|\.eslintcache|\.DS_Store|\.testmondata.*|.*\.(log|swp)"
)
VOLATILE_IN_PACKAGES = re.compile(r"(.*/)?node_modules/\.(cache|vite|vite-temp|vitest|tmp)", re.DOTALL)
YARN_PACKAGES = (".yarn", ".pnp.cjs", ".pnp.loader.mjs")
PACKAGE_MARKERS = ("pyvenv.cfg", "conda-meta", "autoload.php")
# Only installers write the project's path among packages. In a library, `/app` means something else.
WRITTEN_BY_INSTALLERS = re.compile(
    r"(\.bin/[^/]+|\.pth|\.egg-link|/direct_url\.json|/pyvenv\.cfg|/site-packages/_[^/]+\.py"
    r"|node_modules/\.[^/]+)$|^(?!.*node_modules/).*/bin/[^/]+$"
)


class Found(NamedTuple):
    name: str
    path: str
    status: os.stat_result
    packaged: bool


def user_trees(root: Path) -> list[Path]:
    """The work tree and, if it is a linked one, the main one."""
    return list(dict.fromkeys([root.resolve(), folders(Repo(root)).main_tree or root.resolve()]))


def survey(root: Path, destination: Path) -> tuple[Environment, dict[str, str]]:
    """The environment, whose files have no version yet, and the stamp of each of those files.

    `destination` is where they will be copied to, which may lie inside `root`.
    """
    walk = _Walk(root.resolve(), user_trees(root), destination)
    walk.origins[str(root.absolute())] = ""
    names, tracked = _listed(Repo(walk.root))
    for name in names:
        walk.add_listed(name)
    for name in _included(walk.root, names):
        walk.add_included(name)
    for folder in virtualenvs.outside(walk.root, walk.trees):
        walk.add_virtualenv(folder)
    walk.leave_out(private.pins(Repo(walk.root)).made)
    environment, stamps = walk.finish(installers.lock_digests(walk.root, tracked))
    return environment._replace(locks=installers.installed_from(walk.root, environment)), stamps


def survey_packages(top: Path) -> tuple[Environment, dict[str, str]]:
    """The same, of the installed packages alone, whether or not the tree ignores them."""
    walk = _Walk(top, [top], top / ".git")
    for name in package_places(top):
        walk.add_listed(name)
    return walk.finish({})


def package_places(top: Path) -> list[str]:
    """The folders and files in which installers keep packages."""
    places, waiting = [], [""]
    for prefix in waiting:
        for child in os.scandir(top / prefix):
            if _holds_packages(child.path) or child.name in YARN_PACKAGES:
                places.append(prefix + child.name)
            elif child.is_dir(follow_symlinks=False) and not _is_left_out(child.path):
                waiting.append(f"{prefix}{child.name}/")
    return places


def shared_version(path: str) -> str:
    """Changes when anything in this file or folder does."""
    inside = (f"{folder}/{name}" for folder, _, names in os.walk(path) for name in names)
    try:
        return files.digest_of(sorted(files.stamp(os.lstat(file)) for file in (path, *inside)))
    except OSError:
        return "missing"


def _listed(repo: Repo) -> tuple[list[str], list[str]]:
    """The ignored, skipped, pinned and secret names, and the files that a snapshot holds."""
    options = ("--porcelain", "-z", "--untracked-files=all", "--ignored=matching", "--no-renames")
    pins = private.pins(repo)
    names, tracked = [name for name in pins.skipped if (repo.root / name).is_file()], []
    for record in records(git(repo, "status", *options, "--ignore-submodules=all")):
        state, name = record[:2], os.fsdecode(record[3:]).rstrip("/")
        is_new = state == b"??" or b"A" in state
        if state == b"!!" or (is_new and (pins.covering(name) or is_secret(repo.root / name))):
            names.append(name)
        elif state == b"??":
            tracked.append(name)
    for record in records(git(repo, "ls-files", "-z", "--stage")):
        path = record.partition(b"\t")[2]
        tracked.append(os.fsdecode(path))
        if record.startswith(GITLINK) and (inner := submodule(repo, path)):
            names += [f"{os.fsdecode(path)}/{name}" for name in _listed(inner)[0]]
    return sorted(names), tracked


def _included(root: Path, ignored: list[str]) -> list[str]:
    """The files that match a pattern of `.worktreeinclude`, and that git also ignores."""
    if not (root / ".worktreeinclude").is_file():
        return []
    listing = git(Repo(root), "ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude")
    tops = set(ignored)
    matching = map(os.fsdecode, records(listing))
    return [name for name in matching if not tops.isdisjoint([name, *files.parents(name)])]


def _holds_packages(folder: str) -> bool:
    return folder.endswith("/node_modules") or any(
        os.path.exists(f"{folder}/{marker}") for marker in PACKAGE_MARKERS
    )


def _is_left_out(path: str) -> bool:
    """A cache, or another work tree."""
    if VOLATILE.fullmatch(os.path.basename(path)):
        return True
    if os.path.exists(f"{path}/CACHEDIR.TAG") and not _holds_packages(path):
        return True
    return os.path.isfile(f"{path}/.git") and pointed_to(Path(path, ".git")).parent.name == "worktrees"


class _Walk:
    def __init__(self, root: Path, trees: list[Path], destination: Path) -> None:
        self._destination = str(destination)
        self.root = root
        self.trees = trees
        self.origins = dict.fromkeys(map(str, trees), "")
        self._entries: dict[str, Entry] = {}
        self._readable: set[str] = set()
        self._copied: dict[str, Found] = {}
        self._data: list[tuple[Found, str]] = []
        """Each with the listed place that holds it."""

    def add_listed(self, name: str) -> None:
        # A folder that ignores its own content, as a virtualenv does, is listed piece by piece.
        above = [f"{self.root}/{folder}" for folder in files.parents(name)]
        packaged = any(_holds_packages(folder) or folder.endswith("/.yarn") for folder in above)
        if not packaged and any(map(_is_left_out, above)):
            return
        path = f"{self.root}/{name}"
        data: list[Found] = []
        for found in self._below(name, path, packaged):
            if found.packaged or not stat.S_ISREG(found.status.st_mode):
                self._add(found)
            elif len(data) < MOST_FILES:
                data.append(found)
            else:
                self._share_content(name, path)
                return
        self._data += [(found, path) for found in data]

    def add_included(self, name: str) -> None:
        path = f"{self.root}/{name}"
        is_behind_link = any(folder in self._entries for folder in files.parents(name))
        if os.path.isfile(path) and name not in self._copied and not is_behind_link:
            self._entries.pop(name, None)
            self._copied[name] = Found(name, os.path.realpath(path), os.stat(path), False)

    def add_virtualenv(self, folder: Path) -> None:
        if str(folder.resolve()) in self.origins:
            return
        name = ".venv-outside" if os.path.lexists(self.root / ".venv") else ".venv"
        self.origins |= {str(folder): name, str(folder.resolve()): name}
        for found in self._below(name, str(folder.resolve()), True):
            self._add(found)

    def leave_out(self, made: dict[str, int]) -> None:
        """Data that is still as a writer left it. It would let code pass that no commit holds."""
        self._data = [
            (found, place)
            for found, place in self._data
            if made.get(found.name) != found.status.st_mtime_ns or is_secret(Path(found.path))
        ]

    def finish(self, locks: dict[str, str]) -> tuple[Environment, dict[str, str]]:
        room = MOST_BYTES
        for found, place in sorted(self._data, key=lambda pair: (pair[0].status.st_size, pair[0].name)):
            room -= found.status.st_size
            if room >= 0 and found.status.st_size <= LARGEST_FILE:
                self._copied[found.name] = found
            elif found.name not in self._copied:
                self._share(found.name, found.path, place)
        mention = mention_of(self.origins)
        for name, found in self._copied.items():
            mode, modified = found.status.st_mode | stat.S_IRUSR, found.status.st_mtime_ns
            entry = Entry("file", found.path, "", mode, modified, found.packaged)
            if self._may_be_template(found):
                content = Path(found.path).read_bytes()
                if b"\0" not in content and mention.search(os.fsdecode(content)):
                    entry = entry._replace(kind="template")
            self._entries[name] = entry
        stamps = {name: files.stamp(found.status) for name, found in self._copied.items()}
        return Environment(self._entries, self.origins, sorted(self._readable), locks), stamps

    def _may_be_template(self, found: Found) -> bool:
        if found.status.st_size > LARGEST_TEMPLATE:
            return False
        if found.packaged:
            return bool(WRITTEN_BY_INSTALLERS.search(found.name))
        # In data, a path as short as `/app` is likelier part of a web address.
        return len(self.root.parts) > 2 or is_secret(Path(found.path))

    def _below(self, name: str, path: str, packaged: bool) -> Iterator[Found]:
        """Files, links and empty folders. What vanishes meanwhile, or the user cannot read, is left out."""
        with suppress(FileNotFoundError, PermissionError):
            is_left_out = VOLATILE_IN_PACKAGES.fullmatch(name) if packaged else _is_left_out(path)
            if is_left_out or path == self._destination:
                return
            status = os.lstat(path)
            packaged = packaged or os.path.basename(name) in YARN_PACKAGES
            if not packaged and not stat.S_ISREG(status.st_mode) and _holds_packages(path):
                packaged = True
                real = os.path.realpath(path)
                if not Path(real).is_relative_to(self.root):  # Borrowed packages load the lender's code.
                    self.origins[real] = name
                    path, status = real, os.stat(real)
            if stat.S_ISDIR(status.st_mode) and (children := os.listdir(path)):
                for child in children:
                    yield from self._below(f"{name}/{child}", f"{path}/{child}", packaged)
            elif stat.S_ISLNK(status.st_mode) or os.access(path, os.R_OK):
                yield Found(name, path, status, packaged)

    def _add(self, found: Found) -> None:
        if stat.S_ISREG(found.status.st_mode):
            self._copied[found.name] = found
        elif stat.S_ISDIR(found.status.st_mode):
            self._entries[found.name] = Entry("folder", packaged=found.packaged)
        elif stat.S_ISLNK(found.status.st_mode):
            self._add_link(found)

    def _add_link(self, found: Found) -> None:
        target = os.readlink(found.path)
        whole = Path(os.path.normpath(os.path.join(os.path.dirname(found.path), target)))
        in_main_tree = not whole.is_relative_to(self.root) and whole.is_relative_to(self.trees[-1])
        if in_main_tree and not found.packaged and whole != self.trees[-1] and whole.exists():
            self._share(found.name, str(whole.resolve()), str(whole.resolve()))
            return
        stays_inside = Path(found.path).is_relative_to(self.root) and whole.is_relative_to(self.root)
        source = target if stays_inside else str(whole)
        self._entries[found.name] = Entry("link", source, packaged=found.packaged)

    def _share(self, name: str, path: str, place: str) -> None:
        self._entries[name] = Entry("shared", path, shared_version(path))
        self._readable.add(place)

    def _share_content(self, name: str, path: str) -> None:
        """The folder itself stays a real one, as a pattern such as `data/` ignores no link."""
        for table in (self._entries, self._copied):
            for inner in [inner for inner in table if inner.startswith(f"{name}/")]:
                del table[inner]
        for child in os.listdir(path):
            if not _is_left_out(f"{path}/{child}"):
                self._share(f"{name}/{child}", f"{path}/{child}", path)
