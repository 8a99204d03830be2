"""The options that choose and tune agents."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from graphcycle.agents.registry import VENDORS
from graphcycle.app.seating import EVERY_SEAT, ROLES, Wishes
from graphcycle.errors import Refused
from graphcycle.rules.events import Json

_AGENT = f"{', '.join(VENDORS)}, or an agent from config.toml."
_SEATS = {
    "writer": click.option("--writer", metavar="AGENT", help=f"Who writes: {_AGENT}"),
    "critic": click.option(
        "--critic", metavar="AGENT", multiple=True, help="Who reviews; also `session`. Repeat it for several."
    ),
    "arbiter": click.option("--arbiter", metavar="AGENT", help="Who writes the spec and rules on findings."),
}
_TUNING = (
    click.option("--model", metavar="[SEAT=]MODEL", multiple=True, help="The model, for one seat or all."),
    click.option("--effort", metavar="[SEAT=]LEVEL", multiple=True, help="Reasoning effort, such as high."),
    click.option("--timeout", metavar="[SEAT=]SECONDS", multiple=True, help="How long one call may take."),
)


def seat_options(command: Callable[..., None], without: str = "") -> Callable[..., None]:
    """Adds the options, and passes them on as one `wishes` argument."""

    @wraps(command)
    def with_wishes(
        critic: tuple[str, ...], writer: str | None = None, arbiter: str | None = None, **rest: Any
    ) -> None:
        tuning: dict[str, Json] = {}
        for name in ("model", "effort", "timeout"):
            for given in rest.pop(name):
                seat, _, value = given.rpartition("=")
                if seat.lower() not in (*ROLES, EVERY_SEAT):
                    raise Refused(f"--{name} names the seat {seat!r}. The seats are {', '.join(ROLES)}.")
                tuning.setdefault(seat.lower(), {})[name] = value
        command(wishes=Wishes(writer, critic, arbiter, tuning), **rest)

    offered = [option for seat, option in _SEATS.items() if seat != without]
    for option in reversed([*offered, *_TUNING]):
        option(with_wishes)
    return with_wishes
