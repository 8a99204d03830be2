"""A receipt: what was shown about a tree, and whether that is still the tree."""

from typing import Literal

from graphcycle.app import lookup
from graphcycle.app.project import Project
from graphcycle.app.runs import repos
from graphcycle.errors import Refused
from graphcycle.rules.calls import cost_in_words
from graphcycle.rules.events import Json
from graphcycle.rules.run import findings, labels, proof
from graphcycle.rules.run.replies import Criterion
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.table import WRITE_MODES
from graphcycle.workspace.git import Repo, tree_of
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.git.snapshot import snapshot

_CRITERION = {"passed": "proven", "inherited": "failed"}


def _check(run: Run, command: str, what: Literal["gate", "tests"]) -> Json:
    result = proof.result_of(run, what, command)
    waiver = run["waivers"].get(proof.waiver_key(run, command))
    return {
        "command": command,
        "status": proof.standing(run, result) if result else "not run",
        **(waiver or {}),
    }


def _criterion(run: Run, criterion: Criterion) -> Json:
    if not criterion["check"]:
        return {**criterion, "status": "unobserved"}
    checked = _check(run, criterion["check"], "tests")
    del checked["command"]
    return {**criterion, **checked, "status": _CRITERION.get(checked["status"], checked["status"])}


def _staleness(project: Project, run: Run, commit: str | None) -> list[str]:
    repo = repos.seen_by(project, run)
    tree = tree_of(Repo(repo.root), commit) if commit else snapshot(repo).tree
    if tree == run["tree"]:
        return []
    paths = changed_paths(repo, run["tree"], tree)
    return [f"changed since: {', '.join(paths[:10])}{' and more' * (len(paths) > 10)}"]


def receipt(project: Project, run: Run, commit: str | None = None) -> Json:
    """Fresh only while it names the work tree as it is now or, if given, that commit."""
    if run["mode"] not in WRITE_MODES:
        raise Refused(f"{run['id']} is a {run['mode']} run, which runs no checks and so has no receipt.")
    unfinished = [] if run["ended"] == "done" else [f"{run['id']} is not done"]
    problems = unfinished + proof.gaps(run) + _staleness(project, run, commit)
    review = proof.reviewed(run)
    checks = {
        "gate": {
            "checks": [_check(run, command, "gate") for command in proof.commands(run, "gate")],
            "opt_out": run["checks"]["gate"]["opt_out"],
        },
        "tests": {
            "checks": [_check(run, command, "tests") for command in proof.commands(run, "test")],
            "opt_out": run["checks"]["test"]["opt_out"],
        },
    }
    return {
        "run": run["id"],
        "fresh": not problems,
        "problems": problems,
        "goal": run["goal"],
        "branch": run["branch"],
        "base": run["base"],
        "tree": run["tree"],
        "spec_hash": run["spec_hash"],
        "plan": run["plan"],
        "criteria": [_criterion(run, each) for each in proof.criteria(run)],
        **checks,
        "review": review
        and {
            "rounds": run["round"],
            "elevated": run["lensed"],
            **{name: review[name] for name in ("tree", "summary", "left_out")},
        },
        "findings": [
            {
                "id": each["id"],
                "title": each["title"],
                "status": findings.status(each),
                "by": each["history"][-1]["by"] if each["history"] else None,
            }
            for each in run["findings"]
        ],
        "confined": run["settings"]["confined"],
        "independence": proof.independence(run),
        "cost": proof.cost(run),
    }


def current(project: Project, name: str | None, commit: str | None = None) -> Json:
    """The named run's receipt; else that of the finished run that names this tree, or of the latest."""
    if name:
        return receipt(project, lookup.named(project.journal, name), commit)
    repo = repos.untouched(project)
    tree = tree_of(repo, commit) if commit else snapshot(repo).tree
    journal = project.journal
    run = lookup.latest(journal, labels.proves(tree)) or lookup.latest(journal, labels.wrote_in(project.root))
    if run is None:
        return {"run": None, "fresh": False, "problems": ["no run has checked this work tree"]}
    return receipt(project, {**run, "root": str(project.root)}, commit)


def lines(shown: Json) -> list[str]:
    """The receipt in words, for a terminal or a pull request."""
    said = [
        f"Receipt: {'fresh' if shown['fresh'] else 'stale'}",
        *(f"  {each}" for each in shown["problems"]),
    ]
    if shown["run"] is None:
        return said

    def waived(entry: Json) -> str:
        return f" by {entry['by']}: {entry['reason'] or 'no reason given'}" if "by" in entry else ""

    said += [f"Run: {shown['run']} on {shown['branch']}", f"Tree: {shown['tree']}"]
    said.append(f"Base: {shown['base']} (no review covers what came before)")
    said += [
        f"Plan: {plan['path']} ({plan['run']}, {plan['hash'][:12]})" for plan in filter(None, [shown["plan"]])
    ]
    said += [f"Criterion: {each['text']}: {each['status']}{waived(each)}" for each in shown["criteria"]]
    for name in ("gate", "tests"):
        said += [
            f"{name.title()}: {each['command']}: {each['status']}{waived(each)}"
            for each in shown[name]["checks"]
        ]
        said += [
            f"{name.title()}: none, opted out{waived(each)}"
            for each in filter(None, [shown[name]["opt_out"]])
        ]
    if review := shown["review"]:
        said.append(
            f"Review: {'elevated, ' * review['elevated']}{review['rounds']} round(s); {shown['independence']}"
        )
        said += [f"  left out: {path} ({why})" for path, why in review["left_out"].items()]
    said += [
        f"  {each['id']} {each['status']} ({each['by'] or 'no ruling'}): {each['title']}"
        for each in shown["findings"]
    ]
    return [
        *said,
        *["Checks ran without a sandbox."] * (not shown["confined"]),
        f"Cost: {cost_in_words(shown['cost'])}",
    ]
