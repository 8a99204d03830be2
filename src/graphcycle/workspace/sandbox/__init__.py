"""Confining a command with whichever sandbox really works here."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from graphcycle.errors import Refused
from graphcycle.workspace.processes import process
from graphcycle.workspace.sandbox.policy import Policy, access, own_cache

PROBE_SECONDS = 30
PROBE = "echo >open/file && ! (echo >file) && ! grep -q . open/secret/key && echo confined"


def available(root: Path | None = None) -> str | None:
    """The name of a sandbox that works here. No program inside `root`, or the current folder, counts."""
    return _first_working(_trusted_path([root or Path.cwd()]))


def confine(argv: Sequence[str], root: Path, policy: Policy, scratch: Path) -> list[str]:
    """The command line that runs `argv` under `policy`. `scratch` must outlive the command."""
    # A check in the trial tree has the user's tree hidden, and a writer can put programs there too.
    hidden = [place for place, allowed in policy.items() if allowed == "deny"]
    path = _trusted_path([root, *(place for place in hidden if os.path.exists(place / ".git"))])
    name = _first_working(path)
    if name is None:
        raise Refused("No sandbox works here. Install bubblewrap or Codex, or let checks run unconfined.")
    # A check that runs beside this one could tamper with the sandbox's own files in a temp folder.
    own = own_cache().with_name("graphcycle-sandbox")
    with suppress(OSError):
        own.mkdir(mode=0o700, exist_ok=True)
    return _command(name, path, policy, own if os.access(own, os.W_OK) else scratch, argv)


def _trusted_path(trees: Sequence[Path]) -> str:
    folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    for tree in trees:
        if not Path.home().is_relative_to(tree):
            folders = [folder for folder in folders if not Path(folder).resolve().is_relative_to(tree)]
    return os.pathsep.join(folders)


def _command(name: str, path: str, policy: Policy, scratch: Path, argv: Sequence[str]) -> list[str]:
    # Codex reads no settings of the user's, which could widen the policy.
    settings = [f"PATH={path}", f"CODEX_HOME={scratch}"]
    options = SANDBOXES[name](_pinned(policy), scratch)
    return ["/usr/bin/env", *settings, name, *options, "/usr/bin/env", "-u", "CODEX_HOME", *argv]


@cache
def _first_working(path: str) -> str | None:
    return next((name for name in SANDBOXES if shutil.which(name, path=path) and _works(name, path)), None)


def _works(name: str, path: str) -> bool:
    """Being installed is not enough: containers and AppArmor often forbid user namespaces."""
    with tempfile.TemporaryDirectory(prefix="graphcycle-") as temporary:
        folder = Path(temporary).resolve()
        (folder / "open/secret").mkdir(parents=True)
        (folder / "open/secret/key").write_text("secret")
        policy: Policy = {folder / "open": "write", folder / "open/secret": "deny"}
        argv = _command(name, path, policy, folder, ["/bin/sh", "-c", PROBE])
        done = process.run(argv, folder, env={"HOME": str(folder)}, timeout=PROBE_SECONDS, trusted=True)
    return done.stdout.strip() == b"confined"


def _pinned(policy: Policy) -> Policy:
    """Name the writable folders above each entry too, or one could be renamed and replaced."""
    above = {folder for path in policy for folder in path.parents if access(policy, folder) == "write"}
    return {path: access(policy, path) for path in sorted({*policy, *above})}


def _bwrap(policy: Policy, scratch: Path) -> list[str]:
    # Without --cap-drop, root could undo the mounts. Its own /proc hides other processes' environments.
    options = ["--unshare-user", "--unshare-pid", "--cap-drop", "ALL", "--new-session", "--die-with-parent"]
    options += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
    empty = scratch / "empty"
    empty.touch(0o600)
    last = []
    for path, allowed in policy.items():
        if allowed != "deny":
            options += ["--bind" if allowed == "write" else "--ro-bind", str(path), str(path)]
        elif path.is_dir():
            options += ["--tmpfs", str(path)]
            last += ["--remount-ro", str(path)]
        else:
            options += ["--ro-bind", str(empty), str(path)]
    return [*options, *last, "--"]


def _codex(policy: Policy, scratch: Path) -> list[str]:
    entries = [(":root", "read"), *policy.items()]
    filesystem = ",".join(f'{_quoted(path)}="{allowed}"' for path, allowed in entries)
    profile = f"permissions.check={{filesystem={{{filesystem}}},network={{enabled=true}}}}"
    return ["sandbox", "-c", profile, "-P", "check", "--"]


def _seatbelt(policy: Policy, scratch: Path) -> list[str]:
    """In a Seatbelt profile the last rule that matches decides."""
    rules = {
        "write": "(allow file-read* file-write* {0})",
        "read": "(allow file-read* {0})(deny file-write* {0})",
        "deny": "(deny file-read* file-write* {0})(allow file-read-metadata {0})",
    }
    profile = [
        '(version 1)(allow default)(deny file-write*)(allow file-write* (subpath "/dev"))',
        "(deny appleevent-send)(deny lsopen)(deny job-creation)",
        *(rules[allowed].format(f"(subpath {_quoted(path)})") for path, allowed in policy.items()),
        *(f"(deny file-write-unlink (literal {_quoted(path)}))" for path in policy),
    ]
    return ["-p", "\n".join(profile)]


def _quoted(path: object) -> str:
    return json.dumps(str(path), ensure_ascii=False)


SANDBOXES: dict[str, Callable[[Policy, Path], list[str]]] = {
    "bwrap": _bwrap,
    "codex": _codex,
    "sandbox-exec": _seatbelt,
}
