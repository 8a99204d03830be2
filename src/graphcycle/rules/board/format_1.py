"""Reading what format 1 stored about a task. This describes history, so it does not follow today's rules.

Format 1 patched fields with `recorded`, and left it to the fold to say which edits and answers were rework.
"""

from typing import Literal, TypedDict

from graphcycle.rules import questions
from graphcycle.rules.board.events import (
    Base,
    ConflictDelegated,
    Edit,
    Screenshots,
    ScreenshotsWaived,
    TaskFact,
)
from graphcycle.rules.board.names import RunState
from graphcycle.rules.calls import Failure
from graphcycle.rules.events import UnexpectedEvent
from graphcycle.rules.questions import Question, Signed
from graphcycle.rules.run.facts import CarriedOver


class Patch(TypedDict, total=False):
    waits_for: list[str]
    brief: str | None
    failures: list[Failure]
    branch: str | None
    worktree: str | None
    base: Base | None
    resolve: str | None
    given: int
    touched: list[str]
    carried: CarriedOver | None
    evidence: Screenshots | None
    tidied: str | None


class Recorded(TypedDict):
    fields: Patch
    by: str
    text: str
    """`by` and `text` are there only if an answer set it off."""


StoredFact = TaskFact | tuple[Literal["recorded"], Recorded]


def renamed(fact: StoredFact) -> TaskFact:
    """Today's name for a fact that the option of a question from format 1 carries."""
    if fact[0] != "recorded":
        return fact
    patch, by, text = fact[1]["fields"], fact[1]["by"], fact[1]["text"]
    if "brief" in patch:
        return ("brief_skipped", Signed(by=by, text=text))
    if "failures" in patch:
        return ("brief_retried", Signed(by=by, text=text))
    if "resolve" in patch and patch["resolve"]:
        return ("conflict_delegated", ConflictDelegated(onto=patch["resolve"], by=by, text=text))
    if "evidence" in patch and patch["evidence"]:
        return ("screenshots_waived", ScreenshotsWaived(tree=patch["evidence"]["tree"], by=by, text=text))
    raise UnexpectedEvent(f"No option of format 1 patched {', '.join(patch)}.")


def rework_of_edit(edit: Edit, branch: str | None, run_state: RunState | None) -> str | None:
    if "text" in edit and branch and run_state != "done":
        return "The task's text has changed. Follow it as it is now."
    return None


def rework_of_answer(answered: Question, branch: str | None, run_state: RunState | None) -> str | None:
    if answered["cause"] == questions.FROM_AGENT and branch and run_state != "live":
        return questions.in_words(answered)
    return None
