"""The head of the chain, kept outside the file, so that a cut tail or an older copy is noticed.

It is written after each commit, so a crash may leave it behind the file, but never ahead.
"""

import os
import time
from pathlib import Path

from graphcycle.journal import files, keyed_hash, locate
from graphcycle.journal.tables import Head

NAME = "anchor"


def _signed(key: bytes, head: Head) -> bytes:
    body = head.seq.to_bytes(8) + head.mac
    return body + keyed_hash.derive(key, b"anchor", body)


def read(folder: Path, key: bytes) -> Head | None:
    """None if it is missing, or was not written with this key."""
    # A reader holds no lock, and may catch a write half done.
    for pause in (0.001, 0.02, 0):
        try:
            content = locate.read(f"{folder}/{NAME}")
        except FileNotFoundError:
            return None
        head = Head(int.from_bytes(content[:8]), content[8 : -keyed_hash.KEY_SIZE])
        if content == _signed(key, head):
            return head
        time.sleep(pause)
    return None


def create(folder: Path, key: bytes, head: Head) -> None:
    files.replace(folder / NAME, _signed(key, head))


def advance(descriptor: int, key: bytes, head: Head) -> None:
    """In place and within one sector: it needs no free space, and a power cut leaves old or new."""
    os.pwrite(descriptor, _signed(key, head), 0)
