"""Changing the journal: appending new events, replaying sealed ones, and erasing streams."""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import count
from typing import Any

from graphcycle.journal import chain, projections, refold
from graphcycle.journal.damage import Damaged
from graphcycle.journal.reader import Reader
from graphcycle.journal.refold import AnyTopic, Topics
from graphcycle.journal.seal import SealedEvent, decode, event_text, header
from graphcycle.journal.tables import Head, Projection, Tables
from graphcycle.rules import erasures
from graphcycle.rules.erasures import ERASURE, Erased
from graphcycle.rules.events import Event, State, Topic, TopicFact
from graphcycle.rules.words import Rewrite, rewritten


class Transaction(Reader):
    def __init__(self, tables: Tables, head: Head, machine: str = "", mask: Rewrite = str) -> None:
        self.tables, self.machine, self.mask = tables, machine, mask
        self._issued: set[str] = set()
        self._claimed: set[AnyTopic] = set()
        self._last_link: tuple[bytes, bytes, bytes] | None = None
        self.last = head
        self.open = True
        self.refreshed = False
        """Whether there are projections to commit, even with no event."""
        self.tombstones: list[SealedEvent] = []
        self.unwanted: list[str] = []
        """The attachments that go with the erased streams."""

    def _reading(self) -> AbstractContextManager[Tables]:
        if not self.open:
            raise RuntimeError("This transaction has ended.")
        return nullcontext(self.tables)

    def _refresh(self, topic: AnyTopic) -> None:
        progress = refold.claim(self.tables, topic)
        while progress.stale_through:
            batch = refold.next_batch(self.tables, topic, progress)
            # A caller may catch a failure. Half a batch must not be committed.
            self.open = False
            progress = refold.save(self.tables, topic, batch)
            self.open = self.refreshed = True

    def _before(self, topic: AnyTopic, key: str) -> tuple[bytes, Projection | None, Any]:
        """The name, projection and state of a stream that is about to get an event."""
        with self._reading() as tables:
            if topic not in self._claimed:
                refold.claim(tables, topic)
                self._claimed.add(topic)
            name = tables.seal.name(topic.name, key)
            old = tables.projection(name)
            return name, old, refold.state_of(tables, topic, old) if old else None

    def append(self, topic: Topic[State, TopicFact], key: str, fact: TopicFact) -> State:
        """Record an event with its words masked, and return its stream's new state."""
        kind, data = fact[0], rewritten(fact[1], self.mask)
        name, old, before = self._before(topic, key)
        seal, seq, at = self.tables.seal, self.last.seq + 1, time.time()
        stream, text = old.stream if old else seq, event_text(key, data, self.machine)
        state = topic.apply(before, Event(seq, at, topic.name, key, kind, decode(text)[1], self.machine))
        bound_to = header(seq, at, stream, topic.name, kind)
        payload = seal.encrypt(text, bound_to)
        projection = projections.sealed(seal, topic, stream, name, state, payload)
        # A caller may catch a failure from here on. Half an append must not be committed.
        self.open = False
        previous = self._continue()
        mac = seal.link(previous, bound_to, payload, closes=1)
        self.tables.add_event((seq, at, stream, topic.name, kind, payload, 1, mac))
        self.tables.save(projection, old)
        self.open, self.last, self._last_link = True, Head(seq, mac), (previous, bound_to, payload)
        return topic.seen_from(state, self.machine)

    def _continue(self) -> bytes:
        """The link to chain on. Each event is written as its transaction's last, until another follows."""
        if self._last_link is None:
            return self.last.mac
        mac = self.tables.seal.link(*self._last_link, closes=0)
        self.tables.continue_after(self.last.seq, mac)
        return mac

    def replay(self, stored: SealedEvent, topics: Topics) -> None:
        """Take over the next event from another copy of this journal."""
        seq, _, stream, topic_name, _, payload, _, mac = stored
        seal = self.tables.seal
        if seq != self.last.seq + 1 or not chain.follows(seal, self.last.mac, stored):
            raise Damaged(f"event {seq} does not follow event {self.last.seq}", self.last.seq + 1)
        if chain.is_tombstone(stored):
            self.tables.add_event(stored)
        else:
            topic, event = refold.topic_of(topics, topic_name, seq), seal.event(stored)
            name, old, before = self._before(topic, event.key)
            state = refold.applied(topic, before, event)
            self.tables.add_event(stored)
            self.tables.save(projections.sealed(seal, topic, stream, name, state, payload), old)
            if topic is ERASURE:
                self._carry_out(state)
        self.last = Head(seq, mac)

    def erase(self, topic: AnyTopic, key: str, attachments: Sequence[str] = ()) -> bool:
        """Remove a stream, and record that. False if there is none. `Store.purge` must follow the commit."""
        _, stored, _ = self._before(topic, key)
        if stored is None:
            return False
        erased = Erased(
            topic=topic.name, key=key, why="forgotten", stream=stored.stream, attachments=list(attachments)
        )
        self.append(ERASURE, erasures.key_of(topic.name, key), ("erased", erased))
        self.open = False
        self._carry_out(erased)
        self.open = True
        return True

    def _carry_out(self, erased: Erased) -> None:
        self.unwanted += erased["attachments"]
        if erased["stream"]:
            self.tombstones += self.tables.erase(erased["stream"])

    def next_key(self, topic: AnyTopic, prefix: str) -> str:
        """An unused key: "R1", "R2" and so on. Nothing is stored, so a rebuild has no counter to lose."""
        tables, seal = self.tables, self.tables.seal
        erased = tables.count(seal.label(ERASURE.name, erasures.in_topic(topic.name)))

        def is_free(key: str) -> bool:
            if key in self._issued or tables.has(seal.name(topic.name, key)):
                return False
            return not erased or not tables.has(seal.name(ERASURE.name, erasures.key_of(topic.name, key)))

        # Damage can take a stream without a trace, so the count is only where the search begins.
        first = tables.count(seal.label(topic.name, None)) + erased + 1
        key = next(filter(is_free, (f"{prefix}{number}" for number in count(first))))
        self._issued.add(key)
        return key
