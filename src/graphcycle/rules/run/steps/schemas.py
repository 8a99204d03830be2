"""Each reply's JSON Schema, in the strict form that both CLIs accept. `replies` has the same as types."""

from collections.abc import Mapping
from typing import get_args

from graphcycle.rules.run.replies import FailureCause, Ruling, Severity, StanceStatus, Verdict

Schema = Mapping[str, object]

_TEXT: Schema = {"type": "string"}
_TEXT_OR_NULL: Schema = {"type": ["string", "null"]}


def _object(**properties: Schema) -> Schema:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def _many(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _one_of(*values: str) -> Schema:
    return {"type": "string", "enum": list(values)}


_ANSWERS = _many(_object(id=_TEXT, action=_one_of("fixed", "disputed"), note=_TEXT))
_REPRO = _object(files=_many(_object(path=_TEXT, text=_TEXT)), command=_TEXT)
REPORT = _object(
    severity=_one_of(*get_args(Severity)),
    title=_TEXT,
    path=_TEXT_OR_NULL,
    line={"type": ["integer", "null"]},
    problem=_TEXT,
    evidence=_TEXT,
    fix=_TEXT,
    repro={**_REPRO, "type": ["object", "null"]},
)

SPEC = _object(goal=_TEXT, criteria=_many(_object(text=_TEXT, check=_TEXT_OR_NULL)), scope=_many(_TEXT))
WRITE = _object(summary=_TEXT, answers=_ANSWERS, blocked=_TEXT_OR_NULL)
DRAFT = _object(plan=_TEXT, answers=_ANSWERS)
REVIEW = _object(
    verdict=_one_of(*get_args(Verdict)),
    summary=_TEXT,
    findings=_many(REPORT),
    previous=_many(_object(id=_TEXT, status=_one_of(*get_args(StanceStatus)), note=_TEXT)),
)
TRIAGE = _object(rulings=_many(_object(id=_TEXT, ruling=_one_of(*get_args(Ruling)), reason=_TEXT)))
CLASSIFY = _object(cause=_one_of(*get_args(FailureCause)), reason=_TEXT)
EXPAND = _object(brief=_TEXT, questions=_many(_object(text=_TEXT, context=_TEXT, options=_many(_TEXT))))
CHAT = _object(
    reply=_TEXT,
    answers=_many(_object(question=_TEXT, option=_TEXT_OR_NULL, text=_TEXT)),
    title=_TEXT_OR_NULL,
    text=_TEXT_OR_NULL,
)
