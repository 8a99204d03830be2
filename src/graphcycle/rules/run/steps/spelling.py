"""Bringing a value to its schema's spelling. What has no single reading is left as it is, to be refused."""

import re
from collections.abc import Mapping, Sequence

from graphcycle.rules.run.steps.schemas import Schema
from graphcycle.rules.run.steps.unwrapping import Fields, whole_value

OTHER_KEYS = {
    "verdict": "decision status result approved outcome lgtm recommendation assessment overallcorrectness",
    "summary": "overview conclusion overallexplanation",
    "findings": "issues problems newfindings",
    "previous": "previousfindings priorfindings earlier prior",
    "severity": "priority level",
    "title": "headline name summary",
    "path": "file filename filepath location codelocation absolutefilepath",
    "line": "linenumber lineno lines startline linestart linerange",
    "problem": "description details detail explanation message body issue comment text",
    "fix": "suggestion suggestedfix recommendation remediation",
    "repro": "reproduction",
    "id": "findingid finding",
    "status": "state",
    "note": "notes reason comment explanation",
    "ruling": "verdict decision status",
    "reason": "rationale reasoning explanation note",
    "action": "status",
    "criteria": "acceptancecriteria",
    "check": "command",
    "text": "content criterion description",
}
WORDS = {
    "rejected": "reject",
    "changes_requested": "requestchanges requestedchanges changerequested changesrequired changesneeded "
    "needschanges needswork needsrevision notapproved revise fail failed blocked "
    "false no 0 patchisincorrect",
    "approved": "approve lgtm accept accepted pass passed true approvedwithnits approvedwithcomments "
    "approvedwithminorcomments approvedwithsuggestions approvewithnits approvewithcomments patchiscorrect",
    "blocker": "blockers blocking critical fatal p0",
    "major": "high medium moderate important error p1 p2",
    "minor": "low nonblocking p3",
    "nit": "nits nitpick trivial style info suggestion",
    "still_open": "open unresolved notresolved notfixed unfixed partiallyfixed partiallyresolved",
    "resolved": "fixed addressed",
    "withdrawn": "withdraw retracted",
    "valid": "confirmed real truepositive",
    "debatable": "debate",
    "deferred": "defer",
    "false_positive": "invalid fp",
    "fixed": "fix resolved addressed done",
    "disputed": "dispute disagree",
    "implementation": "code",
    "test": "tests",
    "environment": "env",
}
"""Other words for each value. Of two values of one kind, the stricter comes first."""
HAS_A_STRICTER_READING = ("verdict", "severity", "status", "ruling")
MAY_BE_UNSAID = ("note", "fix", "evidence", "context", "summary")
NOTHING = re.compile(r"(?i)\s*(null|none|false|n/a|no (\w+ )?(issues|findings|problems)( found)?)?\.?\s*")
NOTHING_FOR = {
    "blocked": re.compile(r"(?i)\W*(no|nil|nothing|not blocked|no blockers?)?\W*"),
    "check": re.compile(r"(?i)\W*(manual(ly)?|nil|no (check|command))\W*|\s*-+\s*"),
}
AS_MARKDOWN = re.compile(r"(?s)\s*(?:```\w*\n(.*)```|`([^`]*)`|\$ (.*))\s*")
"""A shell would run the output of a command in backticks."""
MEANT_AS_WRITTEN = {("option", "none"), ("check", "false")}


def folded(word: object) -> str:
    return re.sub(r"[\W_]", "", str(word)).casefold()


def properties(schema: Schema) -> Mapping[str, Schema]:
    match schema:
        case {"properties": dict(known)}:
            return known
    return {}


def items(schema: Schema) -> Schema:
    match schema:
        case {"items": dict(each)}:
            return each
    return {}


def is_schema(fields: Fields) -> bool:
    """An agent may repeat the one that it was given."""
    return "required" in fields and "properties" in fields


def keys_for(name: str, fields: Fields) -> list[str]:
    """Those that spell this name, or else the first that means it."""
    spelled = [key for key in fields if folded(key) == folded(name)]
    others = OTHER_KEYS.get(name, "").split()
    return spelled or [key for other in others for key in fields if folded(key) == other][:1]


def word_for(said: object, values: Sequence[str]) -> str | None:
    word = folded(said)
    return next((value for value in values if word in (folded(value), *WORDS.get(value, "").split())), None)


def stricter(*values: str) -> str:
    return min(values, key=list(WORDS).index)


def conformed(value: object, schema: Schema, name: str = "") -> object:
    kinds = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
    if "null" in kinds and _is_nothing(value, name):
        return None
    if isinstance(values := schema["enum"] if "enum" in schema else None, list):
        return word_for(value, values) or value
    if isinstance(value, str) and ("object" in kinds or "array" in kinds):
        inner = whole_value(value)
        value = inner if isinstance(inner, dict | list) else value
    if "object" in kinds:
        return _object(value, schema)
    if "array" in kinds:
        return [conformed(item, items(schema)) for item in _listed(value, items(schema))]
    if "integer" in kinds:
        number = re.search(r"(?<![\d-])\d{1,9}(?!\d)", str(value))
        return int(number[0]) if number else None
    return _id(value) if name == "id" else _text(value, name)


def _is_nothing(value: object, name: str) -> bool:
    if isinstance(value, str) and (name, value) not in MEANT_AS_WRITTEN:
        return bool(NOTHING.fullmatch(value) or NOTHING_FOR.get(name, NOTHING).fullmatch(value))
    return not value


def _object(value: object, schema: Schema) -> object:
    known = properties(schema)
    if isinstance(value, str) and next(iter(known)) == "text":
        value = {"text": value}
    if not isinstance(value, dict):
        return value
    fields: Fields = {}
    for name, inner in known.items():
        readings = [conformed(value[key], inner, name) for key in keys_for(name, value)]
        if readings:
            fields[name] = _one_of(readings, name)
        elif (unsaid := conformed(None, inner, name)) is not None or "null" in str(inner["type"]):
            fields[name] = unsaid
    return fields


def _one_of(readings: list[object], name: str) -> object:
    """Of a field that was given more than once."""
    if all(reading == readings[0] for reading in readings):
        return readings[0]
    if all(isinstance(reading, list) for reading in readings):
        return [item for reading in readings if isinstance(reading, list) for item in reading]
    if name in HAS_A_STRICTER_READING and all(str(reading) in WORDS for reading in readings):
        return stricter(*map(str, readings))
    return readings


def _listed(value: object, each: Schema) -> list[object]:
    if isinstance(value, list):
        return [item for item in value if item]
    if _is_nothing(value, ""):
        return []
    names = list(properties(each))
    if isinstance(value, dict) and names[:1] == ["id"] and not keys_for("id", value):
        # Keyed by id, as in {"F001": "resolved"}.
        return [
            {"id": id, **(said if isinstance(said, dict) else {names[1]: said})} for id, said in value.items()
        ]
    return [value]


def _id(value: object) -> object:
    found = re.fullmatch(
        r"(?is)\W*(?:finding\W*)?f?[\W_]*(\d{1,6})(?:\W*|\s*[:(\u2013\u2014-]\s*\D.*)", str(value)
    )
    return f"F{int(found[1]):03}" if found else value


def _text(value: object, name: str) -> object:
    if value is None and name in MAY_BE_UNSAID:
        return ""
    if isinstance(value, list) and all(isinstance(line, str) for line in value) and name != "check":
        return "\n".join(value)
    if name == "check" and isinstance(value, str) and (marked := AS_MARKDOWN.fullmatch(value)):
        return "".join(marked.groups("")).strip()
    return value
