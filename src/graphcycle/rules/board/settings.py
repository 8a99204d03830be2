"""How much the loop takes on."""

from typing import NamedTuple

MOST_PARALLEL = 64


class BoardSettings(NamedTuple):
    parallel: int = 3
    max_ready: int = 6
    max_blocked: int = 10
    poll: int = 60
    """Seconds between looks at the code host."""
    folder: str | None = None
    """Where the tasks are also kept as Markdown files."""
    review_requests: bool = False
    """Whether to draft a review of each pull request that asks for the user's."""
