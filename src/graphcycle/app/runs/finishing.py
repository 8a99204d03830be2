"""`review --fix`: a change that the user has, taken through checks, review and fixes to a receipt."""

from contextlib import suppress
from pathlib import Path

from graphcycle.app import config, inputs, lookup
from graphcycle.app.project import Project
from graphcycle.app.runs import checks, given_work, reviews
from graphcycle.app.runs.reviews import Subject
from graphcycle.app.runs.start import Starter, begin, on_unapproved, opening, require_free, under_way
from graphcycle.errors import Refused
from graphcycle.rules.run import labels, proof
from graphcycle.rules.run.facts import Opening
from graphcycle.rules.run.requests import intent, starting
from graphcycle.rules.run.state import Run
from graphcycle.workspace import git
from graphcycle.workspace.git import Repo, base_branch
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.processes import memory
from graphcycle.workspace.secrets.masking import masked
from graphcycle.workspace.versions import branches, unrelated

GOAL = "Finish this change, keeping what its author meant"


def _earlier_review(project: Project, again: str) -> Run:
    review = reviews.named(project, again)
    if review["mode"] != "review":
        raise Refused(f"{review['id']} is no review, so it has no findings to take. Leave out --again.")
    if review["ended"] != "done":
        raise Refused(f"{review['id']} has not finished. Resume it, or leave out --again.")
    return review


def _subject_of(review: Run, focus: str) -> Subject:
    """What it reviewed, and all that has been added since."""
    target = review["target"]
    base = target["base"] if target["base"] or target["branch"] else review["base"]
    return Subject(focus or review["goal"], base, target["branch"], kind=None)


def _work_tree(project: Project, subject: Subject) -> Repo:
    """Fixes go onto the branch itself, so it must be checked out somewhere."""
    repo = Repo(project.root)
    if not (branch := subject.branch):
        return repo
    if there := branches.checked_out_at(repo, branch):
        return there
    if not git.lookup(repo, f"refs/heads/{branch}"):
        raise Refused(f"There is no local branch {branch[:80]!r} to fix. Make one with `git switch`.")
    folder = branches.folder_for(repo, branch)
    branches.check_out(repo, folder, branch)
    return Repo(folder)


def _base(repo: Repo, subject: Subject, has_edits: bool) -> str | None:
    if subject.commits:
        first, last = reviews.ends(repo, subject, branches.status(repo))
        if last != git.resolve(repo, "HEAD"):
            raise Refused(
                "Fixes go on top of what is checked out, and these commits do not end there. Use --branch."
            )
        return first
    if has_edits and not (subject.base or subject.branch):
        return git.resolve(repo, "HEAD")
    return base_branch.fork_point(repo, subject.branch or "HEAD", subject.base)


def _branch_named(repo: Repo, base: str | None) -> str | None:
    """None if it is only a commit."""
    with suppress(Refused):
        return base_branch.find(repo, base).name if base else None
    return None


@memory.for_one_job()
def start_fix(project: Project, starter: Starter, subject: Subject, again: str | None = None) -> Run:
    """`again` names a review whose open findings are fixed first."""
    if subject.paths or subject.kind not in (None, "change"):
        raise Refused("A receipt is about a whole change, so leave out the paths and the kind.")
    review = _earlier_review(project, again) if again else None
    if review and subject == Subject(subject.focus):
        subject = _subject_of(review, subject.focus)
    goal = masked(inputs.within_limit(subject.focus, "The focus").strip(), project.root) or GOAL
    asked = starter.asked(base=subject.base, branch=subject.branch, commits=subject.commits)
    if joined := under_way(project.journal, project.root, "fix", asked, lambda run: run["goal"] == goal):
        return joined
    name = inputs.slug(subject.branch or (subject.focus and goal) or "my change")
    settings = config.load(project.root)
    started = opening(project, starter, settings, "fix", name, goal)
    repo = _work_tree(project, subject)
    require_free(project.journal, repo.root)
    started = _with_the_work(project, repo, started, subject)
    if started["base"] == git.resolve(repo, "HEAD"):
        started = on_unapproved(project, started)
    started["asked"], started["spec"] = asked, starting.first_spec(started, [], ())
    started["checks"] = checks.resolve(project, settings, {}, starter.caller.human)
    carried = starting.findings_of(review, started["tree"]) if review else []
    inherited = intent.facts(review["intent"]) if review else []
    told = reviews.intent_of(repo, starter, subject, started["base"], "HEAD")
    with project.journal.write() as tx:
        require_free(tx, Path(started["root"]))
        return begin(project, tx, started, *inherited, *told, *carried)


def critique(project: Project, starter: Starter, subject: Subject, name: str | None) -> Run:
    """A session's request. It goes on from the review that it names, or from its own unfinished one."""
    own = (
        lookup.named(project.journal, name)
        if name
        else lookup.latest(project.journal, labels.of_session(starter.caller.id))
    )
    has_findings = own and own["mode"] == "review" and proof.verdict(own) == "changes_requested"
    is_meant = has_findings and (name or subject == Subject(subject.focus))
    return start_fix(project, starter, subject, own["id"] if own and is_meant else None)


def _with_the_work(project: Project, repo: Repo, started: Opening, subject: Subject) -> Opening:
    status = branches.status(repo)
    given_work.require_a_start(status)
    committed = git.tree_of(repo, "HEAD")
    given = given_work.taken(repo, committed, subject.focus, unrelated.is_code)
    long_lived = base_branch.long_lived(repo, subject.branch or "HEAD")
    is_shared = status.branch in (None, status.default_branch, long_lived)
    # On a branch of the user's own, a stray new file must not take the place of that branch's commits.
    changed = set(changed_paths(repo, committed, given.tree))
    base = _base(
        repo, subject, has_edits=bool(changed if is_shared else changed - set(unrelated.untracked(repo)))
    )
    base_tree = git.tree_of(repo, base)
    if given.tree == base_tree:
        # New files that are not code are then all that the user can mean.
        given = given_work.taken(repo, committed, subject.focus, lambda path: True)
    if given.tree == base_tree:
        raise Refused("There is no change here to finish. Name a base or a branch.")
    own_branch = branches.free_name(repo, f"graph/{started['name']}") if is_shared else status.branch
    started = {
        **started,
        "root": str(repo.root),
        "branch": status.branch,
        "next_branch": own_branch if is_shared or given.tree != committed else None,
        "base": base,
        "target": {**started["target"], "base": _branch_named(repo, subject.base) or long_lived},
    }
    return given_work.built_upon(project, repo, started, base_tree, given)
