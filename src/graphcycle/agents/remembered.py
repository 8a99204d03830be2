"""Answers that a program gave about itself, kept until it or its settings change."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from graphcycle.agents import locations
from graphcycle.journal.locate import cache_folder

KEPT_SECONDS = 24 * 3600
"""A version manager's shim, a keychain or a company's policy can change while the watched files do not."""

Answer = TypeVar("Answer", bound=bool | str | list[str] | None)


def answer(question: str, program: str, watched: Iterable[Path], ask: Callable[[], Answer]) -> Answer:
    """None and False are not kept: they tell of a fault, which the user may mend at any moment."""
    files = [Path(locations.find(program) or program), *watched]
    state = json.dumps([question, *((str(file), _last_change(file)) for file in files)])
    entry = _folder() / hashlib.sha256(state.encode()).hexdigest()
    with suppress(OSError, ValueError):
        if not _is_old(entry):
            kept: Answer = json.loads(entry.read_bytes())
            return kept
    found = ask()
    if found not in (None, False):
        with suppress(OSError):
            _keep(entry, json.dumps(found))
    return found


def problem(
    question: str, program: str, watched: Iterable[Path], find: Callable[[], str | None]
) -> str | None:
    """What `find` says. Only that there is no problem is kept."""
    found = None

    def is_sound() -> bool:
        nonlocal found
        found = find()
        return found is None

    answer(question, program, watched, is_sound)
    return found


def forget() -> None:
    shutil.rmtree(_folder(), ignore_errors=True)


def _folder() -> Path:
    return cache_folder() / "probes"


def _keep(entry: Path, text: str) -> None:
    entry.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    entry.parent.mkdir(exist_ok=True)
    entry.write_text(text)  # Half an entry is not JSON, so a reader passes over it.
    for old in filter(_is_old, entry.parent.iterdir()):
        old.unlink()


def _is_old(entry: Path) -> bool:
    return abs(time.time() - entry.stat().st_mtime) > KEPT_SECONDS


def _last_change(file: Path) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size
