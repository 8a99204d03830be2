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


class Bundles(TypedDict):
    sent: list[Bundled]
    """Each needs those before it."""
    machine: str
    """The sender of the last."""


BundleFact = tuple[Literal["bundled"], Bundled]


def apply(bundles: Bundles | None, event: Event[BundleFact]) -> Bundles:
    return Bundles(sent=[*(bundles["sent"] if bundles else ()), event.fact[1]], machine=event.machine)


BUNDLES = Topic("bundles", apply, lambda bundles: ())
