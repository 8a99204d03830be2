"""What goes to an agent, and what comes back."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypedDict

from graphcycle.rules.calls import FailureKind, Thread
from graphcycle.rules.events import Json

PATIENCE_SECONDS = 600
READER = Path(__file__).with_name("reader.md")
"""In a seat that does not write, it replaces the agent's own instructions, which are for coding."""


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
    patience: float = PATIENCE_SECONDS
    """How long rate limits and outages are waited out, in all."""
    on_wait: Callable[[str], None] = lambda _: None
    """Is told of each such wait, in words that hold nothing of the agent's, and gets "" when it is over."""


class Outcome(TypedDict):
    reply: object
    """The last message of a completed turn, read but not validated. None unless it holds a reply."""
    raw: str
    failure: FailureKind | None
    detail: str
    resets_at: str | None
    resets_unix: int | None
    """When a usage limit ends, or a `transient` failure may be tried again."""
    thread: Thread | None
    """Opaque. Store it, and hand it back to resume; None means that the next call should start afresh."""
    model: str | None
    version: str | None
    tokens_in: int
    tokens_out: int
    cost_usd: float | None
    seconds: float
    waited: float
    """The part of `seconds` that went on rate limits and outages."""
    read: list[str]
    """The files of which its tools showed it every line."""
    blind: bool
    """It tried to use tools, and every attempt failed."""
