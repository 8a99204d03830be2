"""Reading states and events, from a store or inside a transaction."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import islice
from typing import Protocol

from graphcycle.journal import refold
from graphcycle.journal.refold import AnyTopic
from graphcycle.journal.tables import Tables
from graphcycle.rules.events import Event, State, Topic, TopicFact
from graphcycle.rules.labels import Label, LocalLabel


class Reader(Protocol):
    machine: str
    """This machine's name in a shared journal, and otherwise empty."""

    @abstractmethod
    def _reading(self) -> AbstractContextManager[Tables | None]:
        """None if nothing was ever written."""

    @abstractmethod
    def _refresh(self, topic: AnyTopic) -> None:
        """Bring the topic's labels up to date with its fold, if that can be done."""

    def get(self, topic: Topic[State, TopicFact], key: str) -> State | None:
        with self._reading() as tables:
            if tables and (projection := tables.projection(tables.seal.name(topic.name, key))):
                return topic.seen_from(refold.state_of(tables, topic, projection), self.machine)
            return None

    def find(
        self,
        topic: Topic[State, TopicFact],
        label: Label | None = None,
        *,
        after: int = 0,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> list[State]:
        """The streams with a label that began after event `after`, in the order in which they began."""
        label = self._own(label)
        with self._index(topic) as (tables, current):
            if tables is None:
                return []
            is_indexed = current or label is None
            hashed = tables.seal.label(topic.name, label if is_indexed else None)
            found = tables.labelled(hashed, after, limit if is_indexed else None, newest_first)
            states = (refold.state_of(tables, topic, projection, hashed) for projection in found)
            wanted = (state for state in states if is_indexed or label in set(topic.labels(state)))
            return [topic.seen_from(state, self.machine) for state in islice(wanted, limit)]

    def _own(self, label: Label | None) -> Label | None:
        return label.on(self.machine) if isinstance(label, LocalLabel) else label

    def count(self, topic: AnyTopic, label: Label | None = None) -> int:
        if label is None:
            # No fold can change this number.
            with self._reading() as tables:
                return tables.count(tables.seal.label(topic.name, None)) if tables else 0
        with self._index(topic) as (tables, current):
            if tables and current:
                return tables.count(tables.seal.label(topic.name, self._own(label)))
        return len(self.find(topic, label))

    def events(self, topic: Topic[State, TopicFact], key: str) -> list[Event[TopicFact]]:
        with self._reading() as tables:
            if tables and (projection := tables.projection(tables.seal.name(topic.name, key))):
                return [tables.seal.event(stored) for stored in tables.history(projection.stream)]
            return []

    def head(self) -> int:
        with self._reading() as tables:
            return tables.head().seq if tables else 0

    @contextmanager
    def _index(self, topic: AnyTopic) -> Iterator[tuple[Tables | None, bool]]:
        """One snapshot, and whether its labels are this fold's. They are refreshed first if need be."""
        for last_try in (False, True):
            with self._reading() as tables, tables.snapshot() if tables else nullcontext():
                current = tables is None or refold.is_current(tables, topic)
                if current or last_try:
                    yield tables, current
                    return
            self._refresh(topic)
