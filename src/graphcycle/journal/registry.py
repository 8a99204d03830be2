"""The kinds of store. Hooks load this, so it stays light.

Each is a package with two modules: `store`, with `open_store(folder, topics)`, and `hook_query`, with
`has_any(folder, wanted)`. A file in a project's state folder may name its kind.
"""

from graphcycle.errors import Refused
from graphcycle.journal import locate

DEFAULT, SHARED = "sqlite", "postgres"
STORES = {DEFAULT: "graphcycle.journal.sqlite", SHARED: "graphcycle.journal.postgres"}
CHOICE_FILE = "store"


def package_for(folder: str) -> str:
    try:
        kind = locate.read(f"{folder}/{CHOICE_FILE}").decode(errors="replace").strip()
    except FileNotFoundError:
        kind = DEFAULT
    if kind not in STORES:
        raise Refused(
            f"{folder}/{CHOICE_FILE} puts this project's journal in {kind!r}, a store that this graphcycle "
            "does not have. Upgrade graphcycle."
        )
    return STORES[kind]
