"""Comparing tests across two runs: whether a failure is the old one, and whether a test has an heir."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

PLACE = re.compile(r"(?<=\.)([a-z]{1,4}):\d+(:\d+)?|\bline \d+|\b0x[0-9a-fA-F]{6,}")
"""Line numbers and addresses. They move when nothing about a failure does."""


class SourceWords(NamedTuple):
    """What a test's source holds. Both sets are empty if its source was not found."""

    name: str
    """Without its file, groups or parameters."""
    names: frozenset[str]
    values: frozenset[str]
    """Its numbers and strings."""


def same_failure(now: str, before: str, again: str | None = None) -> bool:
    """`before` and `again` are a test's message in two runs on the base. Where they differ, so may `now`."""
    new, first, second = (PLACE.sub("", text).split() for text in (now, before, again or before))
    if len(first) != len(second):
        return new[:1] == first[:1]
    if len(new) != len(first):
        return False
    return all(word == one or one != other for word, one, other in zip(new, first, second, strict=True))


def without_namesakes(gone: Mapping[str, str], new_names: Iterable[str]) -> list[str]:
    """Of `gone`, which maps ids to names, those that did not just move or get other parameters."""
    free = Counter(new_names)
    left = []
    for test, name in gone.items():
        free[name] -= 1
        if free[name] < 0:
            left.append(test)
    return left


def without_heirs(
    gone: Mapping[str, SourceWords], added: SourceWords, keepers: Sequence[SourceWords]
) -> list[str]:
    """The tests that have nothing in their place. Their `names` are the project's functions that they call.

    `added` is all that the running tests gained. A test lives on there if its calls and its values all do.
    `keepers` are the new tests that pass on the base, as any rewording of an old test must. Each can stand
    for one test whose calls it makes.
    """
    free = list(keepers)
    left = []
    for test, old in gone.items():
        if (old.names or old.values) and old.names <= added.names and old.values <= added.values:
            continue
        told_by_values_alone = old.values and not old.names
        heir = next((keeper for keeper in free if old.names <= keeper.names), None)
        if heir and not told_by_values_alone:
            free.remove(heir)
        else:
            left.append(test)
    return left
