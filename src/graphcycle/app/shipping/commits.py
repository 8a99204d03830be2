"""One commit of the tree that a receipt names: described, passed by the user's hooks, and signed."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from graphcycle.app import lookup
from graphcycle.app.private_paths import hidden_from_checks
from graphcycle.app.project import Project
from graphcycle.app.runs import checks, repos
from graphcycle.errors import Refused
from graphcycle.rules.run import labels, proof
from graphcycle.rules.run.state import Run
from graphcycle.rules.shipping import wording
from graphcycle.rules.shipping.shipments import Manner
from graphcycle.rules.shipping.wording import Account
from graphcycle.workspace import commit_hooks, trial
from graphcycle.workspace.git import Repo, base_branch, contains, merge_base, tree_of
from graphcycle.workspace.secrets.masking import Masker, masked
from graphcycle.workspace.versions import branches, shipping


class Change(NamedTuple):
    """Finished work. Its receipt is fresh for `head`."""

    runs: Sequence[Run]
    """Those whose work is in it. The last has the receipt."""
    title: str
    branch: str
    head: str
    base: str
    base_branch: str
    told: Account
    """Without the agents' part."""


class Merged(NamedTuple):
    commit: str
    merge: str
    """The same as `commit` after a fast-forward."""


def account(project: Project, change: Change) -> Account:
    """With what the writer said of each run's work, before any fixes, and what the work had to meet."""
    said = [run["summaries"][0] for run in change.runs if run["summaries"]]
    said += [f"- {criterion['text']}" for criterion in proof.criteria(change.runs[-1])]
    mask = Masker(project.root).text
    return change.told._replace(own=list(map(mask, change.told.own)), agents=list(map(mask, said)))


def subject(project: Project, change: Change, manner: Manner) -> str:
    if "message" in manner:
        return manner["message"].splitlines()[0]
    recent = shipping.recent_subjects(Repo(project.root), change.base)
    return wording.subject(masked(change.title, project.root), recent)


def _past_hooks(project: Project, run: Run, draft: commit_hooks.Draft) -> str:
    user = Repo(project.root)
    if not commit_hooks.exist(user):
        return draft.message
    source = Path(run["root"]) if Path(run["root"]).exists() else project.root
    store, hidden, confined = repos.trial_store(project), hidden_from_checks(), run["settings"]["confined"]
    environment = run["environment"] or trial.capture(source, store)
    with trial.checkout(source, store, environment, draft.tree, confined=confined, hidden=hidden) as tree:
        timeout, reach = run["settings"]["check_timeout"], checks.reach(run["settings"]["internet"])
        return commit_hooks.run(
            user, tree, draft, timeout=timeout, confined=confined, hidden=hidden, reach=reach
        )


def make(project: Project, change: Change, manner: Manner, published: str | None) -> str:
    """No branch names it yet. `published` is what the remote has of the branch."""
    repo = Repo(project.root)
    tree, parents = tree_of(repo, change.head), shipping.parents(repo, change.base, published)
    if tree_of(repo, parents[0]) == tree:
        merge = f"Merge {change.base_branch} into {change.branch}\n"
        return parents[0] if len(parents) == 1 else shipping.signed_commit(repo, tree, merge, parents)
    if "message" in manner:
        message = f"{manner['message']}\n"
    else:
        first_line, ids = subject(project, change, manner), [run["id"] for run in change.runs]
        message = wording.commit_message(first_line, account(project, change), ids)
    if "no_verify" not in manner:
        draft = commit_hooks.Draft(change.branch, parents[0], tree, message)
        message = _past_hooks(project, change.runs[-1], draft)
    return shipping.signed_commit(repo, tree, message, parents)


def put_on_branch(project: Project, change: Change, commit: str) -> None:
    shipping.replace_checkpoints(
        Repo(project.root), change.branch, change.head, commit, change.runs[-1]["id"]
    )


def prepare_merge(project: Project, change: Change, manner: Manner) -> Merged:
    """The commits that take it into the base branch here. No ref changes. It may raise `Conflicting`."""
    repo, name = Repo(project.root), change.base_branch
    tip = base_branch.furthest(repo, base_branch.find(repo, name).copies)
    if contains(repo, tip, change.head):
        return Merged(change.head, tip)
    # Commits of the user's that the base branch or a remote has already must stay as they are.
    if contains(repo, shared := merge_base(repo, tip, change.head), change.base):
        change = change._replace(base=shared)
    published = shipping.last_pushed(repo, change.branch, change.head)
    parents = shipping.parents(repo, change.base, published)
    tree = shipping.merged_tree(repo, tree_of(repo, change.head), parents, name, tip)
    if tree == tree_of(repo, tip):
        return Merged(change.head, tip)
    commit = merged = make(project, change, manner, published)
    if not contains(repo, commit, tip):
        merged = shipping.signed_commit(repo, tree, f"Merge branch '{change.branch}'\n", [tip, commit])
    return Merged(commit, merged)


def merge(project: Project, change: Change, merged: Merged) -> None:
    repo, name = Repo(project.root), change.base_branch
    checkout = branches.checked_out_at(repo, name)
    if checkout and (busy := lookup.latest(project.journal, labels.writing_in(checkout.root))):
        raise Refused(f"{busy['id']} is writing on {name}. Let it finish, or cancel it, then try again.")
    shipping.advance(repo, name, merged.merge)
    put_on_branch(project, change, merged.commit)
