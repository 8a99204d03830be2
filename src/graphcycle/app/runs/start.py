"""Starting a run. Whatever can be refused is refused here, before anything is written or paid for."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from graphcycle.app import config, inputs, lookup, seating
from graphcycle.app.commit_run import record
from graphcycle.app.config import Config
from graphcycle.app.project import Project
from graphcycle.app.runs import checks, house_rules
from graphcycle.app.seating import Wishes
from graphcycle.errors import Refused
from graphcycle.journal.store import Reader, Transaction
from graphcycle.rules.board.task import LOOP
from graphcycle.rules.events import Json
from graphcycle.rules.identity import Caller
from graphcycle.rules.run import proof
from graphcycle.rules.run.nodes.reviewing import ELEVATED_PASSES
from graphcycle.rules.run.seats import LENSES, SESSION
from graphcycle.rules.run.state import RUN, Run, Settings
from graphcycle.rules.run.table import CODE_MODES, WRITE_MODES
from graphcycle.workspace.git import Repo, branches, contains, has_commit, tree_of
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.git.snapshot import snapshot

PASSES = 3
STREAK = 2
READ_WHOLE = 200
MODES_OF = {
    **dict.fromkeys(("criteria", "plan", "gate", "test", "worktree"), WRITE_MODES),
    **dict.fromkeys(("scope", "elevated"), CODE_MODES),
    **dict.fromkeys(("draft", "context"), ("plan",)),
    "name": (*WRITE_MODES, "plan"),
}


class Starter(NamedTuple):
    """Who starts a run, and what they ask for in any mode."""

    caller: Caller
    live: bool = False
    """Whether the caller is a session that can take steps."""
    wishes: Wishes = Wishes()
    settings: Mapping[str, object] = {}

    def asked(self, **more: object) -> Json:
        """The options given, as the journal stores them."""
        given = {"agents": self.wishes.agents(), **self.settings, **more}
        stored: Json = json.loads(json.dumps({name: value for name, value in given.items() if value}))
        return stored

    def wants_other_agents(self, run: Run) -> bool:
        named = self.wishes.agents()
        return bool(named) and named != run["asked"].get("agents")


class Work(NamedTuple):
    goal: str = ""
    mode: str = "full"
    criteria: Sequence[Json] = ()
    scope: Sequence[str] = ()
    checks: Mapping[str, list[str]] = {}
    worktree: bool = False
    name: str | None = None
    plan: str | None = None
    """An approved plan to follow."""
    task: str | None = None
    setup: bool = False
    """Run the project's setup commands first, as in a new worktree."""


def require_of_mode(mode: str, **options: object) -> None:
    stray = [name for name, given in options.items() if given and mode not in MODES_OF[name]]
    if stray:
        belongs = "; ".join(f"`{name}` is for mode {' or '.join(MODES_OF[name])}" for name in stray)
        raise Refused(f"The mode is {mode}, but {belongs}. Leave that out, or change `mode`.")


def opening(project: Project, starter: Starter, settings: Config, mode: str) -> Json:
    """The part of a `started` event that all modes share."""
    if os.environ.get("GRAPHCYCLE_WORKER"):
        raise Refused("A run cannot be started from inside another run's agent or check.")
    seats = seating.fill(settings, mode, starter.caller.host if starter.live else "", starter.wishes)
    limits, runs = settings.user.limits, settings.user.runs
    elevated = str(starter.settings.get("elevated", runs.elevated)) if mode != "plan" else "off"
    if "lens-1" not in seats and elevated == "on":
        raise Refused(
            "Elevated assurance needs reviewers that start cold. Install claude or codex, or name a critic."
        )
    seating.require_ready(
        {name: seat for name, seat in seats.items() if elevated == "on" or name not in LENSES}, project.root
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
        confined=checks.confined(project),
        tolerate_base=False,
    )
    return {
        "mode": mode,
        "root": str(project.root),
        "origin": str(project.root),
        "house_rules": house_rules.in_folder(project.root),
        "settings": {**chosen, **starter.settings, "elevated": elevated if "lens-1" in seats else "off"},
        "asked": starter.asked(),
        "seats": seats,
        "spares": seating.spares(settings),
        "holder": starter.caller.id if starter.live else None,
        "holders": [] if starter.caller.human or starter.caller.host == LOOP else [starter.caller.id],
    }


def under_way(reader: Reader, root: Path, mode: str, asked: Json, **same: object) -> Run | None:
    """The live run that a repeated request means. It must have every option that is asked for."""
    wanted = {"origin": str(root), "mode": mode, **same}
    alike = (run for run in reader.find(RUN, "live") if wanted.items() <= run.items())
    return next((run for run in alike if asked.items() <= run["asked"].items()), None)


def begin(project: Project, tx: Transaction, started: Json) -> Run:
    return record(project, tx, tx.next_key(RUN, "R"), [("started", started)])


def _require_free(reader: Reader, root: Path) -> None:
    if other := lookup.latest(reader, f"writing:{root}"):
        raise Refused(
            f"{other['id']} ({other['name']}) is already writing in this work tree. "
            "Resume or cancel it, or use --worktree."
        )


def _starting_point(repo: Repo, work: Work, plan: Json | None) -> tuple[branches.Status, str]:
    status = branches.status(repo)
    if status.head is None:
        raise Refused(
            "This repository has no commit yet, so there is no base to compare with. Make one first."
        )
    committed = tree_of(repo, status.head)
    if work.worktree:
        return status, committed
    if status.operation:
        raise Refused(f"A {status.operation} is in progress. Finish or abort it, or use --worktree.")
    tree = snapshot(repo).tree
    dirty = (
        [path for path in changed_paths(repo, committed, tree) if not plan or path != plan["path"]]
        if tree != committed
        else []
    )
    if dirty:
        listed = ", ".join(dirty[:5]) + f" and {len(dirty) - 5} more" * (len(dirty) > 5)
        raise Refused(
            f"The work tree has uncommitted changes ({listed}). "
            "Commit or stash them, or use --worktree to work on a separate copy."
        )
    return status, tree


def _unapproved(project: Project, status: branches.Status, started: Json) -> Json:
    """Checkpoints that never passed are no base: a run that builds on them is held to theirs."""
    repo, earlier = Repo(project.root), lookup.latest(project.journal, f"committed:{status.branch}")
    if earlier is None or earlier["ended"] == "done":
        return {}
    first = earlier["checkpoints"][0]["commit"]
    if not (has_commit(repo, first) and contains(repo, "HEAD", first)):
        return {}
    base_tree = tree_of(repo, earlier["base"])
    return {
        "base": earlier["base"],
        "base_tree": base_tree,
        "target": {**started.get("target", {}), "follows": earlier["id"], "writers": proof.writers(earlier)},
        "house_rules": started["house_rules"] | house_rules.as_before(repo, base_tree, started["tree"]),
        "holders": [*started["holders"], *earlier["holders"]],
        "edited": earlier["edited"] or started["tree"] != earlier["written"].get("tree"),
    }


def _spec(work: Work, goal: str, plan: Json | None, arbiter: str) -> Json | None:
    """None leaves it to the arbiter. A session has had its turn: it wrote the arguments."""
    if not (work.criteria or work.scope or plan or arbiter == SESSION or work.mode == "refactor"):
        return None
    criteria = [
        {
            "text": inputs.canonical(each["text"], "A criterion"),
            "check": (each.get("check") or "").strip() or None,
        }
        for each in work.criteria
    ]
    implied = "The approved plan is carried out" if plan else goal.splitlines()[0]
    spec = {
        "goal": goal,
        "criteria": criteria or [{"text": implied, "check": None}],
        "scope": list(work.scope),
    }
    return {**spec, "plan": plan["text"]} if plan else spec


def _to_refactor(repo: Repo, tree: str, scope: Sequence[str]) -> list[str]:
    paths = [inputs.relative(repo.root, each) for each in scope]
    files = changed_paths(repo, tree_of(repo, None), tree)
    if missing := inputs.uncovered(paths, files):
        raise Refused(f"There is no {missing} to refactor. Name committed files or folders.")
    if not paths and len(files) > READ_WHOLE:
        raise Refused(
            f"This project has over {READ_WHOLE} files. Give the scope: the files or folders to refactor."
        )
    return paths or ["."]


def start_work(project: Project, starter: Starter, work: Work) -> Run:
    """A full or refactor run."""
    from graphcycle.app.runs.plans import approved

    plan = approved(project, work.plan) if work.plan else None
    goal = inputs.canonical(work.goal or (plan["requirement"] if plan else ""), "The goal")
    asked = starter.asked(criteria=work.criteria, scope=work.scope, checks=dict(work.checks), plan=work.plan)
    if again := under_way(project.journal, project.root, work.mode, asked, goal=goal, task=work.task):
        return again
    repo, settings = Repo(project.root), config.load(project.root)
    if not work.worktree:
        _require_free(project.journal, project.root)
    started = opening(project, starter, settings, work.mode) | {"asked": asked}
    status, tree = _starting_point(repo, work, plan)
    chosen = checks.resolve(project, settings, dict(work.checks), starter.caller.human)
    if work.mode == "refactor":
        started["target"] = {"kind": "refactor", "paths": _to_refactor(repo, tree, work.scope)}
        if not chosen["test"]["commands"] and not chosen["test"]["candidates"]:
            chosen["test"]["commands"] = []
    name = inputs.slug(work.name or (plan["name"] if plan else goal))
    started |= {"goal": goal, "name": name, "task": work.task, "checks": chosen, "branch": status.branch}
    started |= {
        "base": status.head,
        "base_tree": tree,
        "tree": tree,
        "spec": _spec(work, goal, plan, started["seats"]["arbiter"]["agent"]),
    }
    started["plan"] = plan and {key: plan[key] for key in ("run", "name", "path", "hash")}
    started["setup"] = settings.project.checks.setup if work.worktree or work.setup else []
    if not work.task:
        # A task has a base of its own.
        started |= _unapproved(project, status, started)
    if work.worktree:
        root, branch = branches.add_worktree(
            repo,
            f"graph/{name}",
            str(status.head),
            lambda left: not project.journal.count(RUN, f"wrote:{left}"),
        )
        started |= {"root": str(root), "branch": branch}
    with project.journal.write() as tx:
        if again := under_way(tx, project.root, work.mode, asked, goal=goal, task=work.task):
            return again
        _require_free(tx, Path(str(started["root"])))
        if not work.worktree and status.branch in (None, status.default_branch):
            started["branch"] = branches.create_branch(repo, f"graph/{name}")
        return begin(project, tx, started)
