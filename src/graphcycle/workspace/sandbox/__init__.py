"""Confining a command with whichever sandbox really works here."""

import os
import shutil
import sys
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.workspace.processes import process
from graphcycle.workspace.sandbox import bubblewrap, loopback, seatbelt
from graphcycle.workspace.sandbox.policy import Policy, access, for_check

PROBE_SECONDS = 30
PROBE = "echo >open/file && ! (echo >file) && ! grep -q . open/secret/key && echo confined"

Sandbox = bubblewrap.Bubblewrap | seatbelt.Seatbelt


class Confined(NamedTuple):
    """What to give to `process.run`."""

    argv: list[str]
    pass_fds: Sequence[int] = ()


class _Search(NamedTuple):
    found: Sandbox | None
    complaint: str = ""
    """What the first one that is installed said, if none works."""


def available(root: Path | None = None) -> str | None:
    """The name of a sandbox that works here. No program inside `root`, or the current folder, counts."""
    found = _search(trusted_path([root or Path.cwd()])).found
    return found.name if found else None


def problem(root: Path, hidden: Sequence[Path] = ()) -> str | None:
    """Why no check of this project can be confined, with the cure. It starts one as a run would."""
    try:
        with confine(["/bin/sh", "-c", ":"], root, for_check(root, hidden), internet=False) as confined:
            done = process.run(confined.argv, root, timeout=PROBE_SECONDS, pass_fds=confined.pass_fds)
    except Refused as refusal:
        return str(refusal)
    if done.status:
        return f"The sandbox cannot start in {root}: {_last_words(done)}\nMend that, or do without."
    return None


@contextmanager
def confine(
    argv: Sequence[str],
    root: Path,
    policy: Policy,
    *,
    internet: bool,
    only_ports: Collection[int] | None = None,
    covered: Mapping[Path, Path] | None = None,
) -> Iterator[Confined]:
    """How to run `argv` under `policy`, for as long as the block lasts.

    Without `internet` it reaches only its own ports, and the services on the user's loopback.
    With it, `only_ports` names those of the services that it still reaches.
    On Linux, it finds another file in the place of each `covered` one.
    """
    # A check in the trial tree has the user's tree hidden, and a writer can put programs there too.
    hidden = [place for place, allowed in policy.items() if allowed == "deny"]
    trees = [root, *(place for place in hidden if os.path.exists(place / ".git"))]
    sandbox, complaint = _search(trusted_path(trees))
    if sandbox is None:
        cure = seatbelt.cure(complaint) if sys.platform == "darwin" else bubblewrap.cure(complaint)
        raise Refused(f"No sandbox works here. {cure}")
    forwards = not internet and isinstance(sandbox, bubblewrap.Bubblewrap)
    if (forwards or only_ports is not None) and access(policy, loopback.PYTHON) == "deny":
        policy = {**policy, Path(sys.base_prefix).resolve(): "read"}
    command = sandbox.command(_pinned(policy), internet)
    for path, other in (covered or {}).items():
        command[-1:-1] = ["--ro-bind", str(other), str(path)]
    if only_ports is not None:
        command = sandbox.without_services(command, only_ports)
    if forwards:
        with loopback.forwarding() as (first, descriptor):
            yield Confined([*command, *first, *argv], [descriptor])
    else:
        yield Confined([*command, *argv])


def trusted_path(trees: Sequence[Path]) -> str:
    folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    for tree in trees:
        if not Path.home().is_relative_to(tree):
            folders = [folder for folder in folders if not Path(folder).resolve().is_relative_to(tree)]
    return os.pathsep.join(folders)


@cache
def _search(path: str) -> _Search:
    """Being installed is not enough: containers and AppArmor often forbid user namespaces."""
    complaint = ""
    for sandbox in _installed(path):
        done = _probe(sandbox)
        if done.stdout.strip() == b"confined":
            return _Search(sandbox)
        complaint = complaint or _last_words(done)
    return _Search(None, complaint)


def _installed(path: str) -> Iterator[Sandbox]:
    if program := shutil.which("sandbox-exec", path=path):
        yield seatbelt.Seatbelt(program)
    yield from bubblewrap.installed(path)


def _probe(sandbox: Sandbox) -> process.Exited:
    with tempfile.TemporaryDirectory(prefix="graphcycle-") as temporary:
        folder = Path(temporary).resolve()
        (folder / "open/secret").mkdir(parents=True)
        (folder / "open/secret/key").write_text("secret")
        policy: Policy = {folder / "open": "write", folder / "open/secret": "deny"}
        argv = [*sandbox.command(policy, internet=False), "/bin/sh", "-c", PROBE]
        return process.run(argv, folder, env={}, timeout=PROBE_SECONDS, trusted=True)


def _last_words(done: process.Exited) -> str:
    return done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300] or "it confines nothing"


def _pinned(policy: Policy) -> Policy:
    """Name the writable folders above each entry too, or one could be renamed and replaced."""
    above = {folder for path in policy for folder in path.parents if access(policy, folder) == "write"}
    return {path: access(policy, path) for path in sorted({*policy, *above})}
