"""Review mode: what is to be reviewed, and asking again after a fix."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, get_args

from graphcycle.app import config, inputs, lookup
from graphcycle.app.commit_run import record
from graphcycle.app.project import Project
from graphcycle.app.runs import repos, session_steps
from graphcycle.app.runs.start import Starter, begin, opening, under_way
from graphcycle.errors import Refused
from graphcycle.rules import risk
from graphcycle.rules.run import labels, table
from graphcycle.rules.run.facts import Focused, Opening, Resubmitted, RunFact
from graphcycle.rules.run.requests import another_round, intent, steering
from graphcycle.rules.run.requests.another_round import ReviewRequest
from graphcycle.rules.run.shapes import ReviewKind, Target, only_triggers, whole_change
from graphcycle.rules.run.state import Run, job_for
from graphcycle.workspace import git
from graphcycle.workspace.git import Repo, base_branch
from graphcycle.workspace.git.changes import Change, changes
from graphcycle.workspace.processes import memory
from graphcycle.workspace.secrets.masking import Masker
from graphcycle.workspace.versions import branches
from graphcycle.workspace.versions.snapshot import Snapshot, snapshot

KINDS: tuple[ReviewKind, ...] = get_args(ReviewKind)
LATEST = "latest"
MOST_COMMITS = 100


class Subject(NamedTuple):
    """With nothing set: the uncommitted work."""

    focus: str = ""
    base: str | None = None
    branch: str | None = None
    commits: str | None = None
    paths: Sequence[str] = ()
    kind: ReviewKind | None = None
    description: str = ""
    """A pull request's, with its title."""


def ends(repo: Repo, subject: Subject, status: branches.Status) -> tuple[str | None, str | None]:
    """The commit before the change, and its last commit or None for the work tree."""
    if subject.commits:
        if subject.base or subject.branch:
            raise Refused("Give commits, or a branch and its base, but not both.")
        first, dots, last = subject.commits.replace("...", "..").partition("..")
        if dots:
            return git.merge_base(repo, first or "HEAD", last or "HEAD"), git.resolve(repo, last or "HEAD")
        only = git.resolve(repo, first)
        return git.lookup(repo, f"{only}^"), only
    if not subject.base and not subject.branch:
        return (None if subject.paths else status.head), None
    tip = git.resolve(repo, subject.branch) if subject.branch else None
    return base_branch.fork_point(repo, subject.branch or "HEAD", subject.base), tip


def _briefed(starter: Starter) -> list[RunFact]:
    return intent.facts({intent.BRIEFING: inputs.within_limit(starter.briefing, "The briefing")})


def intent_of(
    repo: Repo, starter: Starter, subject: Subject, first: str | None, last: str | None
) -> list[RunFact]:
    """What the author has said of the change that comes after `first` and ends at `last`."""
    span = f"{first}..{last}" if first else str(last)
    log = git.git(repo, "log", f"-{MOST_COMMITS}", "--format=%x00commit %h%n%B", span, "--") if last else b""
    messages = [message.strip() for message in log.decode(errors="replace").split("\0")[1:]]
    # Before it is cut, since half a secret is not recognised.
    mask = Masker(repo.root).text
    said = {
        intent.DESCRIPTION: intent.fitted([mask(subject.description)]),
        intent.COMMITS: intent.fitted([mask(message) for message in reversed(messages)]),
    }
    return [*intent.facts(said), *_briefed(starter)]


def named(project: Project, again: str) -> Run:
    """The run that `--again` means."""
    if again != LATEST:
        return lookup.named(project.journal, again)
    if not (latest := lookup.latest(project.journal, labels.reviewed_in(project.root))):
        raise Refused("This work tree has no earlier review to continue. Leave out --again.")
    return latest


def _earlier(project: Project, request: ReviewRequest, again: str | None, live: bool) -> Run | None:
    if again:
        return named(project, again)
    own = lookup.latest(project.journal, labels.of_session(request.caller.id)) if live else None
    return own if own and another_round.is_meant(own, request) else None


def _require_something(changed: list[Change], secrets: list[str], target: Target, focus: str) -> None:
    shown = [name for change in changed for name in (change.path, change.old_path) if name]
    if path := inputs.uncovered(target["paths"], shown):
        raise Refused(
            f"There is nothing to review in {path}: it is missing, unchanged, ignored by git or secret."
        )
    if all(change.binary for change in changed) and not (focus and target["kind"] != "change"):
        names = ", ".join([*shown, *secrets][:10])
        only = f" Only binary, encrypted or secret files have changed: {names}." if names else ""
        raise Refused(f"There is nothing to review.{only} Name a base, commits or files.")


def _triggers(target: Target, changed: list[Change]) -> list[str]:
    return risk.triggers(changed) if target["kind"] == "change" else []


def critique(project: Project, starter: Starter, subject: Subject, name: str | None) -> Run:
    """A session's request for a review. With no subject, in a run that writes, it is that run's next pass."""
    caller = starter.caller
    if subject == Subject(subject.focus) and (run := session_steps.writing(project, caller, name)):
        if starter.asked():
            raise Refused(f"{run['id']} chose its critic and assurance when it started. Leave those out.")
        told = _briefed(starter)
        if (focus := inputs.within_limit(subject.focus, "The focus").strip()) not in ("", run["focus"]):
            told.append(("focused", Focused(text=focus)))
        if told:
            steering.require_live(run)
            with project.journal.write() as tx:
                run = record(project, tx, run["id"], told)
        job = job_for(run, caller.id)
        writes = job is not None and job["step"] == "write"
        return session_steps.finish_writing(project, caller, run, None, None) if writes else run
    if name and lookup.named(project.journal, name)["mode"] in table.WRITE_MODES:
        name = None
    return start_review(project, starter, subject, name)


@memory.for_one_job()
def start_review(
    project: Project, starter: Starter, subject: Subject, again: str | None = None, attended: bool = True
) -> Run:
    """`again` names a review to continue. A session's own unfinished review is continued by default.

    With no human `attended`, a risk trigger is reported, and stops nothing.
    """
    repo = repos.untouched(project)
    status, focus = branches.status(repo), inputs.within_limit(subject.focus, "The focus").strip()
    paths = sorted(inputs.relative(project.root, path) for path in subject.paths)
    target: Target = {
        **whole_change(),
        "kind": subject.kind or "change",
        "paths": paths,
        "base": subject.base,
        "branch": subject.branch,
        "commits": subject.commits,
    }
    request = ReviewRequest(
        starter.caller, str(project.root), status.branch, target, subject.kind, starter.settings
    )
    if earlier := _earlier(project, request, again, starter.live):
        another_round.require_continuable(
            earlier, request, Path(earlier["root"]).exists(), starter.wants_other_agents(earlier)
        )
        # A session is told its next step. An exit status would be taken for the files as they are now.
        if starter.live and not earlier["ended"]:
            return earlier
        tip = status.head if earlier["target"]["in_work_tree"] else earlier["target"]["branch"]
        last = git.lookup(repo, tip) if tip and earlier["base"] else None
        told = intent_of(repo, starter, subject, earlier["base"], last)
        return _ask_again(project, request, earlier, focus or earlier["goal"], status, attended, told)

    first, last = ends(repo, subject, status)
    # A fix to a commit of the checked-out branch lands in the work tree, so later rounds look there.
    target["in_work_tree"] = last is None or (not subject.branch and git.contains(repo, "HEAD", last))
    tree, secrets = Snapshot(git.tree_of(repo, last), []) if last else snapshot(repo, with_unrelated=True)
    base_tree = git.tree_of(repo, first)
    changed = changes(repo, base_tree, tree, paths)
    _require_something(changed, secrets, target, focus)
    wanted = (tree, base_tree, focus, target, starter.caller.id if starter.live else None)

    def is_same(run: Run) -> bool:
        return (run["tree"], run["base_tree"], run["goal"], run["target"], run["holder"]) == wanted

    if joined := under_way(project.journal, project.root, "review", starter.asked(), is_same):
        return joined
    since = subject.base and f"everything since {subject.base}"
    name = subject.branch or subject.commits or ", ".join(paths) or since or "uncommitted work"
    started: Opening = {
        **opening(project, starter, config.load(project.root), "review", name, focus),
        "tree": tree,
        "base": first,
        "base_tree": base_tree,
        "target": target,
        "secrets": secrets,
        "branch": status.branch,
        "inspection": only_triggers(tree, _triggers(target, changed)),
    }
    if started["settings"]["elevated"] == "ask" and not attended:
        started["settings"]["elevated"] = "off"
    told = intent_of(repo, starter, subject, first, last or (first and status.head))
    with project.journal.write() as tx:
        return begin(project, tx, started, *told)


def _ask_again(
    project: Project,
    request: ReviewRequest,
    run: Run,
    goal: str,
    status: branches.Status,
    attended: bool,
    told: list[RunFact],
) -> Run:
    repo, target = repos.repo_of(project, run), run["target"]
    if target["in_work_tree"]:
        tree, secrets = snapshot(repo, with_unrelated=True)
    else:
        asked = Subject(base=target["base"], branch=target["branch"], commits=target["commits"])
        tree, secrets = git.tree_of(repo, ends(repo, asked, status)[1]), []
    if not another_round.is_due(run, request, tree, goal):
        return run
    triggers = _triggers(target, changes(repo, run["base_tree"], tree, target["paths"]))
    work = Resubmitted(tree=tree, secrets=secrets, goal=goal, triggers=triggers)
    tree_lost = not git.lookup(repo, f"{run['tree']}^{{tree}}")
    with project.journal.write() as tx:
        if (now := lookup.named(tx, run["id"]))["seq"] != run["seq"]:
            return now
        next_round = another_round.begin(run, request, work, attended, tree_lost)
        return record(project, tx, run["id"], [*told, *next_round])
