"""What a reply comes to. Where it contradicts itself or an earlier try, the stricter stands."""

import re
from collections.abc import Iterable, Iterator
from typing import get_args

from graphcycle.rules.run import findings
from graphcycle.rules.run.replies import ArbitersRuling, ReviewReply, Stance, StanceStatus, TriageReply
from graphcycle.rules.run.steps import reports, spelling
from graphcycle.rules.run.steps.faults import Assignment
from graphcycle.rules.run.steps.reading import FAULT

UNNAMED = "The critic asked for changes, and named no finding"
NAMES_A_BLOCKER = re.compile(r"(?im)^\W*(blocker|major|critical)[*_]*[]:](?!\W*(no|none|0)\b)")


def of_review(assignment: Assignment, reply: ReviewReply) -> ReviewReply:
    """With what earlier tries at this job held, and the verdict that the findings give."""
    run, job = assignment
    reply = _with_earlier_tries(assignment, _with_its_objection(assignment, reply))
    reported = reply["findings"]
    upheld = {stance["id"] for stance in reply["previous"] if stance["status"] == "still_open"}
    standing = [*reported, *(finding for finding in run["findings"] if finding["id"] in upheld)]
    blocks = any(report["severity"] in findings.BLOCKING for report in standing)
    if reply["verdict"] == "changes_requested" and not blocks and job["step"] != "merge":
        reported, blocks = [*reported, findings.report("major", UNNAMED, reply["summary"], "")], True
    summary = reply["summary"].strip() or "; ".join(report["title"] for report in reported)
    settled: ReviewReply = {**reply, "summary": summary, "findings": reported}
    if reply["verdict"] != "rejected":
        settled["verdict"] = "changes_requested" if blocks else "approved"
    return settled


def salvaged(assignment: Assignment, read: object, blind: bool) -> ReviewReply | None:
    """What must outlast a review that is refused: whatever speaks against the change."""
    match read:
        case {"verdict": verdict, "summary": str(summary), "findings": reported, "previous": list(stances)}:
            is_whole = isinstance(read, dict) and FAULT not in read
        case _:
            return None
    reply = ReviewReply(
        verdict=verdict if verdict in ("changes_requested", "rejected") else "approved",
        summary=summary,
        findings=list(reports.listed_in(reported)),
        previous=[s for s in _readable(stances) if s["status"] == "still_open" or (is_whole and not blind)],
    )
    if is_whole:
        reply = _with_its_objection(assignment, reply)
    if reply["verdict"] == "approved" and (blind or not is_whole):
        reply["summary"] = ""
    return _with_earlier_tries(assignment, reply)


def of_triage(reply: TriageReply) -> TriageReply:
    rulings: dict[str, ArbitersRuling] = {}
    for ruling in reply["rulings"]:
        other = rulings.setdefault(ruling["id"], ruling)
        if spelling.stricter(other["ruling"], ruling["ruling"]) != other["ruling"]:
            rulings[ruling["id"]] = ruling
    return TriageReply(rulings=list(rulings.values()))


def _with_its_objection(assignment: Assignment, reply: ReviewReply) -> ReviewReply:
    """`changes_requested` is left only where no finding accounts for it."""
    run, job = assignment
    known = findings.ids(run["findings"])
    upheld = [stance for stance in reply["previous"] if stance["status"] == "still_open"]
    unknown = [stance["note"] for stance in upheld if stance["id"] not in known]
    # In a debate, the critic may be counting the blockers outside it.
    others = job["step"] == "rebut" and set(findings.ids(findings.blocking(run["findings"]))) - set(
        job["ids"]
    )
    is_explained = reply["findings"] or len(upheld) > len(unknown) or others
    result: ReviewReply = {**reply, "previous": [s for s in reply["previous"] if s["id"] in known]}
    if reply["verdict"] == "rejected":
        return result
    # Of earlier findings, a summary may well say "Blocker: fixed".
    says_so = not reply["previous"] and NAMES_A_BLOCKER.search(reply["summary"])
    if (reply["verdict"] == "changes_requested" or unknown or says_so) and not is_explained:
        return {**result, "verdict": "changes_requested", "summary": "\n".join([reply["summary"], *unknown])}
    return {**result, "verdict": "approved"}


def _with_earlier_tries(assignment: Assignment, reply: ReviewReply) -> ReviewReply:
    earlier = assignment.run["results"]["salvaged"].get(assignment.job["name"])
    tries = [earlier, reply] if earlier else [reply]
    strictest = spelling.stricter(*(tried["verdict"] for tried in tries))
    leading = next(tried for tried in tries if tried["verdict"] == strictest)
    reported = [report for tried in tries for report in tried["findings"]]
    is_named = any(report["severity"] in findings.BLOCKING for report in reply["findings"])
    is_superseded = strictest == "changes_requested" and is_named and reply["summary"]
    return ReviewReply(
        verdict=leading["verdict"],
        summary=reply["summary"] if is_superseded else leading["summary"] or reply["summary"],
        findings=[report for at, report in enumerate(reported) if report not in reported[:at]],
        previous=_each_once(stance for tried in tries for stance in tried["previous"]),
    )


def _each_once(stances: Iterable[Stance]) -> list[Stance]:
    by_id: dict[str, Stance] = {}
    for stance in stances:
        if stance["id"] not in by_id or by_id[stance["id"]]["status"] != "still_open":
            by_id[stance["id"]] = stance
    return list(by_id.values())


def _readable(stances: list[object]) -> Iterator[Stance]:
    for stance in stances:
        match stance:
            case {"id": str(id), "status": status, "note": str(note)} if status in get_args(StanceStatus):
                yield Stance(id=id, status=status, note=note)
