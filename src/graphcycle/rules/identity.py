"""Who is calling. A door works this out; it is never an argument."""

from typing import Final, NamedTuple

HUMAN_NAME: Final = "human"
"""What events store wherever they name the human: as a sender, an author or a finding's source."""


class Caller(NamedTuple):
    host: str
    session: str
    subagent: str = ""
    human: bool = False

    @property
    def id(self) -> str:
        """A subagent acts for its session, so it is no part of the id."""
        return HUMAN_NAME if self.human else f"{self.host}:{self.session}"


HUMAN = Caller("terminal", "", human=True)


def person_at(machine: str) -> str:
    return machine.partition("@")[0]


def far_path(machine: str, path: str) -> str:
    """Another machine's path, in a form that says whose it is, and that names nothing on this one."""
    return f"{machine or 'elsewhere'}:{path}"
