"""Starting a run. Whatever can be refused is refused here, before anything is written or paid for."""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from graphcycle.app import config, inputs, lookup, seating
from graphcycle.app.commit_run import record
from graphcycle.app.config import Config
from graphcycle.app.project import Project
from graphcycle.app.runs import checks, given_work, plan_file, repos
from graphcycle.app.seating import Wishes
from graphcycle.errors import Refused
from graphcycle.journal.store import Reader, Transaction
from graphcycle.rules.board.names import LOOP
from graphcycle.rules.checks import CheckKind
from graphcycle.rules.identity import Caller
from graphcycle.rules.permissions import require_human
from graphcycle.rules.run import labels
from graphcycle.rules.run.facts import Opening, RunFact
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.nodes.reviewing import ELEVATED_PASSES
from graphcycle.rules.run.replies import Criterion
from graphcycle.rules.run.requests import starting
from graphcycle.rules.run.seats import LENSES
from graphcycle.rules.run.shapes import Settings, SettingsChange, only_triggers, whole_change
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.table import Mode
from graphcycle.workspace import rule_files
from graphcycle.workspace.git import Repo, base_branch, contains, folders, has_commit, read, resolve, tree_of
from graphcycle.workspace.git.blends import with_files
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.processes import memory
from graphcycle.workspace.secrets.masking import masked, require_none_in_commands
from graphcycle.workspace.versions import branches

PASSES = 3
STREAK = 2
READ_WHOLE = 200


class Starter(NamedTuple):
    """Who starts a run, and what they ask for in any mode."""

    caller: Caller
    live: bool = False
    """Whether the caller is a session that can take steps."""
    wishes: Wishes = Wishes()
    settings: SettingsChange = SettingsChange()
    briefing: str = ""
    """What a session says that its change is for."""

    def asked(self, **more: object) -> dict[str, object]:
        """The options given, as the journal stores them."""
        given = {"agents": self.wishes.agents(), **self.settings, **more}
        stored: dict[str, object] = json.loads(
            json.dumps({name: value for name, value in given.items() if value})
        )
        return stored

    def wants_other_agents(self, run: Run) -> bool:
        named = self.wishes.agents()
        return bool(named) and named != run["asked"].get("agents")


class Work(NamedTuple):
    goal: str = ""
    mode: Mode = "full"
    criteria: Sequence[Criterion] = ()
    scope: Sequence[str] = ()
    checks: Mapping[CheckKind, list[str]] = {}
    worktree: bool = False
    name: str | None = None
    plan: str | None = None
    """An approved plan to follow."""
    task: str | None = None
    setup: bool = False
    """Run the project's setup commands first, as in a new worktree."""
    base_branch: str | None = None
    """The branch to start from, and to deliver to."""
    onto: str | None = None
    """The branch to deliver to, for work that has begun already."""
    base: str | None = None
    """The commit to judge the work against, if the branch already holds some of the work."""
    environment: str | None = None
    """An earlier run's, so that what its writer left under ignored names does not count."""


def opening(
    project: Project, starter: Starter, settings: Config, mode: Mode, name: str, goal: str
) -> Opening:
    """With what all modes share filled in."""
    if os.environ.get("GRAPHCYCLE_WORKER"):
        raise Refused("A run cannot be started from inside another run's agent or check.")
    seats = seating.fill(settings, mode, starter.caller.host if starter.live else "", starter.wishes)
    limits, runs = settings.user.limits, settings.user.runs
    elevated = starter.settings["elevated"] if "elevated" in starter.settings else runs.elevated
    if mode == "plan":
        elevated = "off"
    if "lens-1" not in seats and elevated == "on":
        raise Refused(
            "Elevated assurance needs reviewers that start cold. Install claude or codex, or name a critic."
        )
    seating.require_ready(
        {role: seat for role, seat in seats.items() if elevated == "on" or role not in LENSES}, project.root
    )
    passes = limits.passes or (ELEVATED_PASSES if elevated == "on" else PASSES)
    chosen = Settings(
        passes={"review": limits.review_rounds, "plan": limits.plan_rounds}.get(mode, passes),
        calls=limits.calls,
        spend=limits.spend,
        gate_failures=limits.gate_failures,
        streak=STREAK,
        check_timeout=settings.project.checks.timeout,
        approve_spec=runs.approve_spec,
        criteria_trusted=False,
        elevated=elevated,
        confined=checks.confined(project, for_task=starter.caller.host == LOOP),
        internet=checks.has_internet(project, for_task=starter.caller.host == LOOP),
        kept_confined=checks.remembered(project)["kept_confined"],
        probe_seconds=limits.probe_seconds,
    )
    return {
        "mode": mode,
        "name": name,
        "goal": goal,
        "branch": None,
        "next_branch": None,
        "base": None,
        "base_tree": "",
        "tree": "",
        "secrets": [],
        "task": None,
        "target": whole_change(),
        "plan": None,
        "planning": None,
        "checks": {},
        "setup": [],
        "environment": None,
        "spec": None,
        "inspection": only_triggers("", []),
        "edited": False,
        "root": str(project.root),
        "origin": str(project.root),
        "house_rules": rule_files.untracked(Repo(project.root)),
        "settings": {**chosen, **starter.settings, "elevated": elevated if "lens-1" in seats else "off"},
        "asked": starter.asked(),
        "seats": seats,
        "spares": seating.spares(settings),
        "holder": starter.caller.id if starter.live else None,
        "holders": [] if starter.caller.human or starter.caller.host == LOOP else [starter.caller.id],
    }


def under_way(
    reader: Reader, root: Path, mode: Mode, asked: Mapping[str, object], is_same: Callable[[Run], bool]
) -> Run | None:
    """The live run that a repeated request means."""
    here = (run for run in reader.find(RUN, labels.LIVE) if (run["origin"], run["mode"]) == (str(root), mode))
    return next((run for run in here if is_same(run) and starting.has_options(run, asked)), None)


def begin(project: Project, tx: Transaction, started: Opening, *more: RunFact) -> Run:
    return record(project, tx, tx.next_key(RUN, "R"), [("started", started), *more])


def require_free(reader: Reader, root: Path) -> None:
    if other := lookup.latest(reader, labels.writing_in(root)):
        raise Refused(
            f"{other['id']} ({other['name']}) is already writing in this work tree. "
            "Resume or cancel it, or use --worktree."
        )


def _here(project: Project, started: Opening) -> Opening:
    """An approved plan's own file is committed with the work, but is no part of the change."""
    repo = Repo(project.root)
    base_tree, plan = tree_of(repo, "HEAD"), started["plan"]["path"] if started["plan"] else None
    given = given_work.taken(repo, base_tree, started["goal"], lambda path: path == plan)
    if plan:
        base_tree = with_files(repo, base_tree, {plan: read(repo, given.tree, plan)})
    return given_work.built_upon(project, repo, started, base_tree, given)


def _elsewhere(project: Project, started: Opening) -> Opening:
    repo = Repo(project.root)
    tree, remarks = tree_of(repo, started["base"]), given_work.not_taken(repos.untouched(project))
    return {**started, "base_tree": tree, "tree": tree, "target": {**started["target"], "remarks": remarks}}


def _run_below(project: Project, repo: Repo, branch: str | None) -> Run | None:
    """The last to commit to this branch, which may have had another name. The default one is the user's."""
    if on_branch := lookup.latest(project.journal, labels.committed_to(branch)):
        return on_branch
    last = lookup.latest(project.journal, labels.wrote_in(repo.root))
    is_at_tip = last and last["checkpoints"] and last["checkpoints"][-1]["commit"] == resolve(repo, "HEAD")
    return last if is_at_tip and branch != base_branch.default_name(repo) else None


def on_unapproved(project: Project, started: Opening) -> Opening:
    repo = Repo(Path(started["root"]))
    earlier = _run_below(project, repo, started["branch"])
    if earlier is None or earlier["ended"] == "done":
        return started
    first = earlier["checkpoints"][0]["commit"]
    if not (has_commit(repo, first) and contains(repo, "HEAD", first)):
        return started
    # Its writer may have left rules under ignored names.
    started["house_rules"] = earlier["house_rules"]
    return starting.on_unapproved(started, earlier, tree_of(repo, earlier["base"]))


def _tidied(criterion: Criterion) -> Criterion:
    check = (criterion["check"] or "").strip()
    return Criterion(text=inputs.canonical(criterion["text"], "A criterion"), check=check or None)


def _as_refactor(repo: Repo, started: Opening, scope: Sequence[str]) -> Opening:
    paths = [inputs.relative(repo.root, path) for path in scope]
    files = changed_paths(repo, tree_of(repo, None), started["tree"])
    if missing := inputs.uncovered(paths, files):
        raise Refused(f"There is no {missing} to refactor. Name committed files or folders.")
    if not paths and len(files) > READ_WHOLE:
        raise Refused(
            f"This project has over {READ_WHOLE} files. Give the scope: the files or folders to refactor."
        )
    tests = started["checks"]["test"]
    if not tests["commands"] and not tests["candidates"]:
        tests["commands"] = []
    return {**started, "target": {**started["target"], "kind": "refactor", "paths": paths or ["."]}}


@memory.for_one_job()
def start_work(project: Project, starter: Starter, work: Work) -> Run:
    """A full or refactor run."""
    if [] in work.checks.values():
        require_human(starter.caller, "opt out of a check")
    approved = plan_file.approved(project, work.plan) if work.plan else None
    plan = approved.plan if approved else None
    goal = inputs.canonical(work.goal or (approved.requirement if approved else ""), "The goal")
    goal = masked(goal, project.root)  # Before it names a branch.
    asked = starter.asked(
        criteria=work.criteria,
        scope=work.scope,
        checks=dict(work.checks),
        plan=work.plan,
        base=work.base_branch,
    )

    def is_same(run: Run) -> bool:
        return (run["goal"], run["task"]) == (goal, work.task)

    if again := under_way(project.journal, project.root, work.mode, asked, is_same):
        return again
    repo, settings = Repo(project.root), config.load(project.root)
    status = branches.status(repo)
    delivered_to = base_branch.find(repo, work.base_branch) if work.base_branch else None
    onto = delivered_to.name if delivered_to else work.onto or base_branch.long_lived(repo)
    first_commit = base_branch.furthest(repo, delivered_to.copies) if delivered_to else status.head
    in_worktree = work.worktree or first_commit != status.head
    given_work.require_a_start(status._replace(head=first_commit), in_worktree)
    if not in_worktree:
        require_free(project.journal, project.root)
    name = inputs.slug(work.name or (plan["name"] if plan else goal))
    started: Opening = {
        **opening(project, starter, settings, work.mode, name, goal),
        "asked": asked,
        "task": work.task,
        "checks": checks.resolve(project, settings, work.checks, starter.caller.human),
        "branch": status.branch,
        "base": first_commit,
        "environment": work.environment,
        "plan": plan,
        "setup": settings.project.checks.setup if in_worktree or work.setup else [],
        "target": {**whole_change(), "base": onto},
    }
    started["spec"] = starting.first_spec(started, list(map(_tidied, work.criteria)), work.scope)
    require_none_in_commands(project.root, started)  # Before a worktree is made for it.
    started = _elsewhere(project, started) if in_worktree else _here(project, started)
    if work.mode == "refactor":
        started = _as_refactor(repo, started, work.scope)
    if work.base:
        started["base"], started["base_tree"] = work.base, tree_of(repo, work.base)
        # The user's own rules are not in a task's worktree, where an earlier writer may have left some.
        started["house_rules"] = rule_files.untracked(Repo(folders(repo).main_tree or repo.root))
    elif not delivered_to:
        started = on_unapproved(project, started)
    if in_worktree:
        root, started["branch"] = branches.add_worktree(
            repo,
            f"graph/{name}",
            str(first_commit),
            lambda left: not project.journal.count(RUN, labels.wrote_in(left)),
        )
        started["root"] = str(root)
    with project.journal.write() as tx:
        if again := under_way(tx, project.root, work.mode, asked, is_same):
            return again
        require_free(tx, Path(started["root"]))
        if not in_worktree and (delivered_to or status.branch in (None, status.default_branch, onto)):
            started["branch"] = branches.create_branch(repo, f"graph/{name}")
        return begin(project, tx, started)
