"""A quick look for hooks, with only the standard library. It creates nothing and decrypts nothing."""

import os
from importlib import import_module

from graphcycle.errors import Refused
from graphcycle.journal import locate, registry


def has_any(cwd: "str | os.PathLike[str]", wanted: list[tuple[str, str | None]]) -> bool:
    """Whether a stream may have one of these pairs of topic and label. False if no journal can be read."""
    try:
        known = locate.recognise(locate.repository(os.fspath(cwd))[1])
        if known is None:
            return False
        folder, _ = known
        return bool(import_module(f"{registry.package_for(folder)}.hook_query").has_any(folder, wanted))
    except (Refused, OSError):
        return False
