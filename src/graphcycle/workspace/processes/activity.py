"""What an agent or a check is doing, told to whoever started the work that it belongs to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


@contextmanager
def heard_by(listener: Callable[[str], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def say(words: str) -> None:
    if (listener := _listener.get()) and words.strip():
        listener(words)


@contextmanager
def experiment(name: str) -> Iterator[None]:
    """Its failures are what it looks for, so they come under its name and without their output."""
    listener = _listener.get()

    def briefly(words: str) -> None:
        if listener:
            listener(f"[{name}] {words.strip().splitlines()[0]}")

    with heard_by(briefly):
        yield
