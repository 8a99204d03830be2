"""What a human has decided once for the whole project."""

from graphcycle.rules.events import Event, Fact, Json, Topic
from graphcycle.rules.run.state import chosen

KEY = "project"
KINDS = ("checks_chosen", "unconfined")
"""A run's events that outlast it."""


def apply(state: Json | None, event: Event[Fact]) -> Json:
    if event.kind == "forgotten":
        return {}
    if event.kind == "unconfined":
        return {**(state or {}), "unconfined": {"by": event.data["by"], "at": event.at}}
    return {**(state or {}), event.data["what"]: chosen(event.data)}


REMEMBERED = Topic[Json, Fact]("remembered", apply, lambda state: ())
