"""A run's whole story, from its events."""

import difflib

from graphcycle.app.project import Project
from graphcycle.app.views.freshness import fresh_view
from graphcycle.errors import Refused
from graphcycle.rules import questions
from graphcycle.rules.events import Json
from graphcycle.rules.lengths import counted
from graphcycle.rules.run import findings, proof
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.shapes import Draft
from graphcycle.rules.run.state import Run


def _history(project: Project, run: Run) -> dict[str, list[Json]]:
    told: dict[str, list[Json]] = {"reviews": [], "checks": [], "unusable": [], "timeline": []}
    rounds = 0
    for event in project.journal.events(RUN, run["id"]):
        data = event.data
        if event.kind == "moved":
            told["timeline"].append({**data, "at": event.at})
        elif event.kind == "finished" and "failure" in data:
            told["unusable"].append(
                {"step": data["job"]["step"], **data["failure"], "raw": data.get("raw", "")}
            )
        elif event.kind == "witnessed" and "results" in data:
            told["checks"] += [
                {**result, "what": data["what"], "tree": data["tree"], "at": event.at}
                for result in data["results"]
            ]
        elif event.kind == "witnessed":
            if data["what"] == "review":
                rounds += 1
            told["reviews"].append({**data, "round": rounds, "at": event.at})
    return told


def _plans(run: Run) -> list[Draft]:
    return run["planning"]["rounds"] if run["planning"] else []


def _require_round(run: Run, number: int) -> None:
    last = max([run["round"], *(draft["round"] for draft in _plans(run))])
    if not 1 <= number <= last:
        raise Refused(f"{run['id']} has {counted(last, 'round')}, so there is no round {number}.")


def plan_at(run: Run, number: int | None = None) -> str | None:
    """A round that follows an override reviews the same plan again."""
    return next(
        (draft["plan"] for draft in reversed(_plans(run)) if number is None or draft["round"] <= number), None
    )


def report(project: Project, run: Run, number: int | None = None) -> Json:
    """With a round's `number`: its plan, its review, and the findings that it raised or touched."""
    told, ledger = _history(project, run), run["findings"]
    if number is not None:
        _require_round(run, number)
        told["reviews"] = [review for review in told["reviews"] if review["round"] == number]
        told["checks"] = [
            result
            for result in told["checks"]
            if result["tree"] in (review["tree"] for review in told["reviews"])
        ]
        ledger = [
            finding
            for finding in ledger
            if number in (finding["round"], *(note["round"] for note in finding["history"]))
        ]
    return {
        **fresh_view(project, run),
        **told,
        "goal": run["goal"],
        "spec": run["spec"],
        "spec_hash": run["planning"]["hash"] if _plans(run) and run["planning"] else run["spec_hash"],
        "plan": plan_at(run, number),
        "findings": [{**finding, "status": findings.status(finding)} for finding in ledger],
        "answers": questions.signed_answers(run["questions"]),
        "checkpoints": run["checkpoints"],
        "calls": run["calls"],
        "cost": proof.cost(run),
        "independence": proof.independence(run),
    }


def between(project: Project, run: Run, first: int, second: int) -> str:
    """A unified diff of two rounds' plans or trees."""
    from graphcycle.app.runs import repos
    from graphcycle.workspace.secrets.masking import masked_changes

    for number in (first, second):
        _require_round(run, number)
    if run["mode"] == "plan":
        old, new = ((plan_at(run, number) or "").splitlines() for number in (first, second))
        return "\n".join(difflib.unified_diff(old, new, f"round {first}", f"round {second}", lineterm=""))
    trees = {review["round"]: review["tree"] for review in _history(project, run)["reviews"]}
    return "\n".join(
        f"=== {change.path}\n{change.patch}"
        for change in masked_changes(repos.seen_by(project, run), trees[first], trees[second])
    )
