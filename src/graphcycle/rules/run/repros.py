"""Findings that can be run. The engine runs a `repro` before triage, and again on every later tree."""

from graphcycle.rules.experiments import Reproduction
from graphcycle.rules.run import findings
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.table import WRITE_MODES

_FIRST_TRY = {
    "fails": "It reproduced: the command fails.",
    "passes": "It did not reproduce: the command passes.",
    "cannot run": "Its repro could not run.",
}


def tries(run: Run, finding: Finding) -> list[Reproduction]:
    return run["reproductions"].get(finding["id"], [])


def reproduced(run: Run, finding: Finding) -> bool:
    return any(first["outcome"] == "fails" for first in tries(run, finding)[:1])


def untried(run: Run) -> list[Finding]:
    """A plain review runs nothing."""
    waiting = findings.at(run["findings"], "triage", "fix") if run["mode"] in WRITE_MODES else []
    return [finding for finding in waiting if finding["repro"] and not tries(run, finding)]


def due_again(run: Run) -> list[Finding]:
    """Those that were resolved too, since a later fix may bring their fault back."""
    return [
        finding
        for finding in run["findings"]
        if (findings.is_open(finding) or finding["stage"] == "resolved")
        and reproduced(run, finding)
        and tries(run, finding)[-1]["tree"] != run["tree"]
    ]


def still_fails(run: Run, finding: Finding) -> bool:
    return reproduced(run, finding) and tries(run, finding)[-1]["outcome"] != "passes"


def in_words(run: Run, finding: Finding) -> str:
    if not (made := tries(run, finding)):
        return ""
    said, last = _FIRST_TRY[made[0]["outcome"]], made[-1]
    if len(made) > 1:
        said += f" On the latest tree it {last['outcome']}."
    return said if last["outcome"] == "passes" else f"{said}\n{last['output']}".strip()
