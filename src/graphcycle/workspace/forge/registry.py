"""The code hosts, and which of them a remote or a recorded pull request is on."""

from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.rules.board.state import Delivery
from graphcycle.workspace.forge import github
from graphcycle.workspace.forge.protocol import Forge, Repository
from graphcycle.workspace.git import Repo, remotes

FORGES: dict[str, Forge] = {"github": github}
"""They are asked in this order. GitHub comes last, as it takes any host for a GitHub Enterprise server."""
OF_FORMAT_1 = "github"


class Hosted(NamedTuple):
    forge_name: str
    repository: Repository

    @property
    def forge(self) -> Forge:
        return FORGES[self.forge_name]


def of_remote(repo: Repo, remote: str) -> Hosted:
    for name, forge in FORGES.items():
        if repository := forge.repository(repo, remote):
            return Hosted(name, repository)
    titles = " or ".join(forge.TITLE for forge in FORGES.values())
    raise Refused(f"The remote {remote} is not on {titles}, so it has no pull requests.")


def of_delivery(known: Delivery) -> Hosted:
    return Hosted(known["forge"] if "forge" in known else OF_FORMAT_1, Repository(*known["repository"]))


def remote_for_pull_requests(repo: Repo) -> str:
    """The one that the user chose. A remote named upstream may be public, so it is no guess."""
    for remote in remotes.names(repo):
        if any(forge.is_default(repo, remote) for forge in FORGES.values()):
            return remote
    return remotes.for_branches(repo)


def list_commands() -> str:
    return " or ".join(f"`{forge.LIST_COMMAND}`" for forge in FORGES.values())
