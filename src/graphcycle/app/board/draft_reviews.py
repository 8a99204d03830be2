"""Reviewing the pull requests that ask for the user's review. Nothing is posted, and no code is run."""

from graphcycle.app.project import Project
from graphcycle.app.runs import pull_requests
from graphcycle.app.runs.reviews import start_review
from graphcycle.app.runs.start import Starter
from graphcycle.errors import Refused
from graphcycle.rules.board.delivery import ReviewWanted
from graphcycle.rules.board.names import LOOP
from graphcycle.rules.events import Nothing
from graphcycle.rules.identity import Caller
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.shipping import wording
from graphcycle.rules.shipping.drafts import DRAFT, WANTED, Begun, DraftFact
from graphcycle.workspace.forge import routes
from graphcycle.workspace.git import Repo


def _record(project: Project, url: str, fact: DraftFact) -> None:
    with project.journal.write(DRAFT) as tx:
        tx.append(DRAFT, url, fact)


def _under_way(project: Project) -> int:
    runs = (project.journal.get(RUN, draft["run"]) for draft in project.journal.find(DRAFT, WANTED))
    return sum(1 for run in runs if run and not run["ended"])


def _take_up(project: Project, pull: ReviewWanted, most: int) -> None:
    """Each commit is reviewed once, however often a review is asked for."""
    draft = project.journal.get(DRAFT, pull.url)
    if draft and draft["head"] == pull.head:
        if draft["wanted"]:
            return
        run_id = draft["run"]
    elif _under_way(project) < most:
        subject = pull_requests.subject(project, pull.number)
        run_id = start_review(project, Starter(Caller(LOOP, "")), subject, attended=False)["id"]
    else:
        return
    title = wording.one_line(pull.title)
    begun = Begun(number=pull.number, url=pull.url, title=title, head=pull.head, run=run_id)
    _record(project, pull.url, ("begun", begun))


def tick(project: Project, most: int) -> None:
    """At `most` so many at a time. One that cannot be reviewed is reported once the others have begun."""
    target = routes.find(Repo(project.root)).target
    wanted = target.forge.reviews_wanted(target.repository)
    for draft in project.journal.find(DRAFT, WANTED):
        if draft["url"] not in {pull.url for pull in wanted}:
            _record(project, draft["url"], ("unwanted", Nothing()))
    failures = []
    for pull in sorted(wanted):
        try:
            _take_up(project, pull, most)
        except Refused as refusal:
            failures.append(f"Could not review {pull.url}. {refusal}")
    if failures:
        raise Refused(failures[0])
