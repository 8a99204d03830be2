"""Naming a failure from an agent's own words, for the agents that give nothing else."""

import re

from graphcycle.rules.calls import FailureKind

SIGNS: dict[FailureKind, str] = {
    "limit": r"usage.limit|(hit|reached) your [\w -]{0,30}limit|quota.{0,20}(exceeded|exhausted)"
    r"|(insufficient.|exceeded your current )quota|credit balance|out of credits|spend cap",
    "auth": r"(status|http|error|code)\W{0,3}401\b|unauthori[sz]ed|not (logged|signed) in"
    r"|(log|sign) ?in again|missing environment variable|(invalid|incorrect|missing).(x-)?api.key"
    r"|authentication.(failed|error)",
    "transient": r"(status|http|error|code)\W{0,3}(408|429|5\d\d)\b|rate.limit|too many requests|overloaded"
    r"|high demand|at capacity|temporar(y|ily)|disconnected|timed out|idle timeout"
    r"|connection (failed|error|refused|reset)|unable to connect|econn(reset|refused)",
}
RESET = re.compile(
    r"(?i)\b(?:try again|resets?|resets_at)\b[: ]+(?:at |on )?([^\n]{1,80}?)(?:\.?$|\. |\.?\n)"
)


def classify(text: str) -> FailureKind:
    return next((kind for kind, sign in SIGNS.items() if re.search(sign, text, re.IGNORECASE)), "error")


def reset_time(text: str) -> str | None:
    found = RESET.search(text)
    return found[1].strip() if found and re.search(r"\d", found[1]) else None
