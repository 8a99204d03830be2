"""The user's key, and what one journal does with it: encrypt, and chain."""

import json
import os
import struct
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC

from graphcycle import locks
from graphcycle.errors import Refused
from graphcycle.journal import files, keyed_hash, locate
from graphcycle.journal.damage import Damaged
from graphcycle.rules.events import Event

NONCE_SIZE = 12
TAG_SIZE = 16
SIZE_LIMIT = 64 * 2**20
SealedEvent = tuple[int, float, int, str, str, bytes, int, bytes]
"""seq, at, stream, topic, kind, payload, closes, mac. A plain tuple, since `verify` reads millions."""
# What a row raises when a flipped bit has changed its bytes, or the type of a column.
UNSOUND = (InvalidTag, TypeError, ValueError, struct.error)

_dump = json.JSONEncoder(separators=(",", ":")).encode
_scan = json.JSONDecoder().raw_decode
_numbers = struct.Struct(">qdq").pack


def encode(value: object) -> bytes:
    return _dump(value).encode()


def decode(content: bytes) -> Any:
    return _scan(content.decode())[0]


def event_text(key: str, data: object, machine: str) -> bytes:
    """What an event's payload holds."""
    return encode([key, data, machine] if machine else [key, data])


def load_key(home: Path) -> bytes:
    path = home / locate.KEY_FILE
    try:
        return keyed_hash.read_key(str(path))
    except (FileNotFoundError, ValueError) as error:
        fault = "is missing" if isinstance(error, FileNotFoundError) else "does not hold a key"
        raise Refused(
            f"The key file {path} {fault}, and the journals cannot be read without it. Put your copy back. "
            f"If it is lost for good, move {home} aside to start afresh."
        ) from None


def load_or_make_key(home: Path, journals: str) -> bytes:
    """No new key is made while any project's folder holds a file named `journals`."""
    path = home / locate.KEY_FILE
    with locks.locked(home):
        if not path.exists() and not any(home.glob(f"{locate.PROJECTS}/*/{journals}")):
            files.replace(path, os.urandom(keyed_hash.KEY_SIZE).hex().encode() + b"\n")
    return load_key(home)


def header(seq: int, at: float, stream: int, topic: str, kind: str) -> bytes:
    return _numbers(seq, at, stream) + f"{topic}\0{kind}\0".encode()


class Seal(keyed_hash.Hasher):
    def __init__(self, key: bytes, journal_id: bytes) -> None:
        super().__init__(key, journal_id)
        self.key, self.journal_id = key, journal_id
        # The link before the first event. The file stores it, which is how a wrong key is told.
        self.origin = keyed_hash.derive(key, b"origin", journal_id)
        self._cipher = AESGCM(keyed_hash.derive(key, b"encrypt", journal_id))
        self._hmac = HMAC(keyed_hash.derive(key, b"chain", journal_id), SHA256())

    def encrypt(self, content: bytes, bound_to: bytes) -> bytes:
        if len(content) > SIZE_LIMIT:
            raise Refused(f"The journal takes no record over {SIZE_LIMIT >> 20} MiB. Send less at once.")
        nonce = os.urandom(NONCE_SIZE)
        return nonce + self._cipher.encrypt(nonce, content, bound_to)

    def decrypt(self, sealed: bytes, bound_to: bytes) -> bytes:
        return self._cipher.decrypt(sealed[:NONCE_SIZE], sealed[NONCE_SIZE:], bound_to)

    def link(self, previous: bytes, header: bytes, payload: bytes, closes: int) -> bytes:
        state = self._hmac.copy()
        state.update(b"%b%b%b%a" % (previous, header, payload, closes))
        return state.finalize()

    def event(self, stored: SealedEvent) -> Event[Any]:
        seq, at, stream, topic, kind, payload, _, _ = stored
        try:
            key, data, *machine = decode(self.decrypt(payload, header(seq, at, stream, topic, kind)))
        except UNSOUND:
            raise Damaged(f"event {seq} is not as it was written", seq) from None
        return Event(seq, at, topic, key, kind, data, *machine)
