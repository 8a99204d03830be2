"""A closer look at a run than its report gives: where its time went, and the code that it is about."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

from graphcycle.app import bundles, lookup
from graphcycle.app.project import Project
from graphcycle.app.runs import repos
from graphcycle.errors import Refused
from graphcycle.rules.board.state import Task
from graphcycle.rules.events import Json
from graphcycle.rules.run import findings, proof
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.table import FIRST_NODE, WRITE_MODES
from graphcycle.workspace import git
from graphcycle.workspace.git import Repo, read
from graphcycle.workspace.git.changes import Change
from graphcycle.workspace.git.patches import as_text
from graphcycle.workspace.secrets.masking import masked_changes
from graphcycle.workspace.versions.snapshot import snapshot

AROUND = 3


def outline(project: Project, run: Run) -> Json:
    return {
        **run,
        "state": lookup.state(project, run),
        "verdict": proof.verdict(run),
        "cost": proof.cost(run),
        "open": sum(map(findings.is_open, run["findings"])),
    }


def outlines(project: Project, runs: Iterable[Run]) -> list[Json]:
    """For a list. `verdict` says so if an approval no longer holds."""
    repo = repos.untouched(project)

    @cache
    def tips() -> dict[str, str]:
        listed = git.git(repo, "for-each-ref", "--format=%(refname:strip=2) %(tree)", "refs/heads")
        return dict(line.split(" ") for line in os.fsdecode(listed).splitlines())

    @cache
    def tree_here() -> str:
        return snapshot(repo).tree

    def lapse(run: Run) -> str | None:
        if lookup.successor(project.journal, run):
            return "superseded"
        if run["mode"] not in WRITE_MODES or run["ended"] != "done" or run["far"]:
            return None
        with suppress(Refused):
            now = tree_here() if run["root"] == str(project.root) else tips().get(run["branch"] or "")
            return None if now == run["tree"] else "stale"
        return None

    return [outline(project, run) | {"verdict": lapse(run) or proof.verdict(run)} for run in runs]


def latest_tree(project: Project, run: Run) -> str:
    """With what a writer that is at work, or was cut off, has written since the engine last looked."""
    if run["mode"] in WRITE_MODES and run["node"] == "write" and not run["ended"]:
        with suppress(Refused):
            return snapshot(repos.untouched(project, repos.repo_of(project, run).root)).tree
    return tree_at_hand(project, run)


def _visit(node: str, at: float) -> Json:
    return {"node": node, "at": at, "calls": [], "answers": []}


def timeline(project: Project, run: Run) -> list[Json]:
    """Each visit to a node, with its calls and the human's answers."""
    visits = [_visit(FIRST_NODE[run["mode"]], run["started_at"])]
    for event in project.journal.events(RUN, run["id"]):
        data = event.data
        if event.kind == "moved":
            visits[-1] |= {"outcome": data["outcome"], "seconds": event.at - visits[-1]["at"]}
            visits.append(_visit(data["to"], event.at))
        elif event.kind == "finished" and data.get("call"):
            visits[-1]["calls"].append(data["call"])
        elif event.kind == "answered":
            visits[-1]["answers"].append(data["question"])
    now = run["updated_at"] if run["ended"] else time.time()
    visits[-1] |= {"outcome": None, "seconds": now - visits[-1]["at"]}
    for visit in visits:
        prices = [call["cost_usd"] for call in visit["calls"] if call.get("cost_usd") is not None]
        visit["usd"] = sum(prices) if prices else None
    return visits[:-1] if run["ended"] == "done" else visits


@lru_cache(maxsize=256)
def _around(repo: Repo, tree: str, path: str, line: int) -> list[tuple[int, str]]:
    try:
        text = as_text(read(repo, tree, path) or b"", path)
    except Refused:
        return []
    first = max(1, line - AROUND)
    lines = text.removesuffix("\n").split("\n")[first - 1 : line + AROUND] if text else []
    return [(number, each.removesuffix("\r")) for number, each in enumerate(lines, first)]


def excerpts(project: Project, run: Run) -> dict[str, list[tuple[int, str]]]:
    """By finding, the numbered lines around the one that it cites, in the tree on which it was raised."""
    found, then, repo = {}, None, repos.seen_by(project, run)
    for event in project.journal.events(RUN, run["id"]):
        then = RUN.apply(then, event)
        if event.kind == "raised" and then["tree"] and (raised := then["findings"][-1])["line"]:
            found[raised["id"]] = _around(repo, then["tree"], raised["path"], raised["line"])
    return found


def remains(project: Project, task: Task) -> str | None:
    """The commit that stands for a task's work once its work tree has gone."""
    if not task["worktree"] or Path(task["worktree"]).exists():
        return None
    if task["far"]:
        with suppress(Refused):
            return bundles.bring(project, task["id"])
    return git.lookup(Repo(project.root), f"refs/heads/{task['branch']}") or task["commit"]


def tree_at_hand(project: Project, run: Run) -> str:
    """Its latest tree or, if it is on another machine, that of its last checkpoint."""
    if not run["far"]:
        return run["tree"]
    if not run["checkpoints"]:
        raise Refused(f"Its files are in {run['root']}. Only checkpoints reach other machines.")
    bundles.bring(project, bundles.owner_of(run))
    return run["checkpoints"][-1]["tree"]


@lru_cache(maxsize=4)
def changed(project: Project, old_tree: str, new_tree: str, paths: tuple[str, ...] = ()) -> list[Change]:
    return list(masked_changes(repos.untouched(project), old_tree, new_tree, paths))
