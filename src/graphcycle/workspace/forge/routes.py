"""Where a branch is pushed, and where its pull request is opened."""

from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.workspace.forge import registry
from graphcycle.workspace.forge.protocol import Repository
from graphcycle.workspace.forge.registry import Hosted
from graphcycle.workspace.git import Repo, remotes


class Route(NamedTuple):
    """The two remotes differ when the user works in a fork."""

    push_remote: remotes.Remote
    pushed_to: Repository
    base_remote: remotes.Remote
    target: Hosted


def _hosted(repo: Repo, remote: remotes.Remote) -> Hosted:
    found = registry.of_remote(repo, remote)
    return found._replace(repository=found.forge.current_name(found.repository))


def find(repo: Repo) -> Route:
    push_remote, base_remote = remotes.for_branches(repo), remotes.for_base(repo)
    found = {remote: _hosted(repo, remote) for remote in {push_remote, base_remote}}
    return Route(push_remote, found[push_remote].repository, base_remote, found[base_remote])


def obstacle(repo: Repo) -> str | None:
    """Why nothing can be delivered from here."""
    try:
        find(repo)
    except Refused as refusal:
        return str(refusal)
    return None
