"""Keeping the caches of checks and fetches within bounds. All projects share them."""

import os
import re
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path

from graphcycle.errors import Refused
from graphcycle.workspace.processes import process
from graphcycle.workspace.sandbox import caches
from graphcycle.workspace.sandbox.policy import OWN_CACHES, own_cache, own_folder
from graphcycle.workspace.trial import files

MOST_KIBIBYTES = 10 * 2**20
"""For each folder."""
LOOK_AGAIN_SECONDS = 24 * 3600


def bound() -> threading.Thread:
    """Sets aside what the last look found too large. All that is slow is left to the thread."""
    folders = {own_cache(reach) for reach in OWN_CACHES}
    if too_large := {folder for folder in folders if _mark(folder).exists()}:
        # These hold copies of the others, and links into them.
        derived = {own_cache("loopback"), own_cache("internet")}
        _set_aside(too_large if too_large <= derived else too_large | derived)
    thread = threading.Thread(target=_tidy, args=[folders], daemon=True)
    thread.start()
    return thread


def _mark(folder: Path) -> Path:
    return own_folder() / f"too-large-{folder.name}"


def _set_aside(folders: set[Path]) -> None:
    with caches.if_unused() as is_unused:
        for folder in folders if is_unused else ():
            # The user may have linked it to another disk.
            real = folder.resolve()
            with suppress(OSError):
                real.rename(real.with_name(f"{real.name}.dropped-{secrets.token_hex(4)}"))
                real.mkdir()
            _mark(folder).unlink(missing_ok=True)


def _tidy(folders: set[Path]) -> None:
    """A run may end first. The next one then starts this again."""
    for real in map(Path.resolve, folders):
        for dropped in real.parent.glob(f"{real.name}.dropped-????????"):
            with suppress(OSError):
                files.remove(dropped)
    with suppress(OSError, Refused):
        looked = own_folder() / "caches-measured"
        if looked.exists():
            if looked.stat().st_mtime > time.time() - LOOK_AGAIN_SECONDS:
                return
            for folder in filter(os.path.isdir, folders):
                said = process.run(["du", "-sk", "."], folder, trusted=True).stdout
                if not (size := re.match(rb"\d+", said)):
                    return
                if int(size[0]) > MOST_KIBIBYTES:
                    _mark(folder).touch()
        looked.touch()
