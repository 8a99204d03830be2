"""The code hosts, and which of them a remote or a recorded pull request is on."""

import re
from pathlib import Path
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.rules.shipping.shipments import Pushed
from graphcycle.workspace.forge import github, gitlab
from graphcycle.workspace.forge.client import TIMEOUT_SECONDS
from graphcycle.workspace.forge.protocol import Forge, Repository
from graphcycle.workspace.git import Repo, remotes
from graphcycle.workspace.git.remotes import Remote
from graphcycle.workspace.processes import process

FORGES: dict[str, Forge] = {"github": github, "gitlab": gitlab}
"""A server whose name holds one of these keys is taken to be of that kind."""
OF_FORMAT_1 = "github"


class NoCodeHost(Refused):
    """Not a missing login or program: there is nowhere to open a pull request."""


class Hosted(NamedTuple):
    forge_name: str
    repository: Repository

    @property
    def forge(self) -> Forge:
        return FORGES[self.forge_name]


def _behind_alias(host: str) -> str:
    settings = process.run(["ssh", "-G", host], Path("/"), timeout=TIMEOUT_SECONDS).stdout
    found = re.search(r"(?m)^hostname (\w[\w.-]*)$", settings.decode(errors="replace"))
    return found[1] if found else host


def _public(host: str, path: str) -> Hosted | None:
    for name, forge in FORGES.items():
        if f".{host}".endswith(f".{forge.CLIENT.public_host}"):
            return Hosted(name, Repository(forge.CLIENT.public_host, path))
    return None


def _self_hosted(host: str, path: str) -> Hosted | None:
    """Only a server that the user has set up is called: a token in the environment would go to any."""
    for name, forge in FORGES.items():
        if forge.CLIENT.knows(host):
            return Hosted(name, Repository(host, path))
    for name, forge in FORGES.items():
        if name in host:
            raise forge.CLIENT.no_login(host)
    return None


def of_remote(repo: Repo, remote: Remote) -> Hosted:
    if url := remotes.url_of(repo, remote):
        host, path = url["host"].lower(), url["path"]
        if not url["web"] and not _public(host, path):
            host = _behind_alias(host)
        if hosted := _public(host, path) or _self_hosted(host, path):
            return hosted
    titles = " or ".join(forge.CLIENT.title for forge in FORGES.values())
    programs = " or ".join(f"`{forge.CLIENT.program}`" for forge in FORGES.values())
    raise NoCodeHost(f"The remote {remote.name} is not on {titles}, or on a server that {programs} knows.")


def of_project(repo: Repo) -> Hosted:
    """Where its pull requests and issues are."""
    if not remotes.names(repo):
        raise NoCodeHost("This repository has no remote.")
    return of_remote(repo, remotes.for_base(repo))


def of_delivery(known: Pushed) -> Hosted:
    return Hosted(known["forge"] if "forge" in known else OF_FORMAT_1, Repository(*known["repository"]))


def list_commands() -> str:
    return " or ".join(f"`{forge.LIST_COMMAND}`" for forge in FORGES.values())
