"""Turning what agents reply, and what the engine finds, into entries in the ledger of findings."""

from collections.abc import Collection
from typing import NamedTuple

from graphcycle.rules.checks import CheckResult
from graphcycle.rules.experiments import Experiments
from graphcycle.rules.run import findings, human_word, proof, repros
from graphcycle.rules.run.findings import ENGINE, Act, Finding, LedgerFact, OpenStage, Stage
from graphcycle.rules.run.nodes import experiment_problems
from graphcycle.rules.run.replies import Report, ReviewReply, Severity, Stance, WritersAnswer
from graphcycle.rules.run.seats import LENSES
from graphcycle.rules.run.shapes import Problem
from graphcycle.rules.run.state import Run


class Review(NamedTuple):
    seat: str
    reply: ReviewReply
    touched: Collection[str] = ()
    """The paths that have changed since the review before."""


class Reported(NamedTuple):
    seat: str
    report: Report


def answers(run: Run, given: list[WritersAnswer]) -> list[LedgerFact]:
    """A writer's answer closes nothing: the finding waits for the next review."""
    by_id = {answer["id"]: answer for answer in given}
    return [
        findings.noted(finding, "writer", answer["action"], answer["note"], "review")
        for finding in findings.at(run["findings"], "fix")
        if (answer := by_id.get(finding["id"]))
    ]


def _untouched(finding: Finding, reviews: list[Review]) -> bool:
    touched = {path for review in reviews for path in review.touched}
    return finding["path"] not in touched if finding["path"] else not touched


def _survives(run: Run, finding: Finding, reviews: list[Review]) -> OpenStage:
    """Where a finding goes when a critic says that it is still there."""
    # One that is still to be fixed has not been before a writer yet.
    if run["mode"] == "plan" or finding["stage"] == "fix":
        return "fix"
    if finding["stage"] == "resolved":
        return "triage"
    if run["mode"] == "review" and findings.is_open(finding):
        return "fix"
    if findings.last_act(finding) == "disputed" or _untouched(finding, reviews):
        return "human"
    return "fix" if findings.is_open(finding) else "triage"


def _adopted(run: Run, reply: ReviewReply) -> list[Report]:
    """The engine closes its own findings. A critic who says that one is still there raises it as its own."""
    notes = {stance["id"]: stance["note"] for stance in reply["previous"] if stance["status"] == "still_open"}
    adopted: list[Report] = []
    for finding in run["findings"]:
        under_debate = run["node"] == "rebut" and findings.is_open(finding)
        is_settled = under_debate or human_word.closing_note(finding)
        if finding["key"] and finding["id"] in notes and not is_settled:
            problem = notes[finding["id"]] or finding["problem"]
            report = findings.report(finding["severity"], finding["title"], problem, finding["evidence"])
            adopted.append({**report, "path": finding["path"], "line": finding["line"]})
    return adopted


def _reports(run: Run, reviews: list[Review]) -> list[Reported]:
    """Every finding reported. A rejection is a blocker in itself, so it can never lead to a pass."""
    reports = []
    for seat, reply, _ in reviews:
        reports += [Reported(seat, report) for report in (*reply["findings"], *_adopted(run, reply))]
        blocks = any(report["severity"] in findings.BLOCKING for report in reply["findings"])
        if reply["verdict"] == "rejected" and not blocks:
            rejection = findings.report(
                "blocker", "The approach is wrong", reply["summary"], reply["summary"]
            )
            reports.append(Reported(seat, rejection))
    return reports


def _repeats(finding: Finding, reports: list[Reported]) -> list[Reported]:
    return [reported for reported in reports if findings.same_complaint(finding, reported.report)]


def _severity(finding: Finding, repeats: list[Reported]) -> Severity:
    """The most severe view, unless the human has set it."""
    if any(note["act"] == "severity" for note in finding["history"]):
        return finding["severity"]
    return findings.most_severe(finding["severity"], *(report["severity"] for _, report in repeats))


def _together(*said: str) -> str:
    return "\n".join(dict.fromkeys(said))


def _repro_holds_it_open(run: Run, finding: Finding, stances: list[Stance]) -> bool:
    """A repro can be wrong itself. The writer may say so, and then the critic may withdraw the finding."""
    conceded = findings.last_act(finding) == "disputed" and all(
        stance["status"] == "withdrawn" for stance in stances
    )
    would_be_resolved = findings.is_open(finding) or finding["stage"] == "resolved"
    return would_be_resolved and repros.still_fails(run, finding) and not (stances and conceded)


def _repro_still_fails(finding: Finding) -> LedgerFact:
    act: Act = "still_open" if findings.is_open(finding) else "returned"
    return findings.noted(finding, ENGINE, act, "Its repro still fails.", "fix")


def _earlier(run: Run, finding: Finding, reviews: list[Review], repeats: list[Reported]) -> list[LedgerFact]:
    """The most severe view stands, so closing a finding takes every critic."""
    stances = [
        (review.seat, stance)
        for review in reviews
        for stance in review.reply["previous"]
        if stance["id"] == finding["id"]
    ]
    upholding = [(seat, stance["note"]) for seat, stance in stances if stance["status"] == "still_open"]
    upholding += [(seat, report["problem"]) for seat, report in repeats]
    if not upholding and _repro_holds_it_open(run, finding, [stance for _, stance in stances]):
        return [_repro_still_fails(finding)]
    if not upholding:
        if not stances or not findings.is_open(finding):
            return []
        seat, stance = stances[0]
        stage: Stage = "resolved" if stance["status"] == "resolved" else "withdrawn"
        if stage == "withdrawn" and findings.insisted_on(finding):
            stage = "fix" if run["mode"] == "plan" else "human"
        return [findings.noted(finding, seat, stance["status"], stance["note"], stage)]
    severity = _severity(finding, repeats)
    set_aside = not findings.is_open(finding) and finding["stage"] != "resolved"
    if set_aside and severity not in findings.BLOCKING:
        return []
    act: Act = "still_open" if findings.is_open(finding) else "returned"
    seat, note = upholding[0][0], _together(*(note for _, note in upholding))
    return [findings.noted(finding, seat, act, note, _survives(run, finding, reviews), severity=severity)]


def _joined(first: Report, second: Report) -> Report:
    return {
        **first,
        "severity": findings.most_severe(first["severity"], second["severity"]),
        "problem": _together(first["problem"], second["problem"]),
        "evidence": _together(first["evidence"], second["evidence"]),
        "repro": first["repro"] or second["repro"],
    }


def new_findings(run: Run, reviews: list[Review]) -> list[LedgerFact]:
    """Those that the ledger does not have yet. Lenses' twins are left for the merge to judge."""
    fresh: dict[object, Reported] = {}
    for seat, report in _reports(run, reviews):
        if not any(findings.same_complaint(known, report) for known in run["findings"]):
            identity = (findings.complaint(report), report["line"], seat if seat in LENSES else None)
            first = fresh.get(identity, Reported(seat, report))
            fresh[identity] = Reported(first.seat, _joined(first.report, report))
    stage: OpenStage = "fix" if run["mode"] == "plan" else "triage"
    return [findings.raised(report, seat, stage) for seat, report in fresh.values()]


def _about(run: Run, known: list[Finding], reviews: list[Review]) -> list[LedgerFact]:
    reports = _reports(run, reviews)
    critics_own = (finding for finding in known if not (finding["key"] or human_word.closing_note(finding)))
    return [
        fact
        for finding in critics_own
        for fact in _earlier(run, finding, reviews, _repeats(finding, reports))
    ]


def of_critics(run: Run, reviews: list[Review]) -> list[LedgerFact]:
    return _about(run, run["findings"], reviews) + new_findings(run, reviews)


def rebuttal(run: Run, reply: ReviewReply, debated: list[Finding]) -> list[LedgerFact]:
    """It closes only what was debated. A finding that is withdrawn and raised again stands."""
    reviews = [Review("critic", reply)]
    reports, stances = _reports(run, reviews), {stance["id"]: stance for stance in reply["previous"]}
    facts = []
    for finding in findings.still_open(run["findings"]):
        repeats = _repeats(finding, reports)
        severity = _severity(finding, repeats)
        if severity != finding["severity"]:
            note = repeats[0].report["problem"]
            facts.append(
                findings.noted(finding, "critic", "graver", note, finding["stage"], severity=severity)
            )
        if finding in debated and (stance := stances.get(finding["id"])):
            facts.append(
                findings.rebutted(finding, "still_open" if repeats else stance["status"], stance["note"])
            )
    closed = [finding for finding in run["findings"] if not findings.is_open(finding)]
    return facts + _about(run, closed, reviews) + new_findings(run, reviews)


def _still_there(finding: Finding, evidence: str) -> LedgerFact:
    stage: OpenStage = "human" if findings.last_act(finding) == "disputed" else "fix"
    return findings.noted(finding, ENGINE, "still_open", "It is still there.", stage, evidence=evidence)


def _blocker(problem: Problem) -> Report:
    report = findings.report("blocker", problem["title"], problem["problem"], problem["evidence"])
    return {**report, "path": problem["path"], "line": problem["line"]}


def of_engine(run: Run, tests: Experiments) -> list[LedgerFact]:
    """The engine raises its own findings and, once their cause has gone, closes them."""
    problems = {f"integrity:{problem['key']}": problem for problem in run["inspection"]["problems"]}
    problems |= {
        f"experiments:{problem['key']}": problem for problem in experiment_problems.problems(run, tests)
    }
    present = {key: problem["evidence"] for key, problem in problems.items()}
    present |= {
        f"tests:{result['command']}": result["output"] for result in proof.unproven(run, tests["results"])
    }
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
        findings.raised(_blocker(problem), key.partition(":")[0], key=key)
        for key, problem in problems.items()
    ]


def test_finding(result: CheckResult, problem: str, stage: OpenStage) -> LedgerFact:
    report = findings.report("blocker", f"`{result['command']}` does not pass", problem, result["output"])
    return findings.raised(report, "tests", stage, key=f"tests:{result['command']}")
