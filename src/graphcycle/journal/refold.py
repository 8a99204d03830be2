"""Projections are a cache: what another version of a fold made is folded again from its events.

A state names its fold's version, so one stream is refolded whenever it is read. Labels index all of a
topic's streams, so they are refreshed in batches, newest first, and the topic's `Progress` says how far.
"""

import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from graphcycle.errors import Refused
from graphcycle.journal import projections
from graphcycle.journal.seal import Seal, SealedEvent, decode, encode
from graphcycle.journal.tables import Progress, Projection, Tables
from graphcycle.rules.erasures import ERASURE
from graphcycle.rules.events import Event, State, Topic, UnexpectedEvent

AnyTopic = Topic[Any, Any]
Topics = Mapping[str, AnyTopic]
BATCH_STREAMS = 200
BATCH_SECONDS = 0.1
"""A batch is folded with no lock held. These bound what it then writes under the lock."""
UPGRADE = (
    "Upgrade graphcycle, and restart any session or console that began before the upgrade. "
    "Nothing was changed."
)


def topic_of(topics: Topics, name: str, seq: int) -> AnyTopic:
    if topic := ERASURE if name == ERASURE.name else topics.get(name):
        return topic
    raise Refused(f"Event {seq} is about {name}, which this graphcycle does not know. {UPGRADE}")


def applied(topic: Topic[State, Any], state: State | None, event: Event[Any]) -> State:
    """For an event that has been recorded already, so that a fold which refuses it is too old."""
    try:
        return topic.apply(state, event)
    except UnexpectedEvent as error:
        raise Refused(f"This graphcycle cannot read event {event.seq}. {error} {UPGRADE}") from error


def fold(seal: Seal, topic: Topic[State, Any], history: Iterable[SealedEvent]) -> tuple[State, Projection]:
    """One stream, from its first event."""
    state: Any = None
    for stored in history:
        event = seal.event(stored)
        # As appends made it: stored as JSON between one event and the next.
        state = decode(encode(applied(topic, state, event)))
    _, _, stream, _, _, payload, _, _ = stored
    return state, projections.sealed(seal, topic, stream, seal.name(topic.name, event.key), state, payload)


def state_of(tables: Tables, topic: Topic[State, Any], projection: Projection, label: bytes = b"") -> State:
    """The state that this fold gives. The projection must have `label` if it was found by one."""
    text, version = projections.unsealed(tables.seal, projection, label)
    if version != topic.version:
        return fold(tables.seal, topic, tables.history(projection.stream))[0]
    state: State = decode(text)
    return state


def is_current(tables: Tables, topic: AnyTopic) -> bool:
    """Whether the index of labels is what this fold would make."""
    return tables.progress(topic.name) == Progress(topic.version) or _is_empty(tables, topic)


def _is_empty(tables: Tables, topic: AnyTopic) -> bool:
    return not tables.count(tables.seal.label(topic.name, None))


def claim(tables: Tables, topic: AnyTopic) -> Progress:
    """Before any write to a topic. From its commit on, older folds are refused."""
    progress = tables.progress(topic.name)
    if progress.version > topic.version:
        raise Refused(
            f"A newer graphcycle has written to this journal: its {topic.name} rules are version "
            f"{progress.version}, and this process has version {topic.version}. {UPGRADE}"
        )
    if progress.version < topic.version:
        progress = Progress(topic.version, 0 if _is_empty(tables, topic) else tables.head().seq)
        tables.save_progress(topic.name, progress)
    return progress


class Batch(NamedTuple):
    """Fresh projections, which take a topic from one `Progress` to the next."""

    before: Progress
    after: Progress
    fresh: list[Projection]


def next_batch(tables: Tables, topic: AnyTopic, progress: Progress) -> Batch:
    everything = tables.seal.label(topic.name, None)
    fresh, deadline = [], time.monotonic() + BATCH_SECONDS
    for stale in tables.labelled_through(everything, progress.stale_through, BATCH_STREAMS):
        # A stream that has lost its last event must not get a sound projection.
        projections.unsealed(tables.seal, stale, everything)
        fresh.append(fold(tables.seal, topic, tables.history(stale.stream))[1])
        if time.monotonic() > deadline:
            break
    return Batch(progress, Progress(topic.version, fresh[-1].stream - 1 if fresh else 0), fresh)


def save(tables: Tables, topic: AnyTopic, batch: Batch) -> Progress:
    """Store a batch, unless another process has moved the topic on meanwhile."""
    progress = claim(tables, topic)
    if progress != batch.before:
        return progress
    for projection in batch.fresh:
        stored = tables.projection(projection.name)
        # A stream that has had an event since was refolded by that append.
        if stored and stored.last == projection.last:
            tables.save(projection, stored)
    tables.save_progress(topic.name, batch.after)
    return batch.after


def agrees(tables: Tables, fresh: Projection) -> bool:
    """Whether what is stored for a stream is what its events give, or an older fold's, which nobody reads."""
    stored = tables.projection(fresh.name)
    if stored is None:
        return False
    stored_text, stored_version = projections.unsealed(tables.seal, stored)
    text, version = projections.unsealed(tables.seal, fresh)
    return stored_version < version or (stored.labels, decode(stored_text)) == (fresh.labels, decode(text))
