"""The JSON Schema of what a tool returns, from its signature.

Pydantic cannot do this: before Python 3.12 it refuses the standard library's TypedDict, which the views use.
"""

from collections.abc import Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from typing_extensions import is_typeddict

from graphcycle.rules.events import Json

SCALARS = {str: "string", bool: "boolean", int: "integer", float: "number", NoneType: "null"}


def of_result(hint: Any) -> Json:
    """Hosts want `type` at the top, even above a choice of shapes."""
    return {"type": "object", **_schema(hint)}


def _schema(hint: Any) -> Json:
    """Objects stay open, so that a client with an older listing takes a field that was added since."""
    origin, arguments = get_origin(hint), get_args(hint)
    if hint in (Any, object):
        return {}
    if hint in SCALARS:
        return {"type": SCALARS[hint]}
    if is_typeddict(hint):
        fields = {name: _schema(field) for name, field in get_type_hints(hint).items()}
        required = [name for name in fields if name in hint.__required_keys__]
        return {"type": "object", "properties": fields, "required": required}
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin in (Union, UnionType):
        return {"anyOf": [_schema(choice) for choice in arguments]}
    if origin in (list, Sequence):
        return {"type": "array", "items": _schema(arguments[0])}
    if origin is tuple:
        return {"type": "array"}
    if origin in (dict, Mapping):
        return {"type": "object", "additionalProperties": _schema(arguments[1])}
    raise TypeError(f"{hint} has no JSON form, so it cannot be part of a tool's result.")
