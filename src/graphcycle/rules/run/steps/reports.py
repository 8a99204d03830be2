"""Reading findings. Whatever has words in it becomes one, so that no slip of form can lose it."""

import re
from collections.abc import Iterator
from typing import get_args

from graphcycle.rules.lengths import clipped
from graphcycle.rules.run.replies import Report, Repro, ReproFile, Severity
from graphcycle.rules.run.steps import schemas, spelling
from graphcycle.rules.run.steps.spelling import NOTHING, conformed, keys_for
from graphcycle.rules.run.steps.unwrapping import Fields, whole_value

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
UNSTATED: Severity = "major"
"""A finding of no known severity blocks, until the arbiter has ruled on it."""
TITLE = 100
REMARK = 40
"""A field that the schema lacks is kept if its text is longer than this: it is no mere label."""
GROUP = re.compile(r"(\w+?)(issues|findings|problems|bugs|comments|concerns)?")
FAULTS = ("bugs", "defects", "vulnerabilities", "mustfix", "requiredchanges", "requestedchanges")
"""Names for a list of findings that give no severity."""
FIELDS = spelling.properties(schemas.REPORT)


def severity_of(word: object) -> Severity | None:
    known = spelling.word_for(word, SEVERITIES)
    return next((severity for severity in SEVERITIES if severity == known), None)


def _severity_of_group(key: str) -> Severity | None:
    """As in `"blockers": [...]`, `"minor_issues": [...]` or `"must_fix": [...]`."""
    named = GROUP.fullmatch(word := spelling.folded(key))
    return UNSTATED if word in FAULTS else severity_of(named[1] if named else word)


def is_report(fields: Fields) -> bool:
    """Wherever it stands. One with a `status` is about an earlier finding, unless open with no id."""
    keys = set(map(spelling.folded, fields))
    signs = [
        keys & {"severity", "priority"},
        keys & {"title", "problem", "description"},
        keys_for("path", fields),
    ]
    stated = {spelling.folded(value) for key, value in fields.items() if spelling.folded(key) == "status"}
    is_new = not stated or (stated <= {"open", "new"} and not keys_for("id", fields))
    # A log line may have one of these.
    return sum(map(bool, signs)) > 1 and is_new


def listed_in(value: object, severity: Severity = UNSTATED) -> Iterator[Report]:
    """In what was given as the findings: a list, one alone, or groups of them by severity."""
    if isinstance(value, str) and isinstance(inner := whole_value(value), dict | list):
        value = inner
    if isinstance(value, list):
        for item in value:
            yield from listed_in(item, severity)
    elif isinstance(value, dict) and any(keys_for(name, value) for name in ("severity", "title", "problem")):
        yield _report(value, severity)
    elif isinstance(value, dict):
        for key, group in value.items():
            yield from listed_in(group, _severity_of_group(key) or severity)
    elif value and not NOTHING.fullmatch(str(value)):
        yield _report({"problem": value}, severity)


def strays_in(value: object) -> Iterator[Report]:
    """Outside the findings."""
    if isinstance(value, list):
        for item in value:
            yield from strays_in(item)
    elif isinstance(value, dict) and is_report(value):
        yield _report(value, UNSTATED)
    elif isinstance(value, dict) and not spelling.is_schema(value):
        for key, inner in value.items():
            severity = _severity_of_group(key) if isinstance(inner, list) else None
            yield from listed_in(inner, severity) if severity else strays_in(inner)


def _report(given: Fields, severity: Severity) -> Report:
    for key in keys_for("path", given):
        if isinstance(place := given[key], dict):
            given = {**place, **{name: value for name, value in given.items() if name != key}}
    keys = {name: keys_for(name, given) for name in FIELDS}
    said = {name: "\n".join(dict.fromkeys(_words(given[key]) for key in keys[name])) for name in FIELDS}
    repro = _repro(conformed(given[keys["repro"][0]], FIELDS["repro"])) if keys["repro"] else None
    used = {key for name in FIELDS for key in keys[name] if repro or name != "repro"}
    remarks = [f"{key}: {_words(value)}" for key, value in given.items() if key not in used]
    problem = "\n".join([said["problem"], *(remark for remark in remarks if len(remark) > REMARK)]).strip()
    title = said["title"].strip() or clipped((problem or said["evidence"]).strip().partition("\n")[0], TITLE)
    line = conformed(said["line"], FIELDS["line"])
    rated = [severity_of(given[key]) or severity for key in keys["severity"]]
    if any(spelling.folded(key) in ("blocking", "isblocking") and given[key] is True for key in given):
        rated.append(UNSTATED)
    return Report(
        severity=min(rated, key=SEVERITIES.index, default=severity),
        title=title or "A finding with no description",
        path=None if NOTHING.fullmatch(said["path"]) else said["path"],
        line=line if isinstance(line, int) and line else None,
        problem=problem or title,
        evidence=said["evidence"],
        fix=said["fix"],
        repro=repro,
    )


def _words(value: object) -> str:
    if isinstance(value, list):
        return "\n".join(map(_words, value))
    if isinstance(value, dict):
        return "\n".join(f"{key}: {_words(inner)}" for key, inner in value.items())
    return "" if value is None else str(value)


def _repro(value: object) -> Repro | None:
    match value:
        case {"command": str(command), "files": list(given)} if command.strip():
            files = [file for file in map(_file, given) if file]
            return Repro(files=files, command=command) if len(files) == len(given) else None
    return None


def _file(value: object) -> ReproFile | None:
    match value:
        case {"path": str(path), "text": str(text)}:
            return ReproFile(path=path, text=text)
    return None
