import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from graphcycle import quick_json

TEXT = st.text(st.characters(exclude_categories=()), max_size=5)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
)


@given(VALUES, st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
@example(["/caf\udce9/\U0001f600", 2**64 - 1, {"0": "a\0b", "": [{}, {}]}], "utf-8")
def test_it_reads_what_json_reads(value, encoding):
    content = json.dumps(value).encode(encoding)
    assert repr(quick_json.loads(content)) == repr(json.loads(content))


@pytest.mark.parametrize("content", [b"", b"{", b'"\xff"', b"[1] 2"])
def test_what_is_not_json_is_refused(content):
    with pytest.raises(ValueError):
        quick_json.loads(content)
