from pathlib import Path
from typing import Literal, NotRequired, TypedDict

import pytest
from jsonschema import Draft202012Validator

from graphcycle.server import result_schema


class Line(TypedDict):
    status: Literal["open", "closed"]
    seconds: float | None
    counts: NotRequired[dict[str, int]]


class Page(TypedDict):
    lines: list[Line]


class Empty(TypedDict):
    next: str


LINE = {"status": "open", "seconds": None}


@pytest.mark.parametrize(
    ("result", "fits"),
    [
        ({"next": "Wait"}, True),
        ({"lines": [LINE, {**LINE, "seconds": 1, "counts": {"a": 1}, "added_later": True}]}, True),
        ({}, False),
        ({"lines": [{"status": "open"}]}, False),
        ({"lines": [{**LINE, "status": "opened"}]}, False),
        ({"lines": [{**LINE, "counts": {"a": "1"}}]}, False),
    ],
)
def test_a_schema_takes_what_the_type_does(result, fits):
    schema = result_schema.of_result(Page | Empty)
    assert schema["type"] == "object"
    assert Draft202012Validator(schema).is_valid(result) == fits


def test_a_type_with_no_json_form_is_refused():
    with pytest.raises(TypeError, match="no JSON form"):
        result_schema.of_result(dict[str, Path])
