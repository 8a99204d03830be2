"""Asking an installed program about itself, and keeping files for it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from graphcycle.agents import environment, remembered
from graphcycle.journal.locate import cache_folder
from graphcycle.workspace.processes import process

QUERY_SECONDS = 60


def query(argv: Sequence[str], cwd: Path, added: Mapping[str, str] | None = None) -> process.Exited:
    return process.run(argv, cwd, env=environment.for_worker(added), timeout=QUERY_SECONDS)


def own_folder(name: str) -> Path:
    """Under our cache, which is hidden from checks and workers, as the temp folders are not."""
    cache_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = cache_folder() / "agents" / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def complaint(done: process.Exited) -> str:
    return done.stderr[-500:].decode(errors="replace").strip() or f"exit status {done.status}"


def failed(asked: str, done: process.Exited) -> str | None:
    if done.status == 0:
        return None
    return f"`{asked}` failed: {complaint(done)}\nRun it yourself, and fix what it reports."


def unlisted_flags(passed: Sequence[str], help_command: Sequence[str], cwd: Path) -> str | None:
    """Names the flags in `passed` that the program's help does not."""
    listed = re.findall(r"--[\w-]+", query(help_command, cwd).stdout.decode(errors="replace"))
    unknown = {word.partition("=")[0] for word in passed if word.startswith("--")} - set(listed)
    return f"does not know {', '.join(sorted(unknown))}" if unknown else None


def version(name: str) -> str | None:
    def ask() -> str | None:
        found = re.search(rb"\d+\.\d[\w.+-]*", query([name, "--version"], Path("/")).stdout)
        return found[0].decode() if found else None

    return remembered.answer("version", name, [], ask)
