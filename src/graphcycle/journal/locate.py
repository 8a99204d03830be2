"""The user's folders, and each repository's place in them. Every hook loads this, so it stays light.

Nothing may be stored in a repository, so it is recognised by its git folder's fingerprint: the path,
the inode, and the times of entries that git writes once. A move keeps the times; a new repository has
other times even where it reuses both path and inode.
"""

import json
import os
import sys

from graphcycle.errors import Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

KEY_FILE = "key"
PROJECTS = "projects"
FINGERPRINT_FILE = "repository.json"
_SMALL = 32_768
# Several, since any one may be absent or touched later.
_RARELY_TOUCHED = ("description", "hooks/update.sample", "info/exclude", "objects/info", "refs/tags")

Fingerprint = tuple[str, int, list[str]]
"""The path, inode and times of a git folder."""

_recognised: dict[tuple[str, str], tuple[str, Fingerprint, bytes]] = {}


def home() -> str:
    if chosen := os.environ.get("GRAPHCYCLE_HOME"):
        return os.path.abspath(os.path.expanduser(chosen))
    usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/state"
    state = os.environ.get("XDG_STATE_HOME", "")
    return os.path.join(state if os.path.isabs(state) else os.path.expanduser(usual), "graphcycle")


def config_file() -> "Path":
    from pathlib import Path

    if os.environ.get("GRAPHCYCLE_HOME"):
        return Path(home(), "config.toml")
    from platformdirs import user_config_path

    return user_config_path("graphcycle") / "config.toml"


def cache_folder() -> "Path":
    from platformdirs import user_cache_path

    return user_cache_path("graphcycle")


def read(path: str) -> bytes:
    """A small file, in three system calls where `open` makes seven."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, _SMALL)
    finally:
        os.close(descriptor)


def repository(cwd: str) -> tuple[str, Fingerprint]:
    """The top of the work tree around `cwd`, and the fingerprint that all its worktrees share."""
    try:
        root = os.path.realpath(cwd, strict=True)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise Refused(f"The folder {cwd!r} does not exist. Go to a folder of the repository.") from None
    start = root
    while not (os.path.exists(f"{root}/.git/HEAD") or os.path.isfile(f"{root}/.git")):
        parent = os.path.dirname(root)
        if parent == root:
            raise Refused(f"{start} is not in a git repository. Go to one, or run `git init`.")
        root = parent
    folder = os.path.join(root, ".git")
    if os.path.isfile(folder):
        folder = _follow(root, ".git")
        if os.path.exists(f"{folder}/commondir"):
            folder = _follow(folder, "commondir")
        if not os.path.exists(f"{folder}/HEAD"):
            raise Refused(
                f"{root}/.git points to {folder}, which is not a git folder. "
                "If the repository was moved, run `git worktree repair` in it."
            )
    return root, (folder, os.stat(folder).st_ino, _times(folder))


def _follow(folder: str, pointer: str) -> str:
    target = os.fsdecode(read(f"{folder}/{pointer}")).removeprefix("gitdir: ").rstrip("\r\n")
    return os.path.realpath(os.path.join(folder, target))


def _times(folder: str) -> list[str]:
    times = []
    for name in _RARELY_TOUCHED:
        try:
            times.append(f"{name} {os.stat(f'{folder}/{name}').st_mtime_ns}")
        except OSError:
            continue
    return times


def recognise(fingerprint: Fingerprint) -> tuple[str, Fingerprint] | None:
    """The state folder of this repository and the fingerprint stored there, if it has one."""
    path, inode, times = fingerprint
    projects = os.path.join(home(), PROJECTS)
    names = os.listdir(projects) if os.path.isdir(projects) else []
    restored = moved = None
    for name in sorted(names, key=lambda name: (not name.startswith(f"{inode}-"), name)):
        folder = os.path.join(projects, name)
        try:
            old_path, old_inode, old_times = json.loads(read(f"{folder}/{FINGERPRINT_FILE}"))
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            continue
        found = folder, (old_path, old_inode, old_times)
        shared = set(times).intersection(old_times)
        if found[1] == fingerprint or (shared and old_inode == inode):
            return found
        if shared and old_path == path:
            restored = found
        # From another disk. Whole seconds, as archives keep them, are too weak a sign for that.
        elif any(not time.endswith("0" * 9) for time in shared) and not shared & set(_times(old_path)):
            moved = found
    return restored or moved


def state_folder(fingerprint: Fingerprint) -> str:
    """The repository's state folder, made on first sight."""
    # A server asks on every call. The last answer stands while its folder still names this repository.
    question = home(), fingerprint[0]
    try:
        folder, known, stored = _recognised[question]
        if known == fingerprint and read(f"{folder}/{FINGERPRINT_FILE}") == stored:
            return folder
    except (KeyError, OSError):
        pass
    found = recognise(fingerprint)
    if found and (found[1] == fingerprint or not os.access(found[0], os.W_OK)):
        folder = found[0]
    else:
        folder = _register(fingerprint)
    _recognised[question] = folder, fingerprint, json.dumps(fingerprint).encode()
    return folder


def _register(fingerprint: Fingerprint) -> str:
    from pathlib import Path

    from graphcycle import locks
    from graphcycle.journal import files

    projects = Path(home(), PROJECTS)
    projects.parent.mkdir(0o700, parents=True, exist_ok=True)
    projects.mkdir(0o700, exist_ok=True)
    with locks.locked(projects):
        found = recognise(fingerprint)
        folder = Path(found[0]) if found else projects / f"{fingerprint[1]}-{os.urandom(4).hex()}"
        folder.mkdir(0o700, exist_ok=True)
        files.replace(folder / FINGERPRINT_FILE, json.dumps(fingerprint).encode())
    return str(folder)
