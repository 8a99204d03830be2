"""A command, with what it does and the commands that it is made of."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

CHECKS = frozenset({"lint", "types", "format", "build"})
# Worst first: a rejection gives the first reason that applies.
FAULTS = {
    "publishes": "deploys or publishes",
    "rewrites": "rewrites files",
    "watches": "watches or serves, so it never ends",
    "installs": "installs software",
    "broken": "is missing, cyclic or too large to follow",
    "unknown": "could not be followed",
    "toothless": "cannot fail",
}


class Effect(NamedTuple):
    kind: str  # one of CHECKS or FAULTS, "test", or "prepares" (it writes build output)
    tool: str
    text: str


class Step(NamedTuple):
    text: str
    folder: str
    effects: frozenset[Effect] = frozenset()
    parts: tuple["Step", ...] = ()  # what it runs, or a safe form of it
    defined: tuple[tuple[str, str], ...] = ()  # (path, text) of the scripts and tasks behind it
    standalone: bool = True  # the text means the same outside the script or task that it came from
    wrapper: bool = False
    optional: bool = False  # its failure is ignored

    @property
    def kinds(self) -> set[str]:
        return {effect.kind for effect in self.effects}

    def walk(self) -> Iterator["Step"]:
        seen, waiting = set(), [self]
        while waiting:
            step = waiting.pop()
            if id(step) not in seen:
                seen.add(id(step))
                waiting += reversed(step.parts)
                yield step


def single(text: str, folder: str, kind: str, tool: str = "") -> Step:
    return Step(text, folder, frozenset([] if kind == "nothing" else [Effect(kind, tool, text)]))


def group(folder: str, parts: Iterable[Step], defined: Iterable[tuple[str, str]] = ()) -> Step:
    steps = tuple(parts)
    effects = frozenset[Effect]().union(*(step.effects for step in steps))
    return Step("", folder, effects, steps, tuple(defined), standalone=False, wrapper=True)


def ignoring_failure(step: Step) -> Step:
    """A check whose failure is ignored checks nothing, but its harm stays."""
    effects = {e._replace(kind="toothless") if e.kind in CHECKS | {"test"} else e for e in step.effects}
    return step._replace(effects=frozenset(effects), standalone=False, optional=True)
