"""Reviewing someone's pull request. Nothing is posted, and the repository does not change."""

from graphcycle.app.project import Project
from graphcycle.app.runs import repos
from graphcycle.app.runs.reviews import Subject
from graphcycle.errors import Refused
from graphcycle.workspace.forge import registry
from graphcycle.workspace.git import remotes

LARGEST_NUMBER = 2**31 - 1


def subject(project: Project, number: int) -> Subject:
    """Its title and description stay out of the focus, which a critic takes as the user's own words."""
    if not 0 < number <= LARGEST_NUMBER:
        raise Refused(f"{number} is not the number of a pull request. See {registry.list_commands()}.")
    repo = repos.untouched(project)
    remote = remotes.for_base(repo)
    hosted = registry.of_remote(repo, remote)
    pull = hosted.forge.look(hosted.repository, number)
    remotes.fetch(repo, remote, pull.base, pull.head)
    return Subject(
        focus=f"Pull request #{number}", commits=f"{pull.base}..{pull.head}", description=pull.description
    )
