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


def _completed(kind: str, data: Json, run: Run | None) -> tuple[str, Json]:
    match kind:
        case "started":
            data = _opening(data)
        case "scheduled":
            data = {"jobs": [_job(job) for job in data["jobs"]]}
        case "finished" if run:
            data = _finished(data, run)
        case "claimed":
            data = {"job": None, **data}
        case "raised":
            data = {**data, "finding": {"fix": "", **data["finding"]}}
        case "witnessed" if "results" in data:
            results = [{"status": 1, "seconds": 0, **result} for result in data["results"]]
            data = {"visit": -1, **data, "results": results}
        case "witnessed":
            data = {"visit": -1, "lenses": False, **data}
        case "asked":
            options = [
                {**option, "then": [_named(*fact) for fact in option["then"]]}
                for option in data["question"]["options"]
            ]
            data = {**data, "question": {**data["question"], "options": options}}
    return kind, data


def _opening(data: Json) -> Json:
    unset = dict.fromkeys(("branch", "base", "task", "plan", "planning", "holder", "spec"))
    empty = {"secrets": [], "setup": [], "checks": {}, "spares": {}, "asked": {}, "edited": False}
    opening = {**unset, **empty, "target": {}, "inspection": {}, **data}
    if opening["mode"] == "plan" and opening["plan"]:
        opening["plan"], opening["planning"] = None, opening["plan"]
    opening["target"] = {**whole_change(), **opening["target"]}
    opening["inspection"] = _inspection(opening["inspection"])
    return opening


def _inspection(inspection: Json) -> Json:
    whole = {**only_triggers("", []), **inspection}
    return {**whole, "problems": [{"path": None, "line": None, **found} for found in whole["problems"]]}


def _job(job: Json) -> Json:
    return {**job, "given": {**NOTHING_GIVEN, **job["given"]}}


def _finished(data: Json, run: Run) -> Json:
    if "failure" in data:
        return {**data, "failure": {"resets_at": None, **data["failure"]}}
    result = data["result"]
    match data["job"]["step"]:
        case "triage":
            result = {"changed": [], **result}
        case "inspect":
            result = _inspection(result)
        case "baseline" if "base_tree" not in result:
            unrun = {"no_sandbox": False, "setup": [], "tests": [], "results": [], "changed": []}
            base = {"base": run["base"], "base_tree": run["base_tree"], **result.get("base", {})}
            result = {**unrun, "tree": run["tree"], **result, **base}
    return {**data, "result": result}


def _named(kind: str, data: Json) -> list[object]:
    """An option of a question that is still open must not append a patch."""
    if kind != PATCH:
        return [kind, data]
    match data["fields"]:
        case {"setup": _}:
            return ["setup_skipped", {}]
        case {"gate_failures": _}:
            return ["gate_tries_reset", {}]
        case {"spec": _}:
            return ["spec_dropped", {}]
        case _:
            return ["evidence_dropped", {"kinds": ["tests"]}]


def patched(run: Run, event: Event[RunFact]) -> Run:
    fields = dict(event.data["fields"])
    if "inspection" in fields:
        fields["inspection"] = _inspection(fields["inspection"])
    if "evidence" in fields:
        kept = fields["evidence"]
        fields["evidence"] = {
            kind: _completed("witnessed", kept[kind], run)[1] if kind in kept else None
            for kind in get_args(EvidenceKind)
        }
    return cast(Run, {**run, **fields})
