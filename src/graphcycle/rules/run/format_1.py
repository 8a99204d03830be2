"""Reading the events of journal format 1. Events are sealed, so they are never rewritten.

That format left out fields that had nothing to say, and set others with an untyped patch.
"""

from typing import cast, get_args

from graphcycle.rules.events import Event, Json
from graphcycle.rules.run.facts import RunFact
from graphcycle.rules.run.jobs import NOTHING_GIVEN
from graphcycle.rules.run.shapes import EvidenceKind, only_triggers, whole_change
from graphcycle.rules.run.state import Run

PATCH = "recorded"


def completed(event: Event[RunFact], run: Run | None) -> RunFact:
    """The fact with every field that its type has. One of today's is given back as it is."""
    return cast(RunFact, _completed(event.kind, event.data, run))


def _completed(kind: str, data: Json, run: Run | None) -> tuple[str, dict[str, object]]:
    match kind:
        case "started":
            data = _opening(data)
        case "scheduled":
            data = {"jobs": [{**job, "given": {**NOTHING_GIVEN, **job["given"]}} for job in data["jobs"]]}
        case "finished" if run:
            data = _finished(data, run)
        case "claimed":
            data = {"job": None, **data}
        case "raised":
            data = {**data, "finding": {"fix": "", "repro": None, **data["finding"]}}
        case "witnessed" if "results" in data:
            results = [{"status": 1, "seconds": 0, **result} for result in data["results"]]
            data = {"visit": -1, "experiments": None, **data, "results": results}
        case "witnessed":
            data = {"visit": -1, "lenses": False, **data}
        case "asked":
            options = [
                {**option, "then": [_named(*fact) for fact in option["then"]]}
                for option in data["question"]["options"]
            ]
            data = {**data, "question": {**data["question"], "options": options}}
    return kind, data


def _opening(data: Json) -> dict[str, object]:
    unset = dict.fromkeys(
        ("branch", "base", "task", "plan", "planning", "holder", "spec", "environment", "next_branch")
    )
    empty = {"secrets": [], "setup": [], "checks": {}, "spares": {}, "asked": {}, "edited": False}
    opening = {**unset, **empty, "target": {}, "inspection": {}, **data}
    if opening["mode"] == "plan" and opening["plan"]:
        opening["plan"], opening["planning"] = None, opening["plan"]
    if opening["plan"] and "text" not in opening["plan"]:
        opening["plan"] = {**opening["plan"], "text": opening["spec"]["plan"]}
    opening["settings"] = {
        "probe_seconds": 60,
        "internet": False,
        "kept_confined": False,
        **opening["settings"],
    }
    opening["target"] = {**whole_change(), **opening["target"]}
    opening["inspection"] = _inspection(opening["inspection"])
    return opening


def _inspection(inspection: Json) -> dict[str, object]:
    whole = {**only_triggers("", []), **inspection}
    return {**whole, "problems": [{"path": None, "line": None, **found} for found in whole["problems"]]}


def _finished(data: Json, run: Run) -> dict[str, object]:
    if "failure" in data:
        return {**data, "failure": {"resets_at": None, **data["failure"]}}
    result = data["result"]
    match data["job"]["step"]:
        case "tests" if "showing" not in result:
            # With no experiments in it, it is of no use to a run that goes on. The job is done again.
            return {**data, "job": {**data["job"], "visit": -1}}
        case "triage":
            result = {"changed": [], **result}
        case "inspect":
            result = _inspection(result)
        case "critique" | "challenge" | "rebut" | "merge":
            reports = [{"repro": None, **report} for report in result["reply"]["findings"]]
            result = {**result, "reply": {**result["reply"], "findings": reports}}
        case "baseline" if "base_tree" not in result:
            unrun = {"no_sandbox": False, "setup": [], "results": [], "changed": []}
            base = {"base": run["base"], "base_tree": run["base_tree"], **result.get("base", {})}
            uncaptured = {"environment": None, "in_place": None, "base_gate": result.get("results", [])}
            result = {**unrun, **uncaptured, "tree": run["tree"], **result, **base}
            result |= {
                "no_sandbox": "Run `graphcycle doctor`." if result["no_sandbox"] else None,
                "need": None,
            }
    return {**data, "result": result}


def _named(kind: str, data: object) -> list[object]:
    """An option of a question that is still open must not append a patch."""
    if kind != PATCH:
        return [kind, data]
    match data:
        case {"fields": {"setup": _}}:
            return ["setup_skipped", {}]
        case {"fields": {"gate_failures": _}}:
            return ["gate_tries_reset", {}]
        case {"fields": {"spec": _}}:
            return ["spec_dropped", {}]
        case _:
            return ["evidence_dropped", {"kinds": ["tests"]}]


def patched(run: Run, event: Event[RunFact]) -> Run:
    fields = {name: value for name, value in event.data["fields"].items() if name in run}
    if "inspection" in fields:
        fields["inspection"] = _inspection(fields["inspection"])
    if "evidence" in fields:
        kept = fields["evidence"]
        fields["evidence"] = {
            kind: _completed("witnessed", kept[kind], run)[1] if kind in kept else None
            for kind in get_args(EvidenceKind)
        }
    return cast(Run, {**run, **fields})


def excuse_inherited(run: Run) -> None:
    """That release let a failure through if its `marks` were the base's. Such a run's verdict stands."""
    for evidence in (run["evidence"]["gate"], run["evidence"]["tests"]):
        for result in evidence["results"] if evidence else ():
            if "marks" in result:
                result["excused"] = [result["command"]]
