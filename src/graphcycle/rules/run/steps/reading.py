"""Reading a reply: easy about its form, strict about its meaning. The same for every kind of agent.

`unwrapping` finds the objects in the text, `spelling` brings them to the schema, and `reports` keeps every
finding. What has no single reading comes back in a shape that the schema refuses.
"""

import json
import re
from collections.abc import Iterator, Sequence

from graphcycle.rules.lengths import clipped
from graphcycle.rules.run.replies import Report
from graphcycle.rules.run.steps import reports, schemas, spelling, unwrapping
from graphcycle.rules.run.steps.schemas import Schema
from graphcycle.rules.run.steps.spelling import conformed, folded, keys_for, properties
from graphcycle.rules.run.steps.unwrapping import Fields, Piece

LIMIT = 500_000
DEEPEST_WRAPPER = 5
WORDS_KEPT = 4_000
LONGEST_DRAFT = 20_000
FAULT = "error"
"""A reply with this key is refused with its text. Beside it stands whatever could be read."""
ERROR_KEYS = ("error", "errors", "iserror")
NOT_DONE = re.compile(r"error|failure|incomplete|unable.*|unknown|pending|inprogress|skipped|timeout|aborted")
OBJECTION = re.compile(
    r"(?im)verdict\W+(changes.requested|request.changes|reject)"
    r"|^\W*(\d\W+)?(blocker|major|critical)( \w+)?[*_ ]*[]:\u2013\u2014-](?!\W*(no|none|0)\b)"
)
GRAVE = re.compile(
    r"(?i)\b(block(er|ers|ing)|major|critical|reject(ed)?|changes.requested|request\w* changes)\b"
)
DENIED = re.compile(r"(?i)\b(no|not|none|nothing|non|without|zero)\b")


def read(text: str, schema: Schema, prompt: str = "") -> object:
    """None if the text holds no reply at all. What it only quotes from the `prompt` is not its own word."""
    try:
        reply = _read(unwrapping.cleaned(text[:LIMIT]), schema, prompt)
    except RecursionError:
        return None
    if len(text) > LIMIT:
        return {
            **(reply if isinstance(reply, dict) else {}),
            FAULT: f"the reply is over {LIMIT:,} characters",
        }
    return reply


def draft(reply: object) -> str:
    """What a repair needs of a reply. Empty if it shows no work, so that the step is done anew."""
    if not isinstance(reply, dict):
        return ""
    shown = {name: value for name, value in reply.items() if name != FAULT}
    titles = [report["title"] for report in _findings(reply)]
    if titles:
        shown["findings"] = {"these are kept, so do not repeat them": titles}
    if FAULT in reply:
        shows_work = bool(titles) or "changes_requested" in shown.values()
    else:
        shows_work = any(value for name, value in shown.items() if name != "verdict")
    text = json.dumps(shown, ensure_ascii=False)
    return text if shows_work and len(text) <= LONGEST_DRAFT else ""


def _read(text: str, schema: Schema, prompt: str) -> object:
    whole = unwrapping.whole_value(text)
    pieces, prose = unwrapping.unwrap(text) if whole is None else ([], "")
    if prose:
        quoted, lines = _bare(prompt), set(prompt.split("\n"))
        pieces = [piece for piece in pieces if not (piece.fields and _bare(piece.source) in quoted)]
        prose = "\n".join(line for line in prose.split("\n") if line not in lines)
    values = [piece.fields for piece in pieces if piece.fields] if whole is None else [whole]
    if not values and (as_yaml := unwrapping.as_yaml(text, properties(schema))):
        values, prose = [as_yaml], ""
    replies = [reply for value in values for reply in _replies(value, schema)]
    if not replies and (message := _message_in(whole)):
        return _read(message, schema, prompt)
    is_broken = _breaks_off(pieces, schema) or bool(unwrapping.STILL_THINKING.match(text))
    if schema == schemas.REVIEW:
        return _review(replies, values, prose, is_broken)
    if is_broken:
        return None
    return _only(replies, schema) if replies else _from_its_items(values, schema) or whole


def _message_in(envelope: object) -> str:
    """The agent's own text, where a CLI prints it inside an object."""
    if not isinstance(envelope, dict) or _complaint(envelope):
        return ""
    texts = [value for value in envelope.values() if isinstance(value, str) and "{" in value]
    return texts[0] if len(texts) == 1 else ""


def _bare(text: str) -> str:
    """Without what a diff or a model's layout adds."""
    return re.sub(r"[\s+-]", "", text)


def _fit(fields: Fields, schema: Schema) -> int:
    """How many of the schema's own keys it has."""
    return len(set(map(folded, fields)) & set(map(folded, properties(schema))))


def _complaint(fields: Fields) -> str:
    """What an object says that went wrong with the call itself."""
    for key, value in fields.items():
        is_error = folded(key) in ERROR_KEYS and not spelling.NOTHING.fullmatch(str(value or ""))
        is_error |= folded(key) in ("success", "ok") and value is False
        if is_error or (folded(key) in ("verdict", "status") and NOT_DONE.fullmatch(folded(value))):
            return f"the reply reports a failure: {key}: {clipped(str(value), 200)}"
    return ""


def _replies(value: object, schema: Schema, depth: int = 0) -> Iterator[Fields]:
    """The value itself, or what it wraps."""
    if isinstance(value, str):
        value = unwrapping.whole_value(value)
    if depth > DEEPEST_WRAPPER or not isinstance(value, dict | list):
        return
    if isinstance(value, list):
        yield from (reply for item in value for reply in _replies(item, schema, depth + 1))
    elif not spelling.is_schema(value) and not reports.is_report(value):
        is_wrapper = _fit(value, schema) < min(2, len(properties(schema))) and not _complaint(value)
        inner = list(_replies(list(value.values()), schema, depth)) if is_wrapper else []
        if wrapped := [reply for reply in inner if _fit(reply, schema) > _fit(value, schema)]:
            yield from wrapped
        elif _fit(value, schema) or sum(bool(keys_for(name, value)) for name in properties(schema)) > 1:
            yield value


def _breaks_off(pieces: list[Piece], schema: Schema) -> bool:
    """Unless the agent started again, and finished."""
    known = {*properties(schema), *reports.FIELDS} if schema == schemas.REVIEW else set(properties(schema))
    for piece in reversed(pieces):
        if piece.fields is None and any(keys_for(name, {piece.source: ""}) for name in known):
            return True
        if piece.fields and _fit(piece.fields, schema) == len(properties(schema)):
            break
    return False


def _only(replies: list[Fields], schema: Schema) -> object:
    """One that fits less well than another is a log line, or an example."""
    best = max(_fit(reply, schema) for reply in replies)
    first, *others = (reply for reply in replies if _fit(reply, schema) == best)
    if complaint := _complaint(first):
        return {FAULT: complaint}
    reading = conformed(first, schema)
    if any(conformed(other, schema) != reading for other in others):
        return {FAULT: "the reply holds several objects that differ"}
    return reading


def _from_its_items(values: Sequence[object], schema: Schema) -> object:
    """A reply that is one list may come as that list alone."""
    (name, inner), *others = properties(schema).items()
    given = [item for value in values for item in (value if isinstance(value, list) else [value])]
    each = spelling.items(inner)
    fitting = [item for item in given if isinstance(item, dict) and _fit(item, each) > 1]
    return conformed({name: fitting}, schema) if fitting and not others else None


def _findings(value: object) -> Iterator[Report]:
    if isinstance(value, dict):
        for key in keys_for("findings", value):
            yield from reports.listed_in(value[key])


def _review(replies: list[Fields], values: Sequence[object], prose: str, is_broken: bool) -> Fields | None:
    """Several objects are read as one, in which the strictest word stands."""
    replies = [reply for reply in replies if keys_for("verdict", reply) or keys_for("findings", reply)]
    found = [report for reply in replies for report in _findings(reply)]
    titles = [report["title"] for report in found]
    found += [report for report in reports.strays_in(list(values)) if report["title"] not in titles]
    known = properties(schemas.REVIEW)
    said = {
        name: [conformed(reply[key], known[name], name) for reply in replies for key in keys_for(name, reply)]
        for name in ("verdict", "summary", "previous")
    }
    summaries = [text for text in said["summary"] if isinstance(text, str)]
    verdicts = [*said["verdict"], *(verdict for reply in replies for verdict in _objections_in(reply))]
    is_unreadable = is_broken or not (replies or (found and not prose.strip("[],`json \n")))
    if OBJECTION.search(prose) or (is_unreadable and _objects(prose)):
        verdicts.append("changes_requested")
        summaries += [] if found and not is_unreadable else [clipped(prose, WORDS_KEPT)]
    if not (replies or found or verdicts):
        return None
    unknown = [verdict for verdict in verdicts if str(verdict) not in spelling.WORDS and verdict]
    words = [str(verdict) for verdict in verdicts if str(verdict) in spelling.WORDS]
    verdict = spelling.stricter("approved", *words)
    review: Fields = {
        "verdict": unknown[0] if unknown and verdict == "approved" else verdict,
        "summary": "\n".join(dict.fromkeys(summaries)),
        "findings": found,
        "previous": [
            stance for stances in said["previous"] if isinstance(stances, list) for stance in stances
        ],
    }
    if is_unreadable:
        review[FAULT] = "the reply is not one whole JSON object"
    elif complaint := next(filter(None, map(_complaint, replies)), ""):
        review[FAULT] = complaint
    return review


def _objections_in(reply: Fields) -> Iterator[str]:
    """Under any name for a verdict, as in `"approved": false` beside `"verdict": "approved"`."""
    for key, value in reply.items():
        word = spelling.word_for(value, ("rejected", "changes_requested"))
        if word and keys_for("verdict", {key: value}):
            yield word


def _objects(prose: str) -> bool:
    return any(GRAVE.search(part) and not DENIED.search(part) for part in re.split(r"[.,;:\n]", prose))
