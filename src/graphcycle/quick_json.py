"""Reading JSON in a hook.

`json` loads `re` and `enum`, which would take a quarter of a hook's time. SQLite is loaded in any case.
"""

import sqlite3

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def loads(content: bytes) -> "Any":
    try:
        return _read_by_sqlite(content.decode())
    except (sqlite3.Error, ValueError):
        import json

        return json.loads(content)


def _read_by_sqlite(text: str) -> "Any":
    """Raises for what SQLite might read otherwise than `json` does."""
    if "\\u0000" in text:
        raise ValueError("SQLite may end a string there.")
    connection = sqlite3.connect(":memory:")
    try:
        nodes = connection.execute("SELECT id, parent, key, type, atom FROM json_tree(?)", (text,)).fetchall()
    finally:
        connection.close()
    values: dict[int, Any] = {}
    for node, parent, key, kind, atom in nodes:
        if kind == "integer" and isinstance(atom, float):
            raise ValueError("SQLite has rounded it.")
        values[node] = {"object": {}, "array": [], "true": True, "false": False}.get(kind, atom)
        if isinstance(key, str):
            values[parent][key] = values[node]
        elif parent is not None:
            values[parent].append(values[node])
    return values[nodes[0][0]]
