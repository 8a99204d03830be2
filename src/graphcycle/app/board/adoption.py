"""Following the pull requests that `graphcycle ship` opened for runs. One that needs rework becomes a task.

The task has a branch and a worktree of its own, since the user may be at work on the run's.
"""

from graphcycle.app import commit_task
from graphcycle.app.board import bases, claims
from graphcycle.app.commit_run import record_task
from graphcycle.app.project import Project
from graphcycle.app.shipping import pull_requests
from graphcycle.rules.board import delivery, labels
from graphcycle.rules.board.delivery import PullRequest
from graphcycle.rules.board.events import Added, TaskFact, WorktreeMade, opened
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.names import LOOP
from graphcycle.rules.events import Nothing
from graphcycle.rules.questions import Signed
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.state import Run
from graphcycle.rules.shipping import wording
from graphcycle.rules.shipping.shipments import SHIPMENT, Shipment
from graphcycle.workspace.git import Repo, merge_base, remotes
from graphcycle.workspace.versions import branches


def _worktree(project: Project, run: Run, pull: PullRequest) -> WorktreeMade:
    repo, journal = Repo(project.root), project.journal
    remotes.fetch(repo, remotes.for_base(repo), pull.base, pull.head)
    base = bases.at(repo, merge_base(repo, pull.base, pull.head), pull.base_branch)
    with claims.wait_for(project, "worktrees"):
        root, branch = branches.add_worktree(
            repo,
            f"graph/{run['name']}-rework",
            pull.head,
            lambda left: not journal.count(TASK, labels.worktree(str(left))),
        )
    return WorktreeMade(branch=branch, worktree=str(root), base=base)


def follow(project: Project, shipment: Shipment) -> None:
    known, run = shipment["pull_request"], project.journal.get(RUN, shipment["run"])
    pull = pull_requests.look(known)
    if pull.state != "open" or run is None:
        with project.journal.write(SHIPMENT) as tx:
            tx.append(SHIPMENT, known["url"], ("let_go", Nothing()))
        return
    if pull.head != known["commit"]:
        return  # Somebody has pushed to it, and so has taken it over until it is shipped again.
    if not (rework := delivery.rework(known, pull, pull_requests.failed_checks(project, known, pull))):
        return
    made = _worktree(project, run, pull)
    facts: list[TaskFact] = [
        ("brief_skipped", Signed()),
        ("worktree_made", made),
        opened(known, pull.head, made["base"]),
        *rework,
    ]
    added = Added(title=wording.title_of(run["goal"]), text=run["goal"], by=LOOP, onto=pull.base_branch)
    with project.journal.write() as tx:
        record_task(project, tx, commit_task.add(tx, added)["id"], facts)
        tx.append(SHIPMENT, known["url"], ("let_go", Nothing()))
