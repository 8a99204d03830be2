"""What a confined program may do with each path."""

import glob
import os
import re
import shutil
import sys
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from itertools import chain
from pathlib import Path
from string import Template
from typing import Literal, NamedTuple, NotRequired, TypedDict

from graphcycle.errors import Refused
from graphcycle.workspace.git import Repo, folders
from graphcycle.workspace.processes.scratch import private_folder

Access = Literal["write", "read", "deny", "empty"]
"""An "empty" folder is hidden too, but takes writes, which are thrown away."""
Policy = dict[Path, Access]
"""Real paths, parents first. The nearest entry above a path decides, and with none it is "read"."""

Reach = Literal["loopback", "internet", "fetching", "warming", "docker"]
"""What a command can connect to. "fetching" fills our package caches, and "warming" the user's."""
WARMS = ("warming", "docker")
"""For the user's own code, which must never read what a check or a fetch has written to our caches."""
OWN_CACHES: dict[Reach, str] = {
    "loopback": "checks",
    "internet": "online",
    "fetching": "fetched",
    "warming": "setup",
    "docker": "setup",
}
ENGINE_SOCKETS = ("docker*.sock", "*/docker.sock", "*/podman.sock", "*-api.sock")


class Caches(TypedDict):
    programs: list[str]
    folders: list[str]


class Mirror(TypedDict):
    folder: list[str]
    """The first of these places that exists, or else the first whose variables are set."""
    used_by: str
    """A pattern for the command, the names at the top of the project, and its scripts."""
    moved_by: NotRequired[str]
    """A pattern for settings that put the cache elsewhere."""
    value: str
    """Of the variable that the table is named after."""
    also: NotRequired[str]
    """That variable's name in later versions of the tool."""
    rules: dict[str, str]
    only_for_fetch: NotRequired[bool]
    only_fetches: NotRequired[str]
    """For a mirror that takes no new package: the commands that download none. Others start from nothing."""
    only_read_with: NotRequired[str]
    """The manifest of a tool whose checks only read a cache: the user's, or a fetch's if there is one."""


class Places(NamedTuple):
    """The keys of `places.toml`."""

    temp: list[str]
    protected: list[str]
    protected_in_tree: list[str]
    logins: list[str]
    container_engines: list[str]
    resolvers: list[str]
    closed_ports: list[int]
    system: list[str]
    system_secrets: list[str]
    mixed: list[str]
    tools: list[str]
    manifests: list[str]
    settings: list[str]
    login_in_settings: str
    git_settings: list[str]
    plain_login: str
    build_caches: list[str]
    fetch_caches: list[str]
    shared_caches: list[str]
    caches: list[Caches]
    mirrors: dict[str, Mirror]
    defaults: dict[str, str]


def access(policy: Policy, path: Path) -> Access:
    return next((policy[place] for place in _upwards(path) if place in policy), "read")


@lru_cache(1024)
def _upwards(path: Path) -> tuple[Path, ...]:
    return (path, *path.parents)


def for_check(
    root: Path, hidden: Sequence[Path], readable: Sequence[Path] = (), reach: Reach = "loopback"
) -> Policy:
    programs = existing([*map(Path, os.get_exec_path()), Path(sys.prefix), Path(__file__).parents[2]])
    read_only = [folder for folder in programs if not folder.is_relative_to(root)]
    read_only += existing([*expand(places().protected), *git_places(root)])
    read_only += existing(root / name for name in places().protected_in_tree)
    policy: Policy = dict.fromkeys(read_only, "read")
    policy[root] = "write"
    writable = list(_writable(root, reach))
    for folder, wanted in writable:
        if not _is_redirected(folder, policy):
            if wanted:
                _make(folder)
            if os.path.isdir(folder):
                policy.setdefault(folder.resolve(), "write")
    for folder in [] if reach in WARMS else set(_users_caches()) - dict(writable).keys():
        if access(policy, folder) == "write" and not folder.is_relative_to(root):
            _make(folder)  # It lies in a temp folder.
            policy[folder.resolve()] = "read"
    for folder in hidden:
        if access(policy, folder.resolve()) == "write":
            _make(folder, 0o700)  # Or the check could make it, and fill it.
    secret = [*hidden, *expand(places().logins)]
    secret += (file for file in expand(places().settings) if login_in(read_text(file)))
    if reach != "docker":
        secret += expand(places().container_engines)
    if reach == "loopback":
        secret += expand(places().resolvers)
    policy |= {path: "deny" for path in existing(secret) if path != root}
    reopened: Policy = dict.fromkeys(existing(readable), "read")
    return without_repeats(policy | reopened, {root, *reopened})


def has_container_engine() -> bool:
    """A folder such as /run/user/1000 is there without one."""
    engines = existing(expand(places().container_engines))
    inside = (file for place in engines for name in ENGINE_SOCKETS for file in place.glob(name))
    with suppress(OSError):
        return any(path.is_socket() for path in chain(engines, inside))
    return False


def own_cache(reach: Reach) -> Path:
    """A check's XDG_CACHE_HOME, so that any tool can start a cache."""
    return _cache_home() / f"graphcycle-{OWN_CACHES[reach]}"


def package_caches() -> list[str]:
    """The user's, as places."""
    return [*places().shared_caches, *(folder for group in places().caches for folder in group["folders"])]


def own_folder(name: str = "sandbox") -> Path:
    """For the sandbox's own files. A check that runs meanwhile could tamper with them in a temp folder."""
    folder = _cache_home() / f"graphcycle-{name}"
    _make(folder, 0o700)
    return folder if os.access(folder, os.W_OK) else private_folder()


@cache
def places() -> Places:
    return Places(**tomllib.loads(Path(__file__).with_name("places.toml").read_text("utf-8")))


def _cache_home() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")


def expand(patterns: Iterable[str]) -> Iterator[Path]:
    for path, is_glob in _spelled_out(tuple(patterns), tuple(os.environ.items())):
        yield from map(Path, glob.glob(str(path))) if is_glob else [path]


@lru_cache(64)
def _spelled_out(
    patterns: tuple[str, ...], environment: tuple[tuple[str, str], ...]
) -> list[tuple[Path, bool]]:
    """Kept, since every check asks for the same two hundred."""
    given = {name: value for name, value in environment if value}
    variables = {
        **places().defaults,
        **given,
        "CACHE": str(_cache_home()),
        "CONFIG": given.get("XDG_CONFIG_HOME", str(Path.home() / ".config")),
        "DOCKER_SOCKET": given.get("DOCKER_HOST", "").removeprefix("unix://"),
        "UID": str(os.getuid()),
    }
    # Many tools keep to the usual folders whatever XDG says.
    others = {"$CONFIG": ["~/.config"], "$CACHE": ["~/.cache", "~/Library/Caches"]}
    found = []
    for place in patterns:
        first = place.partition("/")[0]
        for start in (first, *others.get(first, ())):
            with suppress(KeyError):
                path = os.path.expanduser(Template(start + place[len(first) :]).substitute(variables))
                if os.path.isabs(path):
                    found.append((Path(path), "*" in place))
    return list(dict.fromkeys(found))


def existing(paths: Iterable[Path]) -> list[Path]:
    return [path.resolve() for path in paths if os.path.exists(path)]


def _make(folder: Path, mode: int = 0o777) -> None:
    with suppress(OSError):
        folder.mkdir(mode, parents=True, exist_ok=True)


def _writable(root: Path, reach: Reach) -> Iterator[tuple[Path, bool]]:
    """Each folder that may be written, and whether to make it if it is missing."""
    yield from ((folder, False) for folder in expand(places().temp))
    yield own_cache(reach), True
    if reach in WARMS:
        yield from _warmed(root)


def _warmed(root: Path) -> Iterator[tuple[Path, bool]]:
    yield from ((folder, False) for folder in expand(places().shared_caches))
    path = os.pathsep.join([*os.get_exec_path(), str(root)])
    for group in places().caches:
        used = any(shutil.which(program, path=path) for program in group["programs"])
        yield from ((folder, used) for folder in expand(group["folders"]))


def _users_caches() -> Iterator[Path]:
    """Those that a variable has moved. The rest lie in protected folders."""
    builds = (f"${name}" for name in (*places().build_caches, "CARGO_TARGET_DIR"))
    named = (place for place in (*package_caches(), *builds) if place.startswith("$"))
    return expand(place for place in named if place[1:].partition("/")[0] in os.environ)


def _is_redirected(folder: Path, policy: Policy) -> bool:
    """Whether the way to it crosses a link that an earlier check could have planted."""
    links = filter(os.path.islink, (folder, *folder.parents))
    return any(access(policy, link.parent.resolve()) == "write" for link in links)


def read_text(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes()) if file.is_file() else ""
    except OSError:
        return ""


def login_in(settings: str) -> bool:
    return bool(re.search(places().login_in_settings, settings))


def git_places(tree: Path) -> Iterator[Path]:
    """`.git`, the folders that it points to, the main work tree, and the same for each submodule."""
    yield tree / ".git"
    with suppress(Refused):
        found = folders(Repo(tree))
        yield from found
        if found.main_tree and found.main_tree != tree:
            yield found.main_tree
    for name in re.findall(r'(?m)^\s*path\s*=\s*"?(.+?)"?\s*$', read_text(tree / ".gitmodules")):
        submodule = Path(os.path.realpath(tree / name))
        if tree in submodule.parents:
            yield from git_places(submodule)


def without_repeats(policy: Policy, opened: set[Path]) -> Policy:
    """Drop entries that change nothing, and any but the `opened` that would open a hidden folder."""
    kept: Policy = {}
    for path in sorted(policy):
        inherited = access(kept, path)
        if path in opened or inherited not in (policy[path], "deny"):
            kept[path] = policy[path]
    return kept
