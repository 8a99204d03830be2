"""What a code host must offer. A module with these names is a `Forge`; `registry` lists them."""

from typing import NamedTuple, Protocol

from graphcycle.rules.board.delivery import FailedCheck, Issue, Listing, PullRequest, ReviewWanted
from graphcycle.workspace.forge.client import Client


class Repository(NamedTuple):
    host: str
    name: str
    """With its owner or groups: `acme/shop`."""


class Source(NamedTuple):
    """The branch that a pull request comes from, which may be in a fork."""

    repository: Repository
    branch: str


class Forge(Protocol):
    """Each call raises `Refused`, with the next step, if the host cannot be reached or says no."""

    CLIENT: Client
    LIST_COMMAND: str
    """How a user finds the number of a pull request."""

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

    def failed_checks(self, where: Repository, number: int, head: str) -> list[FailedCheck]:
        """Of that commit. Empty while any still runs, so that one round of rework can answer them all."""

    def log(self, where: Repository, path: str) -> bytes:
        """The `log` of a failed check, up to the failure."""

    def issue(self, where: Repository, number: int) -> Issue: ...

    def reviews_wanted(self, where: Repository) -> list[ReviewWanted]:
        """Drafts are left out."""
