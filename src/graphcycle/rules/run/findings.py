"""The ledger of findings, shared by all modes.

An open finding's stage says whose turn it is; a closed one's says how it was closed. Every change
is a `noted` event that keeps who did what and why.
"""

from collections.abc import Iterable
from typing import Literal, NotRequired, TypedDict, Unpack, get_args

from graphcycle.errors import Refused
from graphcycle.rules.identity import HUMAN_NAME
from graphcycle.rules.questions import Signed
from graphcycle.rules.run.replies import Report, Ruling, Severity, StanceStatus

OpenStage = Literal["triage", "rebut", "fix", "review", "human"]
ClosedStage = Literal["resolved", "withdrawn", "dismissed", "deferred", "merged"]
Stage = OpenStage | ClosedStage
Override = Literal["withdrawn", "valid", "deferred"]
Act = (
    Literal["fixed", "disputed", "upheld", "returned", "graver", "severity", "merged", "joined"]
    | Ruling
    | StanceStatus
)

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
BLOCKING: tuple[Severity, ...] = ("blocker", "major")
RULINGS: tuple[Ruling, ...] = get_args(Ruling)
CLOSED_STAGES: tuple[ClosedStage, ...] = get_args(ClosedStage)
OVERRIDES: dict[Override, Stage] = {"withdrawn": "withdrawn", "valid": "fix", "deferred": "deferred"}
ENGINE = "engine"
CHALLENGER = "challenger"


class Note(TypedDict):
    by: str
    act: Act
    note: str
    round: int
    on: NotRequired[str]
    """In a shared journal, the machine of the human who ruled."""


class KeyedReport(Report):
    key: str
    """Set on the engine's own findings, which the engine closes when the cause has gone."""


class Finding(KeyedReport):
    id: str
    source: str
    """The seat that raised it, or `tests`, `experiments` or `integrity` for the engine's own."""
    round: int
    stage: Stage
    streak: int
    """How many re-reviews it has survived."""
    seen_by: list[str]
    history: list[Note]


class Raised(TypedDict):
    finding: KeyedReport
    source: str
    stage: OpenStage


class Amendment(TypedDict, total=False):
    severity: Severity
    evidence: str
    seen_by: list[str]


class Noted(Signed):
    """A human's words arrive with their answer, as `text`."""

    id: str
    act: Act
    note: str
    stage: Stage
    changes: Amendment


LedgerFact = tuple[Literal["raised"], Raised] | tuple[Literal["noted"], Noted]


def is_open(finding: Finding) -> bool:
    """Unless it is known to be closed, so that no slip can clear a blocker."""
    return finding["stage"] not in CLOSED_STAGES


def status(finding: Finding) -> Literal["open"] | Stage:
    return "open" if is_open(finding) else finding["stage"]


def at(findings: Iterable[Finding], *stages: Stage) -> list[Finding]:
    return [finding for finding in findings if finding["stage"] in stages]


def still_open(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if is_open(finding)]


def blocking(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in still_open(findings) if finding["severity"] in BLOCKING]


def open_by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(still_open(findings), key=lambda finding: SEVERITIES.index(finding["severity"]))


def ids(findings: Iterable[Finding]) -> list[str]:
    return [finding["id"] for finding in findings]


def most_severe(*severities: Severity) -> Severity:
    return min(severities, key=SEVERITIES.index)


def last_act(finding: Finding) -> Act | None:
    return finding["history"][-1]["act"] if finding["history"] else None


def report(severity: Severity, title: str, problem: str, evidence: str) -> Report:
    """One that has no place in the code."""
    return Report(
        severity=severity,
        title=title,
        path=None,
        line=None,
        problem=problem,
        evidence=evidence,
        fix="",
        repro=None,
    )


def why_set_aside(finding: Finding) -> str | None:
    """If it was closed without a fix. A critic's withdrawal only agrees with the argument before it."""
    if is_open(finding) or finding["stage"] == "resolved":
        return None
    history = finding["history"]
    arguments = [note for note in history if note["act"] in ("false_positive", "debatable", "disputed")]
    is_conceded = arguments and finding["stage"] == "withdrawn" and history[-1]["by"] != HUMAN_NAME
    return (arguments if is_conceded else history)[-1]["note"]


def as_reported(finding: Finding) -> Report:
    said = report(finding["severity"], finding["title"], finding["problem"], finding["evidence"])
    place, line = finding["path"], finding["line"]
    return {**said, "path": place, "line": line, "fix": finding["fix"], "repro": finding["repro"]}


def raised(reported: Report, source: str, stage: OpenStage = "triage", key: str = "") -> LedgerFact:
    return ("raised", Raised(finding={**reported, "key": key}, source=source, stage=stage))


def noted(
    finding: Finding, by: str, act: Act, note: str, stage: Stage, **changes: Unpack[Amendment]
) -> LedgerFact:
    return ("noted", Noted(id=finding["id"], by=by, act=act, note=note, stage=stage, changes=changes))


def ruled(finding: Finding, ruling: Ruling, reason: str, own_work: bool) -> LedgerFact:
    """No arbiter alone dismisses a finding on its own work, or the exit challenger's. Debate happens once."""
    challenged = CHALLENGER in (finding["source"], *(note["by"] for note in finding["history"]))
    # The human may have made it blocking while the arbiter was at work.
    can_wait = finding["severity"] not in BLOCKING and not insisted_on(finding)
    stage: Stage
    if ruling == "deferred" and can_wait:
        stage = "deferred"
    elif ruling == "valid" or ruling == "deferred":
        stage = "fix"
    elif ruling == "false_positive" and not (own_work or challenged or insisted_on(finding)):
        stage = "dismissed"
    else:
        stage = "human" if last_act(finding) == "upheld" else "rebut"
    return noted(finding, "arbiter", ruling, reason, stage)


def insisted_on(finding: Finding) -> bool:
    """No agent can drop what the human has upheld, nor an upheld fact of the engine's.

    A scope is only the arbiter's own guess, so there the critic's word is enough.
    """
    is_fact = bool(finding["key"]) and not finding["key"].startswith("integrity:scope:")
    upheld = [note for note in finding["history"] if note["act"] == "valid"]
    return any(note["by"] == HUMAN_NAME or is_fact for note in upheld)


def rebutted(finding: Finding, critic_says: StanceStatus, note: str) -> LedgerFact:
    if critic_says != "still_open":
        return noted(finding, "critic", "withdrawn", note, "human" if insisted_on(finding) else "withdrawn")
    return noted(finding, "critic", "upheld", note, "triage" if last_act(finding) == "debatable" else "human")


def overridden(finding: Finding, ruling: Override | Severity, reason: str) -> LedgerFact:
    """A change of severity closes nothing, so a critic can still resolve the finding."""
    match ruling:
        case "deferred" if finding["severity"] in BLOCKING:
            raise Refused(f"{finding['id']} is blocking. Lower its severity before deferring it.")
        case "withdrawn" | "valid" | "deferred":
            return noted(finding, HUMAN_NAME, ruling, reason, OVERRIDES[ruling])
        case severity:
            can_wait_no_longer = finding["stage"] == "deferred" and severity in BLOCKING
            stage: Stage = "fix" if can_wait_no_longer else finding["stage"]
            return noted(finding, HUMAN_NAME, "severity", reason, stage, severity=severity)


def same_complaint(finding: Finding, reported: Report) -> bool:
    return not finding["key"] and complaint(finding) == complaint(reported)


def complaint(reported: Report) -> tuple[str | None, str]:
    return reported["path"], " ".join(reported["title"].casefold().rstrip(".").split())


def enter(findings: list[Finding], entry: Raised, round: int) -> None:
    findings.append(
        {
            **entry["finding"],
            "id": f"F{len(findings) + 1:03}",
            "source": entry["source"],
            "round": round,
            "stage": entry["stage"],
            "streak": 0,
            "seen_by": [entry["source"]],
            "history": [],
        }
    )


def signature(note: Note) -> str:
    return f"{note['by']} ({note['on']})" if "on" in note else note["by"]


def amend(findings: list[Finding], entry: Noted, round: int, machine: str = "") -> None:
    number = int(entry["id"].removeprefix("F"))
    finding: Finding = {**findings[number - 1], **entry["changes"], "stage": entry["stage"]}
    if entry["act"] == "still_open" or entry["act"] == "returned":
        finding["streak"] += 1
    note = entry["text"] if "text" in entry and entry["text"] else entry["note"]
    finding["history"].append(Note(by=entry["by"], act=entry["act"], note=note, round=round))
    if machine and entry["by"] == HUMAN_NAME:
        finding["history"][-1]["on"] = machine
    findings[number - 1] = finding
