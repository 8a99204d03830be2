"""What the wrappers of Go, Cargo and `node --test` share."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable, Collection
from typing import NoReturn

import graphcycle_report
from graphcycle_report import Report


def main(
    run: Callable[[str, list[str], Report], int], applies: Callable[[list[str]], bool] = lambda words: True
) -> NoReturn:
    program, *words = sys.argv[1:]
    if not graphcycle_report.wanted() or not applies(words):
        os.execv(program, [program, *words])
    status = run(program, words, Report())
    sys.exit(128 - status if status < 0 else status)


def operands(words: list[str], take_values: Collection[str]) -> list[str]:
    """The words that are neither options nor their values."""
    return [
        word for before, word in zip(["", *words], words) if word[:1] != "-" and before not in take_values
    ]


def listen_to(argv: list[str], hear: Callable[[str], None], *, with_errors: bool = False) -> int:
    """Gives each line of output to `hear`. Descriptors stay open, since make shares out jobs through them."""
    errors = subprocess.STDOUT if with_errors else None
    process = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=errors, close_fds=False)
    for line in process.stdout or ():
        hear(line.decode(errors="replace"))
    return process.wait()


def show(text: str, *, as_error: bool = False) -> None:
    stream = sys.stderr if as_error else sys.stdout
    try:
        stream.buffer.write(text.encode(errors="replace"))
        stream.buffer.flush()
    except BrokenPipeError:  # As with `| head`. The results are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
