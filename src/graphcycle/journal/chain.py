"""How one event follows another.

An erased event leaves a tombstone with the same link, so every later link and every anchor still holds.
In place of the content, it has a proof that a holder of the key put it between those two links.
"""

from graphcycle.journal.keyed_hash import KEY_SIZE
from graphcycle.journal.seal import UNSOUND, Seal, SealedEvent, event_text, header

NO_STREAM = 0
Renamed = tuple[str, str]
"""A machine's name in the old journal, and in the new."""
SAME_NAMES: Renamed = ("", "")


def tombstone(seal: Seal, previous: bytes, seq: int, closes: int, mac: bytes) -> SealedEvent:
    proof = seal.link(previous, b"erased %d " % seq, mac, closes)
    return seq, 0.0, NO_STREAM, "", "", previous + proof, closes, mac


def is_tombstone(stored: SealedEvent) -> bool:
    return stored[2] == NO_STREAM


def follows(seal: Seal, previous: bytes, stored: SealedEvent) -> bool:
    seq, at, stream, topic, kind, payload, closes, mac = stored
    try:
        if stream == NO_STREAM:
            return stored == tombstone(seal, previous, seq, closes, mac)
        return mac == seal.link(previous, header(seq, at, stream, topic, kind), payload, closes)
    except UNSOUND:
        return False


def is_authentic(seal: Seal, stored: SealedEvent) -> bool:
    """Whether it was written with this key at this position, whatever has become of its neighbours."""
    seq, at, stream, topic, kind, payload, _, _ = stored
    try:
        if stream == NO_STREAM:
            return follows(seal, payload[:KEY_SIZE], stored)
        seal.decrypt(payload, header(seq, at, stream, topic, kind))
    except UNSOUND:
        return False
    return True


def relinked(seal: Seal, previous: bytes, stored: SealedEvent) -> SealedEvent:
    """The same event after another link. One that follows it already is unchanged."""
    seq, at, stream, topic, kind, payload, closes, _ = stored
    if follows(seal, previous, stored):
        return stored
    mac = seal.link(previous, header(seq, at, stream, topic, kind), payload, closes)
    return tombstone(seal, previous, seq, closes, mac) if stream == NO_STREAM else (*stored[:7], mac)


def resealed(old: Seal, new: Seal, stored: SealedEvent, renamed: Renamed) -> SealedEvent:
    """Under another key. It must then be relinked."""
    if (old.origin == new.origin and renamed == SAME_NAMES) or is_tombstone(stored):
        return stored
    seq, at, stream, topic, kind, _, closes, mac = stored
    event = old.event(stored)
    text = event_text(event.key, event.data, renamed[1] if event.machine == renamed[0] else event.machine)
    return seq, at, stream, topic, kind, new.encrypt(text, header(seq, at, stream, topic, kind)), closes, mac
