"""A run belongs to the machine that started it. What the other machines of a shared journal may do to it."""

from collections.abc import Sequence

from graphcycle.errors import Refused
from graphcycle.rules.run.facts import RunFact
from graphcycle.rules.run.state import Run

# All else chooses a program, loosens the sandbox, or needs the files.
_QUESTIONS = {"asked", "answered", "unasked", "cancelled", "postponed", "kept_confined"}
_RULINGS = {"noted", "raised", "waived", "frozen", "spec_dropped", "setup_skipped"}
_ANOTHER_TRY = {"moved", "revisited", "retried", "evidence_dropped", "gate_tries_reset", "environment_mended"}
_LIMITS = {"passes", "calls", "spend", "gate_failures", "streak", "check_timeout", "elevated", "approve_spec"}


def _is_harmless(fact: RunFact) -> bool:
    if fact[0] == "configured":
        return fact[1]["settings"].keys() <= _LIMITS
    return fact[0] in _QUESTIONS | _RULINGS | _ANOTHER_TRY


def require_allowed(run: Run, facts: Sequence[RunFact]) -> None:
    """Where there is no sandbox, even words for the writer would decide what runs there."""
    if not run["far"] or all(fact[0] == "cancelled" for fact in facts):
        return
    if not (run["settings"]["confined"] and all(map(_is_harmless, facts))):
        raise Refused(
            f"{run['id']} is on {run['machine'] or 'another machine'}, and this would decide what runs "
            "there. Ask its owner to do it."
        )
