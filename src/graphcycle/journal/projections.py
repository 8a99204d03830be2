"""Each stream's sealed state, and the hashed labels under which it is found.

A state is sealed to the last event of its stream, so one that was once right does not open. It is one
line of JSON, and then the version of the fold that made it.
"""

from functools import lru_cache
from typing import Any

from graphcycle.journal import keyed_hash
from graphcycle.journal.damage import Damaged
from graphcycle.journal.seal import TAG_SIZE, UNSOUND, Seal, encode
from graphcycle.journal.tables import Projection
from graphcycle.rules.events import State, Topic

_BINDING = b"state %d %b%b%b"


def sealed(
    seal: Seal, topic: Topic[State, Any], stream: int, name: bytes, state: State, payload: bytes
) -> Projection:
    """`payload` is that of the last event folded into the state."""
    labels, last = _hashed(seal, topic.name, *topic.labels(state)), payload[-TAG_SIZE:]
    content = b"%b\n%d" % (encode(state), topic.version)
    return Projection(
        stream, name, labels, seal.encrypt(content, _BINDING % (stream, name, last, labels)), last
    )


def unsealed(seal: Seal, projection: Projection, label: bytes = b"") -> tuple[bytes, int]:
    """The state as JSON, and its fold's version. The projection must have `label` if it was found by one."""
    stream, name, labels, state, last = projection
    try:
        if label in labels:
            text, _, version = seal.decrypt(state, _BINDING % (stream, name, last, labels)).partition(b"\n")
            # Format 1 wrote no version.
            return text, int(version or 1)
    except UNSOUND:
        pass
    raise Damaged(f"the projection of the stream at event {stream} was altered or is out of date", stream)


# Most events leave the labels as they were, and most messages have those of an earlier one.
@lru_cache(maxsize=256)
def _hashed(seal: Seal, topic: str, *labels: str) -> bytes:
    return b"".join(sorted({seal.label(topic, label) for label in (None, *labels)}))


def split(labels: bytes) -> set[bytes]:
    return {labels[start : start + keyed_hash.SIZE] for start in range(0, len(labels), keyed_hash.SIZE)}
