"""Whole test runs, kept on disk so that a base is tested once. A lost record only costs another run."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from graphcycle.workspace.checks.results.model import TestCase, TestRun
from graphcycle.workspace.trial.files import write_whole

FORMAT = "1"
MOST_RECORDS = 100
MOST_BYTES = 64 * 1024 * 1024


def load(folder: Path, key: Sequence[str]) -> TestRun | None:
    try:
        file = _file(folder, key)
        fields = json.loads(file.read_bytes())
        file.touch()
        if fields["tests"] is not None:
            fields["tests"] = {test: TestCase(*case) for test, case in fields["tests"].items()}
        return TestRun(**fields)
    except (OSError, ValueError, TypeError, KeyError):
        return None


def save(folder: Path, key: Sequence[str], run: TestRun) -> None:
    with suppress(OSError):
        write_whole(_file(folder, key), json.dumps(run._asdict()))
    with suppress(OSError):
        _forget_the_oldest(folder)


def mark(folder: Path, key: Sequence[str], holds: bool) -> None:
    with suppress(OSError):
        if holds:
            _file(folder, key).touch()
        else:
            _file(folder, key).unlink()


def is_marked(folder: Path, key: Sequence[str]) -> bool:
    return _file(folder, key).exists()


def _file(folder: Path, key: Sequence[str]) -> Path:
    return folder / hashlib.sha256(json.dumps([FORMAT, *key]).encode()).hexdigest()


def _forget_the_oldest(folder: Path) -> None:
    size = 0
    for newer, file in enumerate(sorted(folder.iterdir(), key=os.path.getmtime, reverse=True)):
        size += file.stat().st_size
        if newer and (newer >= MOST_RECORDS or size > MOST_BYTES):
            file.unlink()
