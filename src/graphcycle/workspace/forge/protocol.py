"""What a code host must offer. A module with these names is a `Forge`; `registry` lists them."""

from typing import NamedTuple, Protocol

from graphcycle.rules.board.delivery import Listing, PullRequest
from graphcycle.workspace.git import Repo


class Repository(NamedTuple):
    host: str
    name: str
    """With its owner: `acme/shop`."""


class Source(NamedTuple):
    """The branch that a pull request comes from, which may be in a fork."""

    repository: Repository
    branch: str


class Forge(Protocol):
    """Each call raises `Refused`, with the next step, if the host cannot be reached or says no."""

    TITLE: str
    LIST_COMMAND: str
    """How a user finds the number of a pull request."""

    def is_default(self, repo: Repo, remote: str) -> bool:
        """Whether the user has chosen this remote for pull requests, with the host's own tool."""

    def repository(self, repo: Repo, remote: str) -> Repository | None:
        """None if the remote is not on this kind of host."""

    def current_name(self, where: Repository) -> Repository:
        """After any rename. This also proves the login."""

    def pulls_from(self, where: Repository, source: Source) -> list[Listing]:
        """In any state, newest first."""

    def create(
        self, where: Repository, source: Source, base: str, title: str, description: str
    ) -> Listing: ...

    def update(
        self, where: Repository, number: int, *, base: str | None = None, description: str | None = None
    ) -> Listing:
        """None leaves a field as it is."""

    def reopen(self, where: Repository, number: int) -> Listing | None:
        """None if the host never will."""

    def look(self, where: Repository, number: int) -> PullRequest: ...
