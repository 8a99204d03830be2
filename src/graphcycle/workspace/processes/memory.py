"""What a job has learnt of the user's files and settings, so that it need not ask again.

An answer holds until a program has run in that work tree, and for two seconds at most, since the user may
change files too. Outside a job nothing is remembered.
"""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

SECONDS = 2
_answers: ContextVar[dict[tuple[Path, Hashable], tuple[float, bytes]] | None] = ContextVar(
    "answers", default=None
)


@contextmanager
def for_one_job() -> Iterator[None]:
    token = _answers.set({} if (outer := _answers.get()) is None else outer)
    try:
        yield
    finally:
        _answers.reset(token)


def recall(root: Path, question: Hashable, ask: Callable[[], bytes]) -> bytes:
    if (answers := _answers.get()) is None:
        return ask()
    if (key := (root.resolve(), question)) not in answers or time.monotonic() - answers[key][0] > SECONDS:
        answer = ask()
        answers[key] = time.monotonic(), answer
    return answers[key][1]


def forget(folder: Path) -> None:
    """What is known of the work trees around this folder and below it."""
    answers, folder = _answers.get() or {}, folder.resolve()
    for root, question in list(answers):
        if folder.is_relative_to(root) or root.is_relative_to(folder):
            del answers[root, question]
