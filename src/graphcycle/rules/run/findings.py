"""The findings ledger, shared by all modes.

An open finding's stage says whose turn it is; a closed one's says how it was closed. Every change
is a `noted` event that keeps who did what and why.
"""

from collections.abc import Iterable
from typing import TypedDict

from graphcycle.errors import Refused
from graphcycle.rules.events import Event, Fact, Json

SEVERITIES = ("blocker", "major", "minor", "nit")
BLOCKING = SEVERITIES[:2]
RULINGS = ("valid", "debatable", "false_positive", "deferred")
OPEN_STAGES = ("triage", "rebut", "fix", "review", "human")
OVERRIDES = {"withdrawn": "withdrawn", "valid": "fix", "deferred": "deferred"}
HUMAN = "human"
ENGINE = "engine"
CHALLENGER = "challenger"


class Note(TypedDict):
    by: str
    act: str
    note: str
    round: int


class Finding(TypedDict):
    id: str
    severity: str
    title: str
    path: str | None
    line: int | None
    problem: str
    evidence: str
    fix: str
    source: str
    """The seat that raised it, or `tests` or `integrity` for the engine's own."""
    key: str
    """Set on the engine's own findings, which the engine closes when the cause has gone."""
    round: int
    stage: str
    streak: int
    """How many re-reviews it has survived."""
    seen_by: list[str]
    history: list[Note]


def is_open(finding: Finding) -> bool:
    return finding["stage"] in OPEN_STAGES


def status(finding: Finding) -> str:
    return "open" if is_open(finding) else finding["stage"]


def at(findings: Iterable[Finding], *stages: str) -> list[Finding]:
    return [each for each in findings if each["stage"] in stages]


def blocking(findings: Iterable[Finding]) -> list[Finding]:
    return [each for each in findings if is_open(each) and each["severity"] in BLOCKING]


def open_by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(filter(is_open, findings), key=lambda each: SEVERITIES.index(each["severity"]))


def ids(findings: Iterable[Finding]) -> list[str]:
    return [each["id"] for each in findings]


def most_severe(*severities: str) -> str:
    return min(severities, key=SEVERITIES.index)


def last_act(finding: Finding) -> str:
    return finding["history"][-1]["act"] if finding["history"] else ""


def raised(report: Json, source: str, stage: str = "triage", key: str = "") -> Fact:
    return (
        "raised",
        {
            "finding": {"path": None, "line": None, "fix": "", **report, "key": key},
            "source": source,
            "stage": stage,
        },
    )


def noted(finding: Finding, by: str, act: str, note: str, stage: str, **changes: object) -> Fact:
    return (
        "noted",
        {"id": finding["id"], "by": by, "act": act, "note": note, "stage": stage, "changes": changes},
    )


def ruled(finding: Finding, ruling: str, reason: str, own_work: bool) -> Fact:
    """No arbiter alone dismisses a finding on its own work, or the exit challenger's. Debate happens once."""
    challenged = CHALLENGER in (finding["source"], *(note["by"] for note in finding["history"]))
    # The human may have made it blocking while the arbiter was at work.
    can_wait = finding["severity"] not in BLOCKING and not insisted_on(finding)
    if ruling == "deferred" and can_wait:
        stage = "deferred"
    elif ruling in ("valid", "deferred"):
        stage = "fix"
    elif ruling == "false_positive" and not (own_work or challenged or insisted_on(finding)):
        stage = "dismissed"
    else:
        stage = "human" if last_act(finding) == "upheld" else "rebut"
    return noted(finding, "arbiter", ruling, reason, stage)


def insisted_on(finding: Finding) -> bool:
    """No agent can drop what the human has upheld, nor an upheld finding of the engine's."""
    return any(
        note["act"] == "valid" and (note["by"] == HUMAN or finding["key"]) for note in finding["history"]
    )


def rebutted(finding: Finding, critic_says: str, note: str) -> Fact:
    if critic_says != "still_open":
        return noted(finding, "critic", "withdrawn", note, "human" if insisted_on(finding) else "withdrawn")
    return noted(finding, "critic", "upheld", note, "triage" if last_act(finding) == "debatable" else "human")


def overridden(finding: Finding, ruling: str, reason: str) -> Fact:
    """A change of severity closes nothing, so a critic can still resolve the finding."""
    if ruling in SEVERITIES:
        stage = "fix" if finding["stage"] == "deferred" and ruling in BLOCKING else finding["stage"]
        return noted(finding, HUMAN, "severity", reason, stage, severity=ruling)
    if ruling == "deferred" and finding["severity"] in BLOCKING:
        raise Refused(f"{finding['id']} is blocking. Lower its severity before deferring it.")
    return noted(finding, HUMAN, ruling, reason, OVERRIDES[ruling])


def same_complaint(finding: Finding, report: Json) -> bool:
    return not finding["key"] and complaint(dict(finding)) == complaint(report)


def complaint(report: Json) -> tuple[str | None, str]:
    return report["path"], " ".join(report["title"].casefold().rstrip(".").split())


def apply(findings: list[Finding], event: Event[Fact], round: int) -> None:
    data = event.data
    if event.kind == "raised":
        finding = data["finding"] | {
            "id": f"F{len(findings) + 1:03}",
            "round": round,
            "streak": 0,
            "history": [],
        }
        findings.append(
            finding | {"source": data["source"], "stage": data["stage"], "seen_by": [data["source"]]}
        )
    elif event.kind == "noted":
        known = findings[int(data["id"][1:]) - 1]
        known.update(data["changes"])
        known["stage"] = data["stage"]
        known["streak"] += data["act"] in ("still_open", "returned")
        # A human's words arrive with the answer, as `text`.
        note = data.get("text") or data["note"]
        known["history"].append({"by": data["by"], "act": data["act"], "note": note, "round": round})
