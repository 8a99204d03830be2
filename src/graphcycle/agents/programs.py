"""Asking an installed program about itself."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from graphcycle.agents import environment
from graphcycle.workspace.processes import process

QUERY_SECONDS = 60


def query(argv: Sequence[str], cwd: Path, added: Mapping[str, str] | None = None) -> process.Finished:
    return process.run(argv, cwd, env=environment.for_worker(added), timeout=QUERY_SECONDS)


def complaint(done: process.Finished) -> str:
    return done.stderr[-500:].decode(errors="replace").strip() or f"exit status {done.status}"


def failed(asked: str, done: process.Finished) -> str | None:
    if done.status == 0:
        return None
    return f"`{asked}` failed: {complaint(done)}\nRun it yourself, and fix what it reports."


def unlisted_flags(passed: Sequence[str], help_command: Sequence[str], cwd: Path) -> str | None:
    """Names the flags in `passed` that the program's help does not."""
    listed = re.findall(r"--[\w-]+", query(help_command, cwd).stdout.decode(errors="replace"))
    unknown = {word.partition("=")[0] for word in passed if word.startswith("--")} - set(listed)
    return f"does not know {', '.join(sorted(unknown))}" if unknown else None


def version(name: str) -> str | None:
    program = shutil.which(name)
    return program and _version(os.path.abspath(program), last_change(program))


@lru_cache(maxsize=8)
def _version(program: str, last_change: object) -> str | None:
    found = re.search(rb"\d+\.\d[\w.+-]*", query([program, "--version"], Path("/")).stdout)
    return found[0].decode() if found else None


def last_change(path: Path | str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size
