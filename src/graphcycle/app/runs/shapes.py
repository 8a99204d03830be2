"""What these use cases give back. It is light, so that a tool can declare it without loading them."""

from typing import TypedDict

from graphcycle.rules.checks import CheckKind, CheckResult

GateOption = TypedDict("GateOption", {"for": CheckKind, "commands": list[str], "why": str})


class GateQuestion(TypedDict):
    text: str
    options: list[GateOption]


class GateExplained(TypedDict):
    gate: list[str]
    test: list[str]
    question: GateQuestion | None
    """What a run would ask first."""
    why: dict[CheckKind, str]


class GateReport(TypedDict):
    passed: bool
    tree: str
    results: list[CheckResult]
    changed: list[str]


class Handout(TypedDict):
    """All that a session needs to take a step."""

    step: str
    prompt: str
    schema: dict[str, object]
    cwd: str
    open_findings: list[str]
