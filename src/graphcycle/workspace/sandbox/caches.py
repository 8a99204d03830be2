"""Which caches a confined command uses. What is in them flows one way: the user's, a fetch's, a check's."""

import glob
import hashlib
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from graphcycle import locks
from graphcycle.errors import Refused
from graphcycle.workspace.sandbox import mirror, uv_archives
from graphcycle.workspace.sandbox.policy import (
    WARMS,
    Mirror,
    Reach,
    expand,
    own_cache,
    own_folder,
    places,
    read_text,
)

TOOLS = ".tools"
"""In each of our cache folders: those that a tool is told of by a variable."""
SCRIPTS = ("package.json", "Makefile", "justfile")
ALL_BUT_TOOLS = mirror.Rules(skipped=re.escape(TOOLS), copied=".*")
CARGO_CACHES = ("registry", "git")


def prepare(command: str, root: Path, reach: Reach, given: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that lead tools to the caches."""
    own = own_cache(reach)
    variables = {"XDG_CACHE_HOME": str(own)}
    unshared = [*places().build_caches, *(places().fetch_caches if reach == "fetching" else ())]
    variables |= {name: str(own / TOOLS / name) for name in unshared}
    if not (root / given.get("CARGO_TARGET_DIR", "")).is_relative_to(root):
        variables["CARGO_TARGET_DIR"] = str(own / TOOLS / "cargo")
    linked = own_cache("fetching" if reach == "fetching" else "warming")
    _link(
        linked, linked.parent, (name for name in _names(linked.parent) if not name.startswith("graphcycle"))
    )
    if reach in WARMS:
        return variables

    if reach != "fetching":
        mirror.refresh(linked, own, (), ALL_BUT_TOOLS, _version("warming"))
        _add_fetched(own, (), ALL_BUT_TOOLS)
    signs = "\n".join([command, *_names(root), *(read_text(root / name) for name in SCRIPTS)])
    for name, cache in places().mirrors.items():
        is_used = bool(re.search(cache["used_by"], signs))
        if reach == "fetching":
            folder = None if _is_moved(cache) else _for_fetch(name, cache, is_used, command, root)
        else:
            folder = _for_check(name, cache, is_used, root, own)
        if folder:
            folder = _cargo_home(folder, _users(cache), root) if name == "CARGO_HOME" else folder
            value = cache["value"].format(mirror=folder, given=given.get(name, ""))
            variables |= {name: value, cache.get("also", name): value}
    if reach == "fetching" and "GOMODCACHE" in variables:
        variables["GOPATH"] = str(own / TOOLS / "GOPATH")  # Go notes there what its checksum database said.
    return variables


def changed(by: Reach = "warming") -> None:
    """The user's caches, or a fetch's, may hold something new, which the next check must find."""
    with suppress(OSError):
        (own_folder() / f"caches-{by}").write_text(secrets.token_hex(8))


@contextmanager
def in_use() -> Iterator[None]:
    """None of our caches is removed meanwhile."""
    with open(own_folder() / "caches-lock", "a+b") as file:
        with suppress(Refused):  # Where there are no locks, `if_unused` is refused too.
            locks.lock(file.fileno(), shared=True)
        yield


@contextmanager
def if_unused() -> Iterator[bool]:
    """Whether nothing uses them. If so, nothing starts to until the block ends."""
    with open(own_folder() / "caches-lock", "a+b") as file:
        yield locks.try_lock(file.fileno())


def generation() -> str:
    """Differs once what was fetched has been removed."""
    mark = own_cache("fetching") / ".graphcycle-generation"
    with suppress(OSError):
        if not mark.is_symlink():
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.symlink_to(secrets.token_hex(8))
    with suppress(OSError):
        return os.readlink(mark)
    return ""


def _version(by: Reach) -> str:
    return read_text(own_folder() / f"caches-{by}") or "first"


def _for_fetch(name: str, cache: Mirror, is_used: bool, command: str, root: Path) -> Path:
    """An install script may start any tool, so one that shows no sign of use still needs a place to write."""
    own = own_cache("fetching")
    if not re.search(cache.get("only_fetches", ""), command):
        return own / TOOLS / f"{name}-downloads"
    # A tool cannot download to where a dead link is, as after the user has emptied their cache.
    rules = mirror.Rules(**cache["rules"], swept=True)
    if name == "UV_CACHE_DIR":
        skipped = f"{rules.skipped}|{uv_archives.unwanted(_users(cache), command, root)}"
        rules = rules._replace(skipped=skipped, whole_with="")
    if is_used:
        _add_users(own, name, cache, rules)
    for part in CARGO_CACHES if name == "CARGO_HOME" else ():
        mirror.make(own, (TOOLS, name, part))
    return own / TOOLS / name


def _for_check(name: str, cache: Mirror, is_used: bool, root: Path, own: Path) -> Path | None:
    if manifest := cache.get("only_read_with"):
        was_fetched = os.path.islink(own_cache("fetching") / TOOLS / name / mirror.VERSION)
        below = (glob.iglob(f"{depth}/{manifest}", root_dir=root) for depth in ("*", "*/*"))
        is_needed = was_fetched and (is_used or any(map(any, below))) and not _is_moved(cache)
        return _for_fetch(name, cache, True, "", root) if is_needed else None
    if not is_used or cache.get("only_for_fetch") or _is_moved(cache):
        return None
    _add_users(own, name, cache, rules := mirror.Rules(**cache["rules"], swept=False))
    _add_fetched(own, (TOOLS, name), rules)
    return own / TOOLS / name


def _users(cache: Mirror) -> Path:
    folders = list(expand(cache["folder"]))
    return next(filter(os.path.isdir, folders), folders[0])


def _add_users(own: Path, name: str, cache: Mirror, rules: mirror.Rules) -> None:
    source = _users(cache)
    mirror.refresh(source, own, (TOOLS, name), rules, _digest(_version("warming"), source, rules))


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _add_fetched(own: Path, names: tuple[str, ...], rules: mirror.Rules) -> None:
    source = own_cache("fetching").resolve().joinpath(*names)
    # A link that a fetch has left in the folder's place could lead to what no check may read.
    if os.path.realpath(source) == str(source) and source.is_dir():
        mirror.refresh(source, own, names, rules, _version("fetching"), ".graphcycle-fetched-version")


def _is_moved(cache: Mirror) -> bool:
    if "moved_by" not in cache:
        return False
    settings = map(
        read_text, expand([*places().settings, "$CONFIG/go/env", "~/Library/Application Support/go/env"])
    )
    is_a_list = os.pathsep in str(_users(cache))  # As GOPATH can be.
    return is_a_list or any(re.search(cache["moved_by"], text) for text in settings)


def _cargo_home(caches: Path, users: Path, root: Path) -> Path:
    """Cargo has one variable for its caches and its settings. This leads to our caches and their settings."""
    names = {name for name in _names(users) if not name.startswith(".")} - set(CARGO_CACHES)
    if users.name == ".cargo" and root.is_relative_to(users.parent.resolve()):
        names -= {"config", "config.toml"}  # It finds them above the project, and would add up their lists.
    home = own_folder("cargo") / _digest(users, sorted(names))
    _link(home, users, names)
    _link(home, caches, CARGO_CACHES)
    return home


def _link(own: Path, source: Path, names: Iterable[str]) -> None:
    """The policy decides which of them can be read or written."""
    with suppress(OSError):
        own.mkdir(parents=True, exist_ok=True)
    for name in set(names) - set(_names(own)):
        with suppress(OSError):
            (own / name).symlink_to(source / name)


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
