"""The user's folders, and each repository's place in them. Every hook loads this, so it stays light.

Nothing may be stored in a repository, so it is recognised by its git folder's fingerprint: the path,
the inode, and the times of entries that git writes once. A move keeps the times; a new repository has
other times even where it reuses both path and inode.
"""

import os
import sys

from graphcycle import quick_json
from graphcycle.errors import Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path

KEY_FILE = "key"
PROJECTS = "projects"
FINGERPRINT_FILE = "repository.json"
MOVED_FILE = "moved-from"
"""The earlier paths of the git folder, until the work trees have been followed."""
_SMALL = 32_768
_NO_FRACTION = "0" * 9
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
        if not os.path.exists(folder):
            folder = _moved_along(root, folder)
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


def _moved_along(root: str, stale: str) -> str:
    """A worktree of ours lies in `NAME.worktrees`, so its repository is beside that if both were moved."""
    beside = f"{os.path.dirname(root).removesuffix('.worktrees')}/.git/worktrees/{os.path.basename(stale)}"
    return beside if os.path.dirname(root).endswith(".worktrees") and os.path.exists(beside) else stale


def _times(folder: str) -> list[str]:
    times = []
    for name in _RARELY_TOUCHED:
        try:
            times.append(f"{name} {os.stat(f'{folder}/{name}').st_mtime_ns}")
        except OSError:
            continue
    return times


def stored_fingerprint(folder: str) -> Fingerprint | None:
    try:
        path, inode, times = quick_json.loads(read(f"{folder}/{FINGERPRINT_FILE}"))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return None
    return path, inode, times


def _written(fingerprint: Fingerprint) -> bytes:
    import json

    return json.dumps(fingerprint).encode()


def _in_common(times: list[str], earlier: list[str]) -> set[str]:
    """Archives keep whole seconds, so a time that has no fraction matches any in its second."""
    return set(times).intersection([*earlier, *(time[:-9] + _NO_FRACTION for time in earlier)])


def _came_from(fingerprint: Fingerprint, earlier: Fingerprint) -> bool:
    """Whether it was brought from another disk or out of an archive, and the original has gone."""
    (path, _, times), (old_path, _, old_times) = fingerprint, earlier
    shared = _in_common(times, old_times)
    if _in_common(_times(old_path), old_times):
        return False
    # Whole seconds are a weak sign, so all of them must agree, and the name too.
    namesake = path.split("/")[-2:] == old_path.split("/")[-2:]
    return any(not time.endswith(_NO_FRACTION) for time in shared) or (namesake and shared == set(times))


def recognise(fingerprint: Fingerprint) -> tuple[str, Fingerprint] | None:
    """The state folder of this repository and the fingerprint stored there, if it has one."""
    path, inode, times = fingerprint
    projects = os.path.join(home(), PROJECTS)
    names = os.listdir(projects) if os.path.isdir(projects) else []
    restored = moved = None
    for name in sorted(names, key=lambda name: (not name.startswith(f"{inode}-"), name)):
        folder = os.path.join(projects, name)
        if (earlier := stored_fingerprint(folder)) is None:
            continue
        shared = _in_common(times, earlier[2])
        if earlier == fingerprint or (shared and earlier[1] == inode):
            return folder, earlier
        if shared and earlier[0] == path:
            restored = folder, earlier
        elif shared and _came_from(fingerprint, earlier):
            moved = folder, earlier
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
    _recognised[question] = folder, fingerprint, _written(fingerprint)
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
        if found and found[1][0] != fingerprint[0]:
            with open(folder / MOVED_FILE, "ab") as moves:
                moves.write(os.fsencode(found[1][0]) + b"\0")
        files.replace(folder / FINGERPRINT_FILE, _written(fingerprint))
    return str(folder)
