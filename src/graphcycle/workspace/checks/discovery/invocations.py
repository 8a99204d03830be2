"""A command, with what it does and the commands that it is made of."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, get_args

Check = Literal["lint", "types", "format", "build"]
Fault = Literal["publishes", "rewrites", "watches", "installs", "broken", "unknown", "toothless"]
Kind = Literal[Check, Fault, "test", "prepares", "nothing"]
"""A command that prepares writes build output."""

KINDS: dict[str, Kind] = {kind: kind for kind in get_args(Kind)}
CHECKS: frozenset[Kind] = frozenset(get_args(Check))
# Worst first: a rejection gives the first reason that applies.
FAULTS: dict[Fault, str] = {
    "publishes": "deploys or publishes",
    "rewrites": "rewrites files",
    "watches": "watches or serves, so it never ends",
    "installs": "installs software",
    "broken": "is missing, cyclic or too large to follow",
    "unknown": "could not be followed",
    "toothless": "cannot fail",
}


class Effect(NamedTuple):
    kind: Kind
    tool: str
    text: str


class Invocation(NamedTuple):
    text: str
    folder: str
    effects: frozenset[Effect] = frozenset()
    parts: tuple["Invocation", ...] = ()  # what it runs, or a safe form of it
    defined: tuple[tuple[str, str], ...] = ()  # (path, text) of the scripts and tasks behind it
    standalone: bool = True  # the text means the same outside the script or task that it came from
    wrapper: bool = False
    optional: bool = False  # its failure is ignored

    @property
    def kinds(self) -> set[Kind]:
        return {effect.kind for effect in self.effects}

    def walk(self) -> Iterator["Invocation"]:
        seen, waiting = set(), [self]
        while waiting:
            invocation = waiting.pop()
            if id(invocation) not in seen:
                seen.add(id(invocation))
                waiting += reversed(invocation.parts)
                yield invocation


def single(text: str, folder: str, kind: Kind, tool: str = "") -> Invocation:
    return Invocation(text, folder, frozenset([] if kind == "nothing" else [Effect(kind, tool, text)]))


def group(folder: str, parts: Iterable[Invocation], defined: Iterable[tuple[str, str]] = ()) -> Invocation:
    invocations = tuple(parts)
    effects = frozenset[Effect]().union(*(invocation.effects for invocation in invocations))
    return Invocation("", folder, effects, invocations, tuple(defined), standalone=False, wrapper=True)


def ignoring_failure(invocation: Invocation) -> Invocation:
    """A check whose failure is ignored checks nothing, but its harm stays."""
    effects = {
        effect._replace(kind="toothless") if effect.kind in CHECKS | {"test"} else effect
        for effect in invocation.effects
    }
    return invocation._replace(effects=frozenset(effects), standalone=False, optional=True)
