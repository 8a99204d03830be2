"""The shape of each step's reply, in the strict form that both CLIs accept."""

from graphcycle.rules.events import Json
from graphcycle.rules.run.findings import RULINGS, SEVERITIES

TEXT: Json = {"type": "string"}
TEXT_OR_NULL: Json = {"type": ["string", "null"]}


def record(**properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def many(items: Json) -> Json:
    return {"type": "array", "items": items}


def one_of(*values: str) -> Json:
    return {"type": "string", "enum": list(values)}


_ANSWERS = many(record(id=TEXT, action=one_of("fixed", "disputed"), note=TEXT))
_FINDING = record(
    severity=one_of(*SEVERITIES),
    title=TEXT,
    path=TEXT_OR_NULL,
    line={"type": ["integer", "null"]},
    problem=TEXT,
    evidence=TEXT,
    fix=TEXT,
)
_REVIEW = record(
    verdict=one_of("approved", "changes_requested", "rejected"),
    summary=TEXT,
    findings=many(_FINDING),
    previous=many(record(id=TEXT, status=one_of("resolved", "still_open", "withdrawn"), note=TEXT)),
)

SCHEMAS = {
    "spec": record(goal=TEXT, criteria=many(record(text=TEXT, check=TEXT_OR_NULL)), scope=many(TEXT)),
    "write": record(summary=TEXT, answers=_ANSWERS, blocked=TEXT_OR_NULL),
    "critique": _REVIEW,
    "rebut": _REVIEW,
    "triage": record(rulings=many(record(id=TEXT, ruling=one_of(*RULINGS), reason=TEXT))),
    "classify": record(cause=one_of("implementation", "test", "contract", "environment"), reason=TEXT),
    "draft": record(plan=TEXT, answers=_ANSWERS),
    "expand": record(brief=TEXT, questions=many(record(text=TEXT, context=TEXT, options=many(TEXT)))),
}


def public_step(step: str) -> str:
    """To an agent, a merge and a challenge are critiques with other instructions."""
    return "critique" if step in ("merge", "challenge") else step


def misfits(schema: Json, reply: object) -> list[str]:
    # It costs 90 ms, which only those who check a reply should pay.
    from jsonschema import Draft202012Validator

    errors = Draft202012Validator(schema).iter_errors(reply)
    return [f"{error.json_path}: {error.message[-200:]}" for error in errors][:10]
