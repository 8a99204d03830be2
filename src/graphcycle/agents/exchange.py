"""What goes to an agent, and what comes back."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from graphcycle.rules.calls import FailureKind, Thread
from graphcycle.rules.events import Json


class Request(NamedTuple):
    step: str
    prompt: str
    schema: Json
    cwd: Path
    writable: bool
    open_findings: list[str]
    thread: Thread | None = None
    budget_usd: float | None = None
    hidden: Sequence[Path] = ()
    origin: Path | None = None
    """The work tree of which `cwd` is a copy. Its secret files are hidden too."""


class Outcome(TypedDict):
    reply: object
    """The last message of a completed turn, parsed but not validated. None unless it is JSON."""
    raw: str
    failure: FailureKind | None
    detail: str
    resets_at: str | None
    thread: Thread | None
    """Opaque. Store it, and hand it back to resume; None means that the next call should start afresh."""
    model: str | None
    version: str | None
    tokens_in: int
    tokens_out: int
    cost_usd: float | None
    seconds: float
    read: list[str]
    """The files of which its tools showed it every line."""
    blind: bool
    """It tried to use tools, and every attempt failed."""
