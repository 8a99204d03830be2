"""Which caches a confined command uses. What is in them flows one way: from the user's to the checks'."""

import os
import re
import secrets
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from graphcycle.workspace.sandbox import mirror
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


def prepare(command: str, root: Path, reach: Reach, given: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that lead tools to the caches."""
    own = own_cache(reach)
    variables = {"XDG_CACHE_HOME": str(own)}
    variables |= {name: str(own / TOOLS / name) for name in places().build_caches}
    if not (root / given.get("CARGO_TARGET_DIR", "")).is_relative_to(root):
        variables["CARGO_TARGET_DIR"] = str(own / TOOLS / "cargo")
    fetched = _with_links_to_users(own_cache("warming"))
    if reach in WARMS:
        return variables

    version = read_text(own_folder() / "caches") or "first"
    mirror.refresh(fetched, own, (), mirror.Rules(skipped=re.escape(TOOLS), copied=".*"), version)
    signs = "\n".join([command, *_names(root), *(read_text(root / name) for name in SCRIPTS)])
    for name, cache in places().mirrors.items():
        if re.search(cache["used_by"], signs) and not _is_moved(cache):
            source = next(expand(cache["folder"]))
            mirror.refresh(source, own, (TOOLS, name), mirror.Rules(**cache["rules"]), f"{version} {source}")
            variables[name] = cache["value"].format(mirror=own / TOOLS / name, given=given.get(name, ""))
    return variables


def changed() -> None:
    """The user's caches may hold something new, which the next check must find."""
    with suppress(OSError):
        (own_folder() / "caches").write_text(secrets.token_hex(8))


def _is_moved(cache: Mirror) -> bool:
    settings = map(read_text, expand(places().settings))
    return "moved_by" in cache and any(re.search(cache["moved_by"], text) for text in settings)


def _with_links_to_users(own: Path) -> Path:
    """The policy decides which of them can be read or written."""
    with suppress(OSError):
        own.mkdir(parents=True, exist_ok=True)
    for name in set(_names(own.parent)) - set(_names(own)):
        if not name.startswith("graphcycle"):
            with suppress(OSError):
                (own / name).symlink_to(own.parent / name)
    return own


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []
