"""The way from this repository to its pull requests."""

from typing import NamedTuple

from graphcycle.workspace.forge import registry
from graphcycle.workspace.forge.protocol import Repository
from graphcycle.workspace.forge.registry import Hosted
from graphcycle.workspace.git import Repo, remotes
from graphcycle.workspace.git.remotes import Remote


class Route(NamedTuple):
    """The two remotes differ when the user works in a fork."""

    push_remote: Remote
    pushed_to: Repository
    base_remote: Remote
    target: Hosted


def _current(hosted: Hosted) -> Hosted:
    return hosted._replace(repository=hosted.forge.current_name(hosted.repository))


def find(repo: Repo) -> Route:
    """Raises `NoCodeHost` if there is none, and is refused if its program or login is missing."""
    target = _current(registry.of_project(repo))
    push_remote, base_remote = remotes.for_branches(repo), remotes.for_base(repo)
    pushed_to = target if push_remote == base_remote else _current(registry.of_remote(repo, push_remote))
    return Route(push_remote, pushed_to.repository, base_remote, target)
