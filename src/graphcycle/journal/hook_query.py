"""A quick look for hooks, with only the standard library. It creates nothing and decrypts nothing."""

import os

from graphcycle.errors import Refused
from graphcycle.journal import locate, registry


def has_any(cwd: "str | os.PathLike[str]", wanted: list[tuple[str, str | None]]) -> bool | None:
    """Whether a stream has one of these pairs of topic and label. False if no journal can be read.

    None if only the whole product can tell, as while another fold's labels are in the index.
    """
    try:
        known = locate.recognise(locate.repository(os.fspath(cwd))[1])
        if known is None:
            return False
        folder, _ = known
        # Loading `importlib` would add a twentieth to a hook's time.
        query = __import__(f"{registry.package_for(folder)}.hook_query", fromlist=["has_any"])
        found: bool | None = query.has_any(folder, wanted)
        return found
    except (Refused, OSError):
        return False
