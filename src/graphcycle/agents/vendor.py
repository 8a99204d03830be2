"""What graphcycle needs from a built-in agent. `registry` lists those that it has."""

from pathlib import Path
from typing import NamedTuple, Protocol

from graphcycle.agents.exchange import Outcome, Request
from graphcycle.rules.run.seats import Seat


class Shortfall(NamedTuple):
    """Something that a worker must do without on this machine, though it can still work."""

    what: str
    cure: str


class Vendor(Protocol):
    """Only `ask` may spend tokens. The others are asked only once `program` is found."""

    program: str
    package: str
    """What `npm install -g` takes."""
    tested_version: str
    optional: bool = False
    """It is no fault if it is missing or logged out, and by default it gets only a seat that others leave."""
    any_model: bool = False
    """It runs other vendors' models, so its review is not called cross-vendor."""

    def ask(self, seat: Seat, request: Request) -> Outcome:
        """Do one step. The agent's faults go in the outcome; `Refused` says that it could not be started."""

    def login_problem(self, seat: Seat, cwd: Path) -> str | None:
        """Why a worker would have no login, with the next step."""

    def sandbox_problem(self, cwd: Path) -> str | None:
        """Why a worker could not be confined on this machine, with the cure."""
        return None

    def flags_problem(self) -> str | None:
        """What the installed program does not take, of all that `ask` can pass to it."""

    def shortfalls(self) -> list[Shortfall]:
        """`doctor` shows each as a note."""
