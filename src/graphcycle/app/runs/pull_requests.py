"""Reviewing someone's pull request. Nothing is posted, and the repository does not change."""

from graphcycle.app.project import Project
from graphcycle.app.runs import repos
from graphcycle.app.runs.reviews import Subject
from graphcycle.errors import Refused
from graphcycle.workspace.forge import github
from graphcycle.workspace.git import remotes

LARGEST_NUMBER = 2**31 - 1


def subject(project: Project, number: int) -> Subject:
    """Its title and description stay out of the focus, which a critic takes as the user's own words."""
    if not 0 < number <= LARGEST_NUMBER:
        raise Refused(f"{number} is not the number of a pull request. See `gh pr list`.")
    repo = repos.untouched(project)
    remote = remotes.for_pull_requests(repo)
    pull = github.look(github.repository(repo, remote), number)
    remotes.fetch(repo, remote, pull.base, pull.head)
    return Subject(focus=f"Pull request #{number}", commits=f"{pull.base}..{pull.head}")
