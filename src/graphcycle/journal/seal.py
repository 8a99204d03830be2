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

from graphcycle.errors import Refused
from graphcycle.journal import files, keyed_hash, places
from graphcycle.rules.events import Event

NONCE_SIZE = 12
TAG_SIZE = 16
SIZE_LIMIT = 64 * 2**20
EVENT_COLUMNS = "seq, at, stream, topic, kind, payload, closes, mac"
EventRow = tuple[int, float, int, str, str, bytes, int, bytes]
# What a row raises when a flipped bit has changed its bytes, or the type of a column.
UNSOUND = (InvalidTag, TypeError, ValueError, struct.error)

_dump = json.JSONEncoder(separators=(",", ":")).encode
_scan = json.JSONDecoder().raw_decode
_numbers = struct.Struct(">qdq").pack


def encode(value: object) -> bytes:
    return _dump(value).encode()


def decode(content: bytes) -> Any:
    return _scan(content.decode())[0]


def encode_state(state: object, version: int) -> bytes:
    """A projection is one line of JSON, and then the version of the fold that made it."""
    return b"%b\n%d" % (encode(state), version)


def fold_version(projection: bytes) -> int:
    # Format 1 wrote no version.
    return int(projection.partition(b"\n")[2] or 1)


def load_key(home: Path) -> bytes:
    path = home / places.KEY
    try:
        return keyed_hash.read_key(str(path))
    except (FileNotFoundError, ValueError) as error:
        fault = "is missing" if isinstance(error, FileNotFoundError) else "does not hold a key"
        raise Refused(
            f"The key file {path} {fault}, and the journals cannot be read without it. Put your copy back. "
            f"If it is lost for good, move {home} aside to start afresh."
        ) from None


def load_or_make_key(home: Path) -> bytes:
    with files.locked(home):
        if not (home / places.KEY).exists() and not any(home.glob(f"{places.PROJECTS}/*/{places.JOURNAL}")):
            files.replace(home / places.KEY, os.urandom(keyed_hash.KEY_SIZE).hex().encode() + b"\n")
    return load_key(home)


def header(seq: int, at: float, stream: int, topic: str, kind: str) -> bytes:
    return _numbers(seq, at, stream) + f"{topic}\0{kind}\0".encode()


class Seal(keyed_hash.Blinder):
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

    def event(self, row: EventRow) -> Event[Any]:
        seq, at, stream, topic, kind, payload, _, _ = row
        try:
            key, data = decode(self.decrypt(payload, header(seq, at, stream, topic, kind)))
        except UNSOUND:
            raise files.Damaged(f"event {seq} is not as it was written", seq) from None
        return Event(seq, at, topic, key, kind, data)
