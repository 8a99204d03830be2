"""What is recorded of a call to an agent, whether for a run, a brief or a chat."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from graphcycle.rules.lengths import counted

FailureKind = Literal[
    "transient", "limit", "auth", "missing", "timeout", "empty", "error", "invalid", "refused"
]
"""`invalid` is a reply that breaks a rule. `refused` is the engine's own job that could not be done."""

# An invalid reply gets one repair, and these other failures one retry. The rest would only fail again:
# a `transient` one is reported only once it has been waited out in vain.
_WORTH_A_RETRY: tuple[FailureKind, ...] = ("invalid", "timeout", "empty", "error")
UNKNOWN_LIMIT_SECONDS = 30 * 60
"""How long to leave a usage limit that names no time."""
SHORTEST_PAUSE_SECONDS = 5
"""Or a limit that names a time which has passed would be met again and again at once."""


class Call(TypedDict):
    agent: str
    name: str
    """The agent, or `<host> session`."""
    model: str | None
    version: str | None
    tokens_in: int | None
    tokens_out: int | None
    cost_usd: float | None
    seconds: float | None
    id: NotRequired[str]
    cut_short: NotRequired[int]
    """How many calls for the same step were lost before it, with their process. Their price is unknown."""


def unmeasured(agent: str, name: str) -> Call:
    """A session's step, whose host pays for it, or a call whose figures were lost."""
    return Call(
        agent=agent, name=name,
        model=None, version=None, tokens_in=None, tokens_out=None, cost_usd=None, seconds=None,
    )  # fmt: skip


class Thread(TypedDict):
    """A conversation that an agent can resume. Its vendor may keep more in it, and gets that back."""

    agent: str
    id: str


class Failure(TypedDict):
    kind: FailureKind
    detail: str
    resets_at: str | None
    """When a usage limit ends, in words."""
    resets_unix: NotRequired[int | None]
    """The same as a Unix time, if the words give one. Older journals lack it."""
    draft: NotRequired[str]
    """An `invalid` reply, if its fault can be put right without doing the step again."""


def failure(kind: FailureKind, detail: str) -> Failure:
    return {"kind": kind, "detail": detail, "resets_at": None}


class Cost(TypedDict):
    calls: int
    usd: float
    unpriced: int
    tokens: int
    seconds: float


def exhausted(failures: Sequence[Failure]) -> bool:
    """Whether a step has had all the tries that it gets without asking."""
    return len(failures) > 1 or any(failed["kind"] not in _WORTH_A_RETRY for failed in failures)


def resets_unix(failed: Failure) -> int | None:
    return failed["resets_unix"] if "resets_unix" in failed else None


def limit_end(failures: Sequence[Failure], met_at: float) -> float | None:
    """When to go on after these failures, if a usage limit is among them."""
    ends = [
        resets_unix(failed) or met_at + UNKNOWN_LIMIT_SECONDS
        for failed in failures
        if failed["kind"] == "limit"
    ]
    return max(*ends, met_at + SHORTEST_PAUSE_SECONDS) if ends else None


def cost_of(calls: Sequence[Call]) -> Cost:
    lost = sum(call["cut_short"] for call in calls if "cut_short" in call)
    return {
        "calls": len(calls) + lost,
        "usd": round(sum(call["cost_usd"] or 0 for call in calls), 4),
        "unpriced": len([call for call in calls if call["cost_usd"] is None]) + lost,
        "tokens": sum((call["tokens_in"] or 0) + (call["tokens_out"] or 0) for call in calls),
        "seconds": round(sum(call["seconds"] or 0 for call in calls), 1),
    }


def cost_in_words(total: Cost) -> str:
    price = f"${total['usd']:.2f}{left_unpriced(total['unpriced'])}"
    return f"{counted(total['calls'], 'call')}, {total['tokens']:,} tokens, {price}, {total['seconds']} s"


def left_unpriced(calls: int) -> str:
    return f" ({counted(calls, 'call reports', 'calls report')} no price)" if calls else ""
