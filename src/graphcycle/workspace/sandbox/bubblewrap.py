"""Linux's sandbox, from the system or from the copy that Codex brings."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from graphcycle.workspace.processes import process
from graphcycle.workspace.sandbox import loopback, stand_ins
from graphcycle.workspace.sandbox.policy import Policy, access, own_folder

ROOT = Path("/")
CODEX_SECONDS = 30
CROWDED = 300
"""Bubblewrap takes longer for each mount than for the one before: seconds, for a thousand."""
MOST_REBUILT = 2000
"""It takes 9,000 arguments."""
SWITCHES = {
    ("kernel.apparmor_restrict_unprivileged_userns", "1"): (
        "AppArmor keeps user namespaces from programs with no profile, as on Ubuntu 24.04. Allow them for "
        "bubblewrap: `sudo apt install bubblewrap && echo 'profile bwrap /usr/bin/bwrap flags=(unconfined) "
        "{ userns, }' | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`."
    ),
    ("kernel.unprivileged_userns_clone", "0"): (
        "User namespaces are switched off. Run `sudo sysctl -w kernel.unprivileged_userns_clone=1`."
    ),
    ("user.max_user_namespaces", "0"): (
        "User namespaces are switched off. Run `sudo sysctl -w user.max_user_namespaces=15000`."
    ),
}
"""The kernel's settings that forbid a sandbox, each with its cure."""
SETTINGS = Path("/proc/sys")
NO_NAMESPACES = (
    "It needs user namespaces. Start a container with `--security-opt seccomp=unconfined --security-opt "
    "apparmor=unconfined`, or let checks run unconfined if the container is your sandbox. "
    "On Windows, use WSL 2."
)
NOT_INSTALLED = "Install the `bubblewrap` package, as with `sudo apt install bubblewrap`."


class Bubblewrap(NamedTuple):
    name: str
    program: str
    own_proc: bool
    """A container that masks parts of /proc allows no new one. Others' environments stay unreadable."""

    def command(self, policy: Policy, internet: bool) -> list[str]:
        # Without --cap-drop, root could undo the mounts.
        options = ["--unshare-user", "--cap-drop", "ALL", "--new-session", "--die-with-parent"]
        if not internet:
            options.append("--unshare-net")
        if access(policy, ROOT) == "write":
            options += ["--dev-bind", "/", "/"]  # It keeps the user's devices and processes too.
        else:
            options += ["--ro-bind", "/", "/", "--dev", "/dev", "--unshare-pid"]
            options += ["--proc", "/proc"] if self.own_proc else []
        return [self.program, *options, *_mounts(policy), "--"]

    def without_services(self, command: list[str], but: Collection[int]) -> list[str]:
        return [*command, *loopback.closing(but)]


def _mounts(policy: Policy) -> list[str]:
    files = {path for path in policy if policy[path] in ("deny", "empty") and not path.is_dir()}
    # Replacing a file, as Claude Code does to its logins, undoes a mount on it. So its folder is rebuilt.
    parents = {file.parent for file in files if file.is_file() and access(policy, file.parent) == "read"}
    rebuilt = {parent: mounts for parent in parents if (mounts := _all_others(parent, policy)) is not None}
    mounts, last = [], []
    for path in sorted({*policy, *rebuilt} - {ROOT}):
        allowed = access(policy, path)
        if path in files:
            mounts += ["--ro-bind", str(stand_ins.for_file(path)), str(path)]
        elif allowed == "read" and path.is_symlink():
            mounts += ["--symlink", os.readlink(path), str(path)]
        elif allowed in ("write", "read") and path not in rebuilt:
            mounts += ["--bind" if allowed == "write" else "--ro-bind", str(path), str(path)]
        else:
            mounts += ["--tmpfs", str(path), *rebuilt.get(path, ())]
            if allowed != "empty":
                last += ["--remount-ro", str(path)]
    return [*mounts, *last]


def _all_others(parent: Path, policy: Policy) -> list[str] | None:
    """Puts back what the policy does not name. None if the folder is best left as it is."""
    mounts = []
    try:
        entries = [path for path in parent.iterdir() if path not in policy]
        if len(entries) > CROWDED:
            if _is_in_project(parent):
                return None
            entries = [path for path in entries if not _is_loose(path)]
        for path in entries[:MOST_REBUILT]:
            if os.path.islink(path):
                mounts += ["--symlink", os.readlink(path), str(path)]
            elif os.path.exists(path):
                mounts += ["--ro-bind-try", str(path), str(path)]
    except OSError:
        return None
    return mounts if parent != ROOT else None


def _is_in_project(folder: Path) -> bool:
    """There every file counts. A home folder may be a repository too."""
    above = (place for place in (folder, *folder.parents) if not Path.home().resolve().is_relative_to(place))
    return any(os.path.exists(place / ".git") for place in above)


def _is_loose(path: Path) -> bool:
    """A document or a download, which no tool looks for."""
    return not path.name.startswith(".") and not os.path.isdir(path)


def installed(path: str) -> Iterator[Bubblewrap]:
    """In the order in which to try them. Codex is asked only if the system's does not do."""
    for name, find in (("bwrap", _of_system), ("codex", _of_codex)):
        if program := find(path):
            yield Bubblewrap(name, program, own_proc=True)
            yield Bubblewrap(f"{name}, with the container's /proc", program, own_proc=False)


def _of_system(path: str) -> str | None:
    return shutil.which("bwrap", path=path)


def _of_codex(path: str) -> str | None:
    """Each installer puts Codex elsewhere, often behind a wrapper. The PATH of its commands tells where."""
    if not shutil.which("codex", path=path):
        return None
    with tempfile.TemporaryDirectory(prefix="graphcycle-", dir=own_folder()) as folder:
        env = {**os.environ, "PATH": path, "CODEX_HOME": folder}  # It reads no settings of the user's.
        argv = ["codex", "sandbox", "--", "/bin/sh", "-c", 'echo "$PATH"']
        said = process.run(argv, Path(folder), env=env, timeout=CODEX_SECONDS).stdout
    beside = [Path(place).parent for place in os.fsdecode(said).split(":") if place.endswith("/codex-path")]
    return shutil.which("bwrap", path=os.pathsep.join(f"{place}/codex-resources" for place in beside))


def cure(complaint: str) -> str:
    """`complaint` is what bubblewrap said, if it is installed."""
    for (name, forbidding), advice in SWITCHES.items():
        with suppress(OSError):
            if (SETTINGS / name.replace(".", "/")).read_text().strip() == forbidding:
                return advice
    return f"Bubblewrap fails: {complaint}\n{NO_NAMESPACES}" if complaint else NOT_INSTALLED
