"""Keyed hashes that stand in for stream keys and labels. Hooks load this, so it stays light."""

from hashlib import blake2b

from graphcycle.journal import locate

SIZE = 16
KEY_SIZE = 32


def read_key(path: str) -> bytes:
    key = bytes.fromhex(locate.read(path).decode().removeprefix("\ufeff"))
    if len(key) != KEY_SIZE:
        raise ValueError("not a key")
    return key


def derive(key: bytes, purpose: bytes, subject: bytes) -> bytes:
    return blake2b(subject, key=key, person=purpose, digest_size=KEY_SIZE).digest()


class Hasher:
    def __init__(self, key: bytes, journal_id: bytes) -> None:
        self._hash = blake2b(key=derive(key, b"blind", journal_id), digest_size=SIZE)

    def name(self, topic: str, key: str) -> bytes:
        return self._digest(f"key {topic}\0{key}")

    def label(self, topic: str, label: str | None) -> bytes:
        """None is the label that every stream of the topic has."""
        return self._digest(f"all {topic}" if label is None else f"label {topic}\0{label}")

    def _digest(self, text: str) -> bytes:
        state = self._hash.copy()
        state.update(text.encode("utf-8", "surrogatepass"))
        return state.digest()
