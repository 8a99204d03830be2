"""The commits that have been put in a shared journal. A stream's key is their task, or their run."""

from typing import Literal, TypedDict

from graphcycle.rules.events import Event, Topic

MAINLINE = "mainline"
"""The key for commits that work was built on, and that no remote has. They outlast any one task."""


class Bundled(TypedDict):
    commit: str
    branch: str
    parts: list[str]
    """The attachments that make up a git bundle. None are needed if the others have the commit."""
    pointers: list[str]
    """The paths at which it has only a pointer: to Git LFS content, or to a submodule's commit."""
    large: list[str]
    """The attachments that make up an archive of that LFS content, if it is not too much."""


class Bundles(TypedDict):
    sent: list[Bundled]
    """Each needs those before it."""
    machine: str
    """The sender of the last."""


BundleFact = tuple[Literal["bundled"], Bundled]


def offered(run_id: str) -> str:
    """The key for a run's files as they were when it was handed off."""
    return f"{run_id}-offered"


def attachments(bundles: Bundles) -> list[str]:
    return [part for bundled in bundles["sent"] for part in (*bundled["parts"], *bundled["large"])]


def apply(bundles: Bundles | None, event: Event[BundleFact]) -> Bundles:
    added: Bundled = {"pointers": [], "large": [], **event.fact[1]}  # Older events lack the two.
    return Bundles(sent=[*(bundles["sent"] if bundles else ()), added], machine=event.machine)


BUNDLES = Topic("bundles", apply, lambda bundles: ())
