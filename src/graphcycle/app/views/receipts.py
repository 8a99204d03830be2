"""A receipt: what was shown about a tree, and whether that is still the tree."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from graphcycle.app import bundles, lookup
from graphcycle.app.project import Project
from graphcycle.app.runs import repos
from graphcycle.app.views.receipt_shapes import (
    CheckEntry,
    ChecksEntry,
    CriterionEntry,
    ExperimentsEntry,
    FindingEntry,
    MaybeWaived,
    NoReceipt,
    PlanEntry,
    Receipt,
    ReviewEntry,
)
from graphcycle.errors import Refused
from graphcycle.rules.calls import cost_in_words
from graphcycle.rules.checks import CheckKind, Waiver
from graphcycle.rules.lengths import counted, some_of
from graphcycle.rules.run import findings, labels, proof, repros, shown
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.replies import Criterion
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.table import WRITE_MODES
from graphcycle.workspace import git
from graphcycle.workspace.git import Repo, tree_of
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.versions.snapshot import snapshot

MOST_LISTED = 20


def _waiver(run: Run, what: Literal["gate", "tests"], command: str | None) -> MaybeWaived:
    result = proof.result_of(run, what, command) if command else None
    waiver = proof.waiver_of(run, result) if result else None
    return MaybeWaived(by=waiver["by"], reason=waiver["reason"]) if waiver else {}


def _check(run: Run, command: str, what: Literal["gate", "tests"]) -> CheckEntry:
    result = proof.result_of(run, what, command)
    status = proof.standing(run, result) if result else None
    excused = result["excused"] if result and "excused" in result else []
    return {
        "command": command,
        "status": status or "not run",
        "excused": excused,
        **_waiver(run, what, command),
    }


def _checks(run: Run, kind: CheckKind, what: Literal["gate", "tests"]) -> ChecksEntry:
    checks = [_check(run, command, what) for command in proof.commands(run, kind)]
    for check in checks:
        if check["status"] == "not run" and check["command"] not in proof.due(run, kind):
            check["status"] = "not needed"
    return ChecksEntry(checks=checks, opt_out=run["checks"][kind]["opt_out"])


def _criterion(run: Run, criterion: Criterion) -> CriterionEntry:
    status = shown.criterion_status(run, criterion)
    return {**criterion, "status": status, **_waiver(run, "tests", criterion["check"])}


def _experiments(run: Run) -> ExperimentsEntry | None:
    found, probed = proof.experiments(run), proof.probed(run)
    if found is None:
        return None
    return ExperimentsEntry(
        per_test=found["per_test"],
        showing=found["showing"],
        showing_count=found["showing_count"],
        still_passing=found["still_passing"],
        losses=found["losses"],
        loss_count=found["loss_count"],
        probes_run=probed["tried"] if probed else 0,
        probes_not_run=probed["untried"] if probed else 0,
    )


def _review(run: Run) -> ReviewEntry | None:
    if not (review := proof.reviewed(run)):
        return None
    return ReviewEntry(
        rounds=run["round"],
        elevated=run["lensed"],
        tree=review["tree"],
        summary=review["summary"],
        left_out=review["left_out"],
    )


def _finding(run: Run, finding: Finding) -> FindingEntry:
    history = finding["history"]
    return FindingEntry(
        id=finding["id"],
        title=finding["title"],
        status=findings.status(finding),
        by=findings.signature(history[-1]) if history else None,
        reason=findings.why_set_aside(finding),
        reproduced=repros.reproduced(run, finding),
    )


def _staleness(project: Project, run: Run, commit: str | None) -> list[str]:
    repo = repos.seen_by(project, run)
    if not commit and repo.root != Path(run["root"]):
        # Its work tree has gone, so its branch stands for it, and not whatever files are here.
        commit = bundles.bring_run(project, run) or git.lookup(repo, f"refs/heads/{run['branch']}")
        if not commit:
            return [f"its work tree and its branch, {run['branch']}, have gone"]
    tree = tree_of(Repo(repo.root), commit) if commit else snapshot(repo).tree
    if tree == run["tree"]:
        return []
    paths = changed_paths(repo, run["tree"], tree)
    return [f"changed since: {some_of(paths, 10)}"]


def receipt(project: Project, run: Run, commit: str | None = None) -> Receipt:
    """Fresh only while it names the work tree as it is now or, if given, that commit."""
    if run["mode"] not in WRITE_MODES:
        raise Refused(f"{run['id']} is a {run['mode']} run, which runs no checks and so has no receipt.")
    unfinished = [] if run["ended"] == "done" else [f"{run['id']} is not done"]
    problems = unfinished + proof.gaps(run) + _staleness(project, run, commit)
    plan, probed = run["plan"], proof.probed(run)
    return Receipt(
        run=run["id"],
        fresh=not problems,
        problems=problems,
        shown=shown.summary(run),
        goal=run["goal"],
        branch=run["branch"],
        base=run["base"],
        tree=run["tree"],
        spec_hash=run["spec_hash"],
        plan=PlanEntry(run=plan["run"], name=plan["name"], path=plan["path"], hash=plan["hash"])
        if plan
        else None,
        criteria=[_criterion(run, criterion) for criterion in proof.criteria(run)],
        gate=_checks(run, "gate", "gate"),
        tests=_checks(run, "test", "tests"),
        experiments=_experiments(run),
        unpinned=probed["unpinned"] if probed else [],
        new_packages=proof.new_packages(run),
        review=_review(run),
        findings=[_finding(run, finding) for finding in run["findings"]],
        confined=run["settings"]["confined"],
        internet=run["settings"]["internet"] or not run["settings"]["confined"],
        in_place=run["in_place"],
        independence=proof.independence(run),
        cost=proof.cost(run),
    )


def current(project: Project, name: str | None, commit: str | None = None) -> Receipt | NoReceipt:
    """The named run's receipt; else that of the finished run that names this tree, or of the latest."""
    if name:
        return receipt(project, lookup.named(project.journal, name), commit)
    repo = repos.untouched(project)
    tree = tree_of(repo, commit) if commit else snapshot(repo).tree
    journal = project.journal
    run = lookup.latest(journal, labels.proves(tree)) or lookup.latest(journal, labels.wrote_in(project.root))
    if run is None:
        return NoReceipt(run=None, fresh=False, problems=["no run has checked this work tree"])
    return receipt(project, {**run, "root": str(project.root)}, commit)


def _by_whom(entry: MaybeWaived | Waiver) -> str:
    return f" by {entry['by']}: {entry['reason'] or 'no reason given'}" if "by" in entry else ""


def _proof_lines(proved: Receipt) -> Iterator[str]:
    for criterion in proved["criteria"]:
        yield f"Criterion: {criterion['text']}: {criterion['status']}{_by_whom(criterion)}"
    for name, checks in (("Gate", proved["gate"]), ("Tests", proved["tests"])):
        for check in checks["checks"]:
            yield f"{name}: {check['command']}: {check['status']}{_by_whom(check)}"
            if check["excused"]:
                yield f"  fail on the base too: {some_of(check['excused'], MOST_LISTED)}"
        if checks["opt_out"]:
            yield f"{name}: none, opted out{_by_whom(checks['opt_out'])}"
    if proved["experiments"] and (showing := proved["experiments"]["showing"]):
        yield f"  fail without the change: {some_of(showing, MOST_LISTED)}"
    if places := [f"{line['path']}:{line['line']}" for line in proved["unpinned"]]:
        yield f"Unpinned: {some_of(places, MOST_LISTED)}"


def _review_lines(proved: Receipt) -> Iterator[str]:
    if review := proved["review"]:
        depth = "elevated, " if review["elevated"] else ""
        yield f"Review: {depth}{counted(review['rounds'], 'round')}; {proved['independence']}"
        yield from (f"  left out: {path} ({why})" for path, why in review["left_out"].items())
    for finding in proved["findings"]:
        yield f"  {finding['id']} {finding['status']} ({finding['by'] or 'no ruling'}): {finding['title']}"
        if finding["reason"]:
            yield f"    because: {' '.join(finding['reason'].split())}"


def lines(proved: Receipt | NoReceipt) -> list[str]:
    """The receipt in words, for a terminal or a pull request."""
    said = [f"Receipt: {'fresh' if proved['fresh'] else 'stale'}"]
    said += [f"  {problem}" for problem in proved["problems"]]
    if proved["run"] is None:
        return said
    said.append(f"Shown: {proved['shown']}")
    said += [f"Run: {proved['run']} on {proved['branch']}", f"Tree: {proved['tree']}"]
    said.append(f"Base: {proved['base']} (no review covers what came before)")
    if plan := proved["plan"]:
        said.append(f"Plan: {plan['path']} ({plan['run']}, {plan['hash'][:12]})")
    said += [*_proof_lines(proved), *_review_lines(proved)]
    if not proved["confined"]:
        said.append("Checks ran without a sandbox.")
    elif proved["internet"]:
        said.append("Checks could reach the internet.")
    if proved["in_place"]:
        said.append(f"Checks ran in the work tree, since {proved['in_place']}")
    return [*said, f"Cost: {cost_in_words(proved['cost'])}"]
