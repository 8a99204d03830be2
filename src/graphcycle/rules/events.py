"""Events, and the topics that fold them into state.

A fact is a pair: a kind, and data of the shape that belongs to that kind. Each topic declares its facts as
one union, so mypy refuses a misspelt kind or field, and a fold that leaves a kind out.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Generic, NamedTuple, Never, NoReturn, TypedDict, TypeVar, cast

from graphcycle.rules.fold_versions import FOLD_VERSIONS
from graphcycle.rules.labels import Label

Json = dict[str, Any]
"""For the edges only: what an outside program sends, and what a door shows."""
Fact = tuple[str, Mapping[str, object]]
"""A fact of any topic."""

State = TypeVar("State")
TopicFact = TypeVar("TopicFact", bound=Fact)


class Nothing(TypedDict):
    """The data of a fact whose kind says it all."""


class Event(NamedTuple, Generic[TopicFact]):
    """A fact that has been appended."""

    seq: int
    at: float
    topic: str
    key: str
    kind: str
    data: Json
    machine: str = ""
    """Where it was appended, as `PERSON@HOST`. Empty in a journal that is not shared."""

    @property
    def fact(self) -> TopicFact:
        return cast(TopicFact, (self.kind, self.data))


class Topic(Generic[State, TopicFact]):
    """A family of streams, such as runs. Each stream has a key, and its state is plain JSON.

    `apply` is the fold. It gets None before a stream's first event, and may change the state in place.
    `labels` names the indexes under which a state can be found.
    `version` comes from `FOLD_VERSIONS`, for every topic of the product.
    `seen_from` gives a state as one machine should see it, so that none takes another's paths for its own.
    """

    def __init__(
        self,
        name: str,
        apply: Callable[[State | None, Event[TopicFact]], State],
        labels: Callable[[State], Iterable[Label]],
        version: int | None = None,
        seen_from: Callable[[State, str], State] = lambda state, machine: state,
    ) -> None:
        self.name, self.apply, self.labels, self.seen_from = name, apply, labels, seen_from
        self.version = version or FOLD_VERSIONS.get(name, 1)


class UnexpectedEvent(Exception):
    """A fold cannot take this event, so its transaction is rolled back and nothing is sealed."""


def refuse_unknown(fact: Never) -> NoReturn:
    """The last case of every fold. mypy proves that no declared kind reaches it."""
    stored: Fact = fact
    raise UnexpectedEvent(f"There is no event of kind {stored[0]!r} in this topic.")
