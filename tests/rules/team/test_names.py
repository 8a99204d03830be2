import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphcycle.errors import Refused
from graphcycle.rules.team import names


@pytest.mark.parametrize(
    ("wanted", "reason"),
    [
        ("hurnan", "mistaken for the human"),
        ("The User", "mistaken for the human"),
        ("hum\u0430n", "cannot be a name"),
        ("x" * 33, "cannot be a name"),
        ("Claude", "another host's name"),
    ],
)
def test_a_name_that_could_mislead_is_refused(wanted, reason):
    with pytest.raises(Refused, match=reason):
        names.allowed(wanted, "codex")


@given(st.text(max_size=12) | st.from_regex(r"[a-zA-Z][\w .-]{0,12}", fullmatch=True))
def test_a_name_is_refused_or_plain_and_finds_itself(wanted):
    try:
        name = names.allowed(wanted, "claude")
    except Refused:
        return
    assert name.isascii()
    assert name.replace("-", "").isalnum()
    assert names.spelled(wanted) == names.spelled(name.upper()) == names.allowed(name, "claude") == name
