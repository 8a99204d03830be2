"""The machines that share a journal. Each is named `PERSON@HOST`, and every event says which appended it."""

import re
from collections.abc import Callable
from itertools import count
from typing import Literal, TypedDict

from graphcycle.errors import Refused
from graphcycle.rules.events import Event, Topic
from graphcycle.rules.team import names


class Joined(TypedDict):
    first_commit: str | None
    """By which a clone of another repository is told."""


class Machine(Joined):
    name: str


MachineFact = tuple[Literal["joined"], Joined]


def _plain(name: str) -> str:
    return re.sub(r"[^\w-]", "", names.spelled(name))[: names.MAX_NAME]


def free_name(person: str, host: str, is_taken: Callable[[str], bool]) -> str:
    if not _plain(person):
        raise Refused("Your teammates need a name for you. Give one with --name, or set git's user.name.")
    stem = f"{_plain(person)}@{_plain(host.partition('.')[0]) or 'machine'}"
    candidates = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    return next(name for name in candidates if not is_taken(name))


def signed(by: str, machine: str) -> str:
    return f"{by}, {machine}" if machine else by


def apply(_: Machine | None, event: Event[MachineFact]) -> Machine:
    return {**event.fact[1], "name": event.key}


MACHINE = Topic("machine", apply, lambda machine: ())
