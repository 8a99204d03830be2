"""Turning critics' replies into ledger entries."""

from graphcycle.rules.events import Fact, Json
from graphcycle.rules.run import findings, proof
from graphcycle.rules.run.findings import ENGINE, Finding
from graphcycle.rules.run.seats import LENSES
from graphcycle.rules.run.state import Run

Reading = tuple[str, Json]
"""A seat, and the result of one of its calls."""
Report = tuple[str, Json]
"""A seat, and a finding as it reported it."""


def _untouched(finding: Finding, readings: list[Reading]) -> bool:
    touched = {path for _, result in readings for path in result.get("touched", ())}
    return finding["path"] not in touched if finding["path"] else not touched


def _survives(run: Run, finding: Finding, readings: list[Reading]) -> str:
    """Where a finding goes when a critic says that it is still there."""
    if run["mode"] == "plan":
        return "fix"
    if finding["stage"] == "resolved":
        return "triage"
    if run["mode"] == "review" and findings.is_open(finding):
        return "fix"
    if findings.last_act(finding) == "disputed" or _untouched(finding, readings):
        return "human"
    return "fix" if findings.is_open(finding) else "triage"


def _rejection(summary: str) -> Json:
    said = {"title": "The approach is wrong", "problem": summary, "evidence": summary}
    return {"severity": "blocker", "path": None, "line": None, **said}


def _adopted(run: Run, reply: Json) -> list[Json]:
    """The engine closes its own findings. A critic who says that one is still there raises it as its own."""
    notes = {each["id"]: each["note"] for each in reply["previous"] if each["status"] == "still_open"}
    return [
        {
            **{name: dict(each)[name] for name in ("severity", "title", "path", "line", "evidence")},
            "problem": notes[each["id"]] or each["problem"],
        }
        for each in run["findings"]
        if each["key"] and each["id"] in notes and not (run["node"] == "rebut" and findings.is_open(each))
    ]


def _reports(run: Run, readings: list[Reading]) -> list[Report]:
    """Every finding reported. A rejection is a blocker in itself, so it can never lead to a pass."""
    reports = []
    for seat, result in readings:
        reply = result["reply"]
        reports += [(seat, each) for each in (*reply["findings"], *_adopted(run, reply))]
        blocks = any(each["severity"] in findings.BLOCKING for each in reply["findings"])
        if reply["verdict"] == "rejected" and not blocks:
            reports.append((seat, _rejection(reply["summary"])))
    return reports


def _repeats(finding: Finding, reports: list[Report]) -> list[Report]:
    return [(seat, report) for seat, report in reports if findings.same_complaint(finding, report)]


def _severity(finding: Finding, again: list[Report]) -> str:
    """The most severe view, unless the human has set it."""
    if any(note["act"] == "severity" for note in finding["history"]):
        return finding["severity"]
    return findings.most_severe(finding["severity"], *(each["severity"] for _, each in again))


def _together(*said: str) -> str:
    return "\n".join(dict.fromkeys(said))


def _earlier(run: Run, finding: Finding, readings: list[Reading], again: list[Report]) -> list[Fact]:
    """The most severe view stands, so closing a finding takes every critic."""
    views = [
        (seat, each)
        for seat, result in readings
        for each in result["reply"]["previous"]
        if each["id"] == finding["id"]
    ]
    standing = [(seat, each["note"]) for seat, each in views if each["status"] == "still_open"]
    standing += [(seat, each["problem"]) for seat, each in again]
    if not standing:
        if not views or not findings.is_open(finding):
            return []
        seat, view = views[0]
        stage = view["status"]
        if stage == "withdrawn" and findings.insisted_on(finding):
            stage = "fix" if run["mode"] == "plan" else "human"
        return [findings.noted(finding, seat, view["status"], view["note"], stage)]
    severity = _severity(finding, again)
    if not findings.is_open(finding) and finding["stage"] != "resolved" and severity not in findings.BLOCKING:
        return []
    act = "still_open" if findings.is_open(finding) else "returned"
    seat, note = standing[0][0], _together(*(note for _, note in standing))
    return [findings.noted(finding, seat, act, note, _survives(run, finding, readings), severity=severity)]


def new_findings(run: Run, readings: list[Reading]) -> list[Fact]:
    """Those that the ledger does not have yet. Lenses' twins are left for the merge to judge."""
    fresh: dict[object, Report] = {}
    for seat, report in _reports(run, readings):
        if not any(findings.same_complaint(known, report) for known in run["findings"]):
            identity = (findings.complaint(report), report["line"], seat in LENSES and seat)
            first_seat, first = fresh.get(identity, (seat, report))
            both = {name: _together(first[name], report[name]) for name in ("problem", "evidence")}
            severity = findings.most_severe(first["severity"], report["severity"])
            fresh[identity] = (first_seat, {**first, **both, "severity": severity})
    stage = "fix" if run["mode"] == "plan" else "triage"
    return [findings.raised(report, seat, stage) for seat, report in fresh.values()]


def _about(run: Run, known: list[Finding], readings: list[Reading]) -> list[Fact]:
    reports = _reports(run, readings)
    theirs = (each for each in known if not each["key"])
    return [fact for each in theirs for fact in _earlier(run, each, readings, _repeats(each, reports))]


def entries(run: Run, readings: list[Reading]) -> list[Fact]:
    return _about(run, run["findings"], readings) + new_findings(run, readings)


def rebuttal(run: Run, result: Json, debated: list[Finding]) -> list[Fact]:
    """It closes only what was debated. A finding that is withdrawn and raised again stands."""
    readings = [("critic", result)]
    reports, views = _reports(run, readings), {each["id"]: each for each in result["reply"]["previous"]}
    facts = []
    for each in filter(findings.is_open, run["findings"]):
        again = _repeats(each, reports)
        if (severity := _severity(each, again)) != each["severity"]:
            note = again[0][1]["problem"]
            facts.append(findings.noted(each, "critic", "graver", note, each["stage"], severity=severity))
        if each in debated and (view := views.get(each["id"])):
            facts.append(findings.rebutted(each, "still_open" if again else view["status"], view["note"]))
    closed = [each for each in run["findings"] if not findings.is_open(each)]
    return facts + _about(run, closed, readings) + new_findings(run, readings)


def _still_there(finding: Finding, evidence: str) -> Fact:
    stage = "human" if findings.last_act(finding) == "disputed" else "fix"
    return findings.noted(finding, ENGINE, "still_open", "It is still there.", stage, evidence=evidence)


def engine_entries(run: Run, tests: list[Json]) -> list[Fact]:
    """The engine raises its own findings and, once their cause has gone, closes them."""
    problems = {f"integrity:{each['key']}": each for each in run["inspection"].get("problems", ())}
    present = {key: each["evidence"] for key, each in problems.items()}
    present |= {f"tests:{each['command']}": each["output"] for each in proof.unproven(run, tests)}
    facts = []
    for finding in run["findings"]:
        key = finding["key"]
        if key and findings.is_open(finding):
            gone = findings.noted(finding, ENGINE, "resolved", "The cause has gone.", "resolved")
            facts.append(_still_there(finding, present[key]) if key in present else gone)
        # A dismissal covers what was seen then, and no more.
        settled = finding["stage"] != "resolved" and finding["evidence"] == present.get(key)
        if findings.is_open(finding) or settled:
            problems.pop(key, None)
    return facts + [
        findings.raised({**each, "severity": "blocker"}, "integrity", key=key)
        for key, each in problems.items()
    ]


def test_finding(result: Json, problem: str, stage: str) -> Fact:
    report = {
        "severity": "blocker",
        "title": f"`{result['command']}` does not pass",
        "problem": problem,
        "evidence": result["output"],
    }
    return findings.raised(report, "tests", stage, key=f"tests:{result['command']}")
