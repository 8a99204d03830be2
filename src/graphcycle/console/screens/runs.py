"""Runs: the list, and one run's cycle, findings, changes, checks, plan and receipt."""

from typing import cast

from graphcycle.app import lookup, needs_you
from graphcycle.app.project import Project
from graphcycle.app.runs import steer
from graphcycle.app.views import account, details, receipts, reports
from graphcycle.app.views.receipt_shapes import NoReceipt, Receipt
from graphcycle.app.views.shapes import RunView
from graphcycle.app.watching import progress
from graphcycle.app.watching.log import Log
from graphcycle.console import diffs, drawing
from graphcycle.console.pages import PAGE, Fields, action, limit_of, number, screen
from graphcycle.console.screens import run_actions
from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.run import findings, labels, proof, repros
from graphcycle.rules.run.findings import Override
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.replies import Severity
from graphcycle.rules.run.shown import criterion_status, summary
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.table import WRITE_MODES

ACTIVITY_SHOWN = 8
RULINGS: dict[Override | Severity, str] = {
    **{ruling: ruling.capitalize() for ruling in findings.OVERRIDES},
    **{severity: f"Set severity to {severity}" for severity in findings.SEVERITIES},
}


def listing(project: Project, fields: Fields) -> Json:
    journal, limit = project.journal, limit_of(fields)
    ended = (run for run in journal.find(RUN, limit=limit, newest_first=True) if run["ended"])
    return {
        "live": [details.outline(project, run) for run in journal.find(RUN, labels.LIVE, newest_first=True)],
        "ended": details.outlines(project, ended),
        "more": limit + PAGE if journal.count(RUN) > limit else None,
    }


def _findings(project: Project, run: Run) -> list[Json]:
    excerpts = details.excerpts(project, run)
    shown: list[Json] = [
        {
            **finding,
            "status": findings.status(finding),
            "excerpt": excerpts.get(finding["id"], []),
            "reproduction": repros.in_words(run, finding),
        }
        for finding in run["findings"]
    ]
    return sorted(shown, key=lambda finding: (finding["status"] != "open", finding["id"]))


def changes(project: Project, run: Run, since: str, only: str) -> Json:
    """From the tree `since` to the run's latest."""
    paths = tuple(run["target"]["paths"]) if run["mode"] == "review" else ()
    try:
        changed = details.changed(project, since, details.latest_tree(project, run), paths)
    except Refused as refusal:
        return {"files": [], "trouble": str(refusal)}
    found, probed = _findings(project, run), proof.probed(run)
    files = diffs.files(changed, found, only, probed["unpinned"] if probed else ())
    placed = {
        finding["id"] for file in files for block in file["blocks"] or () for finding in block["findings"]
    }
    return {
        "files": files,
        "trouble": None,
        "elsewhere": [finding for finding in found if finding["id"] not in placed],
        "comments_to": run["id"] if run["mode"] in WRITE_MODES else None,
    }


def _proof(run: Run) -> Json | None:
    if run["mode"] not in WRITE_MODES or not (found := proof.experiments(run)):
        return None
    probed = proof.probed(run)
    return {
        **found,
        "summary": summary(run),
        "criteria": [
            {**criterion, "status": criterion_status(run, criterion)} for criterion in proof.criteria(run)
        ],
        "unpinned": probed["unpinned"] if probed else [],
    }


def _activity(project: Project, run: Run) -> Json | None:
    if lookup.state(project, run) != "running":
        return None
    entries = [entry for entry in Log(project, run["id"]).recent() if entry.words]
    return {"line": progress.line(project, run), "entries": entries[-ACTIVITY_SHOWN:]}


def receipt(project: Project, run: Run, commit: str | None = None) -> Json:
    try:
        shown: Receipt | NoReceipt = receipts.receipt(project, run, commit)
    except Refused as refusal:
        shown = NoReceipt(run=None, fresh=False, problems=[str(refusal)])
    return {"receipt": {**shown, "ended": run["ended"]}}


def _plan(project: Project, run: Run, fields: Fields) -> Json:
    rounds = [draft["round"] for draft in run["planning"]["rounds"]] if run["planning"] else []
    chosen = asked if (asked := number(fields, "round")) in rounds else max(rounds, default=0)
    patch = reports.between(project, run, chosen - 1, chosen) if chosen > 1 else ""
    return {
        "rounds": rounds,
        "chosen": chosen,
        "plan": reports.plan_at(run, chosen),
        "blocks": diffs.blocks("plan.md", patch) if patch else [],
    }


def _tabs(run: Run) -> list[str]:
    if run["mode"] == "plan":
        return ["overview", "plan"]
    return ["overview", "changes", *(["checks", "receipt"] if run["mode"] in WRITE_MODES else [])]


def one(project: Project, fields: Fields) -> Json:
    run = lookup.named(project.journal, fields["run"])
    report, tabs = reports.report(project, run), _tabs(run)
    tab = fields["tab"] if fields["tab"] in tabs else tabs[0]
    shown: Json = {"run": details.outlines(project, [run])[0], "report": report, "tabs": tabs, "tab": tab}
    shown |= {"over": proof.is_over(run), "rulings": RULINGS if proof.takes_overrides(run) else {}}
    if tab == "changes":
        trees = {
            review["round"]: review["tree"] for review in report["reviews"] if review["tree"] != run["tree"]
        }
        since = number(fields, "round")
        shown |= {"rounds": list(trees), "chosen": since}
        return shown | changes(project, run, trees.get(since, run["base_tree"]), fields["file"])
    if tab == "overview":
        return shown | {
            "facts": list(account.facts(cast(RunView, report))),
            "proof": _proof(run),
            "activity": _activity(project, run),
            "questions": needs_you.cards_of(project, run["id"]),
            "findings": [{**finding, "rows": diffs.excerpt(finding)} for finding in _findings(project, run)],
            "timeline": details.timeline(project, run),
            "drawings": {
                name: drawing.drawing(run["mode"], run["node"], report["timeline"], spacing)
                for name, spacing in (("lying", drawing.LYING), ("upright", drawing.UPRIGHT))
            },
        }
    if tab == "plan":
        return shown | _plan(project, run, fields)
    return shown | (receipt(project, run) if tab == "receipt" else {})


def override(project: Project, fields: Fields) -> str:
    finding, ruling = fields["finding"], next((known for known in RULINGS if known == fields["ruling"]), None)
    if ruling is None:
        raise Refused("Choose a ruling.")
    steer.override(project, HUMAN, fields["run"], finding, ruling, fields["reason"], number(fields, "seen"))
    return f"{finding} overridden"


def resume(project: Project, fields: Fields) -> str:
    if fields["stand_in"]:
        run = steer.stand_in(project, HUMAN, lookup.named(project.journal, fields["run"]))
        return f"An agent has taken the seat in {run['id']}"
    return f"{steer.resume(project, HUMAN, fields['run'])['id']} resumed"


def cancel(project: Project, fields: Fields) -> str:
    return f"{steer.cancel(project, HUMAN, fields['run'])['id']} cancelled"


ROUTES = [
    screen("/runs", "runs.html", listing),
    screen("/runs/{run}", "run.html", one),
    action("/runs/{run}/override", override),
    action("/runs/{run}/resume", resume),
    action("/runs/{run}/cancel", cancel),
    *run_actions.ROUTES,
]
