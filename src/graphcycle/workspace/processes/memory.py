"""What a job has learnt of the user's files and settings, so that it need not ask again.

An answer holds until a program that may change files has run, and for two seconds at most, since the
user may change them too. Outside a job nothing is remembered.
"""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

SECONDS = 2
_answers: ContextVar[dict[Hashable, tuple[float, bytes]] | None] = ContextVar("answers", default=None)


@contextmanager
def for_one_job() -> Iterator[None]:
    token = _answers.set({} if (outer := _answers.get()) is None else outer)
    try:
        yield
    finally:
        _answers.reset(token)


def recall(question: Hashable, ask: Callable[[], bytes]) -> bytes:
    if (answers := _answers.get()) is None:
        return ask()
    if question not in answers or time.monotonic() - answers[question][0] > SECONDS:
        answer = ask()
        answers[question] = time.monotonic(), answer
    return answers[question][1]


def forget() -> None:
    if answers := _answers.get():
        answers.clear()
