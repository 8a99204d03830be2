"""A typed function as an MCP tool: its listing, and the check of its arguments."""

import inspect
from collections.abc import Callable, Coroutine, Mapping
from functools import cached_property
from typing import Any, NotRequired, cast, get_type_hints

import pydantic_core
from mcp_types import Tool as Listing
from mcp_types import ToolAnnotations
from pydantic import ConfigDict, TypeAdapter, ValidationError
from typing_extensions import TypedDict

from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.server import result_schema

Result = Mapping[str, object]
"""What a tool returns: one of the TypedDicts that its signature names."""

MAX_ARGUMENT_BYTES = 1_000_000
MAX_ITEMS = 1000
PROBLEMS_SHOWN = 3

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
RECORDS = ToolAnnotations(destructive_hint=False, open_world_hint=False)
"""It only adds to the journal."""
EDITS = ToolAnnotations(destructive_hint=True, open_world_hint=True)
"""It may set an agent to change the work tree."""


class Tool:
    def __init__(
        self, function: Callable[..., Result | Coroutine[Any, Any, Result]], effect: ToolAnnotations
    ) -> None:
        self.name = function.__name__
        self.function = function
        self.effect = effect
        self._parameters = dict(list(inspect.signature(function).parameters.items())[1:])

    @cached_property
    def _arguments(self) -> TypeAdapter[Json]:
        hints = get_type_hints(self.function, include_extras=True)
        fields = {
            name: hints[name] if parameter.default is parameter.empty else NotRequired[hints[name]]
            for name, parameter in self._parameters.items()
        }
        shape = cast(Any, TypedDict)(self.name, fields)
        shape.__pydantic_config__ = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
        return TypeAdapter(shape)

    def listing(self, *, structured: bool = False) -> Listing:
        full = self._arguments.json_schema()
        schema = _lean(full, full.get("$defs", {}))
        for name, parameter in self._parameters.items():
            if parameter.default and parameter.default is not parameter.empty:
                schema["properties"][name]["default"] = parameter.default
        returned = get_type_hints(self.function).get("return", Any)
        return Listing(
            name=self.name,
            description=" ".join((self.function.__doc__ or "").split()),
            input_schema={**schema, "additionalProperties": False},
            output_schema=result_schema.of_result(returned) if structured else None,
            annotations=self.effect,
        )

    def check(self, arguments: Json) -> Json:
        if len(pydantic_core.to_json(arguments)) > MAX_ARGUMENT_BYTES:
            raise Refused(
                f"The arguments are over {MAX_ARGUMENT_BYTES:,} bytes. Put long text in a file and name it."
            )
        given = {
            name: value
            for name, value in arguments.items()
            if value is not None or name not in self._parameters
        }
        try:
            checked = self._arguments.validate_python(given)
        except ValidationError as error:
            found = error.errors(include_url=False, include_input=False)[:PROBLEMS_SHOWN]
            problems = "; ".join(map(_problem, found))
            takes = ", ".join(self._parameters) or "no arguments"
            raise Refused(f"{problems}. {self.name} takes {takes}.") from None
        for name, value in checked.items():
            if isinstance(value, list) and len(value) > MAX_ITEMS:
                raise Refused(f"{name} has over {MAX_ITEMS:,} items. Give fewer.")
        return checked


def _problem(error: pydantic_core.ErrorDetails) -> str:
    where = ".".join(map(str, error["loc"]))
    what = "Unknown argument" if error["type"] == "extra_forbidden" else error["msg"]
    return f"{where:.60}: {what}"


def _lean(schema: Json, definitions: Json) -> Json:
    """The schema with references written out, and without what tells a model nothing."""
    lean: Json = {}
    for key, value in schema.items():
        if key == "$ref":
            lean = _lean(definitions[value.rpartition("/")[2]], definitions) | lean
        elif key == "anyOf":
            choices = [_lean(choice, definitions) for choice in value if choice != {"type": "null"}]
            lean |= choices[0] if len(choices) == 1 else {key: choices}
        elif key == "properties":
            lean[key] = {name: _lean(field, definitions) for name, field in value.items()}
        elif key in ("items", "additionalProperties"):
            if isinstance(value, dict):
                lean[key] = _lean(value, definitions)
        elif key not in ("title", "$defs") and value is not None:
            lean[key] = value
    return lean
