"""The human's rulings and remarks stand, whatever call was under way when they were given."""

from collections.abc import Iterable

from graphcycle.rules.identity import HUMAN_NAME
from graphcycle.rules.run import findings
from graphcycle.rules.run.findings import Finding, LedgerFact, Note
from graphcycle.rules.run.replies import WritersAnswer


def closing_note(finding: Finding) -> Note | None:
    """The human's, if it is they who closed the finding. No agent reopens such a one."""
    rulings = [note for note in finding["history"] if note["act"] != "severity"]
    is_theirs = rulings and rulings[-1]["by"] == HUMAN_NAME and not findings.is_open(finding)
    return rulings[-1] if is_theirs else None


def instruction(title: str, problem: str, words: str) -> LedgerFact:
    """As a finding, it must reach a writer, and the run cannot end until a critic has seen it followed."""
    return findings.raised(findings.report("major", title, problem, words), HUMAN_NAME, "fix")


def undoing(ledger: list[Finding], answers: Iterable[WritersAnswer]) -> list[LedgerFact]:
    """For each finding that a writer fixed while the human was withdrawing it."""
    fixed = {answer["id"] for answer in answers if answer["action"] == "fixed"}
    titles = {finding["title"] for finding in ledger}
    facts = []
    for finding in findings.at(ledger, "withdrawn"):
        title = f"Undo the fix for {finding['id']}"
        if finding["id"] in fixed and (note := closing_note(finding)) and title not in titles:
            problem = f"The human withdrew {finding['id']} ({finding['title']}) while it was being fixed."
            facts.append(instruction(title, problem, note["note"] or "It is withdrawn."))
    return facts
