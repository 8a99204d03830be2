"""A task as Markdown. Above the divider is the human's text; below it, all of ours is quoted."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from difflib import get_close_matches
from typing import NamedTuple

import yaml

from graphcycle.errors import Refused
from graphcycle.rules import questions
from graphcycle.rules.board.names import FINISHED, PRIORITIES, Priority
from graphcycle.rules.board.state import Task, open_questions
from graphcycle.rules.lengths import clipped
from graphcycle.rules.questions import Question

DIVIDER = "## From graphcycle"
KEYS = ("id", "version", "priority", "after")
PREFIX = "graphcycle_"
"""Our key has this wherever another tool uses the plain one."""
OUR_VALUES = {
    "id": r"t[1-9]\d*",
    "version": r"v\d+-[0-9a-f]{6}",
    "priority": "|".join(PRIORITIES),
    "after": r"t[1-9]\d*",
}
OTHERS_PRIORITIES: dict[str, Priority] = {
    **dict.fromkeys(("critical", "blocker", "highest", "p0"), "urgent"),
    **dict.fromkeys(("major", "p1"), "high"),
    **dict.fromkeys(("minor", "lowest", "trivial", "p3", "p4"), "low"),
}
QUOTED_LIMIT = 3_000
NOTES_SHOWN = 5
FRONT_MATTER_LIMIT = 20_000

_FRONT_MATTER = re.compile(r"(?s)---[ \t]*\n(|.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|$)")
_HEADING = re.compile(r"#[^\S\n]+(\S[^\n]*)|(\S[^\n]*)\n[ \t]*===+[ \t]*(?=\n|$)")
_DIVIDER = r"[^\S\n]*#+[^\S\n]*from[^\S\n]+graphcycle[^\S\n]*$"
_LABEL = re.compile(r"(?i)[\s*_]*(?:answer\s+to\s+([a-z]\d+-q\d+)|(feedback|note))[\s*_]*:(?:\*\*|__)?(.*)")


class TaskFile(NamedTuple):
    """None is a field that the file leaves out."""

    id: str | None = None
    version: str | None = None
    priority: str | None = None
    after: list[str] | None = None
    title: str | None = None
    text: str = ""
    foreign: str = ""
    """Front matter that is not ours, such as a note app's tags, as it was written."""
    typed: dict[str, str] = {}  # noqa: RUF012
    """By `feedback`, `note` or a question's id."""
    quoted: tuple[str, ...] = ()


def version_of(task: Task) -> str:
    """Its second part tells this task from one with the same id in another project."""
    return f"v{task['version']}-{hashlib.sha256(repr(task['created_at']).encode()).hexdigest()[:6]}"


def _clipped(text: str) -> str:
    return clipped(text, QUOTED_LIMIT)


def _quote(heading: str, *paragraphs: str) -> str:
    """Agents wrote some of it: it must not load an image, run a note app's script or pass for an answer."""
    text = re.sub(r"[\\<\[]|`(?=``)|~(?=~~)|[\0-\x08\x0e-\x1f\x7f-\x9f]", _harmless, "\n\n".join(paragraphs))
    return "\n".join(f"> {line}".rstrip() for line in (f"**{heading}**", "", *text.strip().splitlines()))


def _harmless(found: re.Match[str]) -> str:
    return f"\\{found[0]}" if found[0].isprintable() else "\ufffd"


def _question(asked: Question) -> str:
    options = []
    for number, option in enumerate(asked["options"], 1):
        recommended = " (recommended)" if option["id"] == asked["recommended"] else ""
        needs = f" (add {option['needs']})" if option["needs"] else ""
        options.append(f"{number}. {_clipped(option['label'])}{recommended}{needs}")
    parts = (_clipped(asked["text"]), _clipped(asked["context"]), "\n".join(options))
    how = "Type a number, your own words, or both as `1: your words`."
    return _quote(f"Question {asked['id']}", *filter(None, parts), how)


def _below(task: Task, status: str, feedback: str) -> Iterator[str]:
    yield _quote(f"{task['id']} is {task['column']}", "" if task["column"] == "blocked" else _clipped(status))
    if task["brief"]:
        yield _quote("Brief", _clipped(task["brief"]))
    said = questions.answers(task["questions"])
    said += [f"{remark['by']}: {remark['text']}" for remark in (*task["rework"], *task["notes"])]
    if said:
        yield _quote("So far", *map(_clipped, said[-NOTES_SHOWN:]))
    for asked in open_questions(task):
        yield from (_question(asked), f"Answer to {asked['id']}:")
    if feedback or task["column"] in FINISHED:
        how = "To approve, move this file from ready to in-review. For rework, type feedback and move it"
        yield from (_quote("Your turn", f"{how} to outstanding."), f"Feedback: {feedback}".rstrip())
    yield "Note:"


def render(task: Task, status: str, foreign: str = "", feedback: str = "") -> str:
    values = (task["id"], version_of(task), task["priority"], f"[{', '.join(task['after'])}]")
    taken = {_key(name) for name, _ in _entries(foreign)}
    names = [PREFIX + key if key in taken else key for key in KEYS]
    front = "".join(f"{name}: {value}\n" for name, value in zip(names, values, strict=True))
    text = re.sub(rf"(?im)^\\*{_DIVIDER}", r"\\\g<0>", task["text"])
    parts = (f"---\n{front}{foreign}---\n# {task['title']}", text, DIVIDER, *_below(task, status, feedback))
    return "\n\n".join(filter(None, parts)) + "\n"


def _words(node: yaml.Node, key: str) -> list[str]:
    nodes = node.value if isinstance(node, yaml.SequenceNode) else [node]
    if not all(isinstance(item, yaml.ScalarNode) for item in nodes):
        raise Refused(f"`{key}` in the front matter must be plain words, as in `after: [T1, T2]`.")
    words = re.findall(r"[^\s,;]+", " ".join(item.value for item in nodes))
    return [word for word in words if word not in ("null", "~")]


def _entries(source: str) -> list[tuple[yaml.Node, yaml.Node]]:
    if len(source) > FRONT_MATTER_LIMIT:
        raise Refused(f"The front matter is over {FRONT_MATTER_LIMIT:,} characters. Move some into the text.")
    try:
        top = yaml.compose(source, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        problem = " ".join(str(error).split())[:300]
        raise Refused(f"The front matter is not valid YAML: {problem}. Correct it.") from None
    if top and (not isinstance(top, yaml.MappingNode) or top.flow_style):
        raise Refused("The front matter must have one `key: value` on each line. Correct it.")
    return list(top.value) if top else []


def _key(name: yaml.Node) -> str:
    return name.value.strip().lower() if isinstance(name, yaml.ScalarNode) else ""


def _reads_as_ours(key: str, value: yaml.Node) -> bool:
    try:
        return all(re.fullmatch(OUR_VALUES[key], word.lower()) for word in _words(value, key))
    except Refused:
        return False


def _our_keys(entries: list[tuple[yaml.Node, yaml.Node]], is_written_by_us: bool) -> dict[str, str]:
    """By their names in the file. Among another tool's keys, one is ours only if its value could be."""
    values = {_key(name): value for name, value in entries}
    is_others = not is_written_by_us and bool(values.keys() - {"priority", "after"})
    ours = {}
    for key in KEYS:
        if PREFIX + key in values:
            ours[PREFIX + key] = key
        elif key in values and (not is_others or _reads_as_ours(key, values[key])):
            ours[key] = key
    for name, value in values.items():
        meant = get_close_matches(name, [key for key in KEYS[2:] if key not in ours.values()], cutoff=0.8)
        if meant and name not in KEYS and _reads_as_ours(meant[0], value):
            raise Refused(
                f"The front matter has `{name}`. Write `{meant[0]}`, or choose a less similar name."
            )
    return ours


def _front_matter(source: str, is_written_by_us: bool) -> tuple[dict[str, list[str]], str, str | None]:
    """Our keys' words, the other lines, and any `title` among those."""
    entries = _entries(source)
    keys = _our_keys(entries, is_written_by_us)
    ours: dict[str, list[str]] = {}
    others: dict[str, str] = {}
    pieces, end = [], 0
    for name, value in entries:
        if key := keys.get(_key(name)):
            if key in ours:
                raise Refused(f"`{key}` is in the front matter twice. Keep one.")
            ours[key] = _words(value, key)
            pieces.append(source[end : name.start_mark.index])
            # An alias has the marks of its anchor, which lies further up.
            end = max(value.end_mark.index, name.end_mark.index + 1)
        elif isinstance(value, yaml.ScalarNode):
            others[_key(name)] = value.value.strip()
    if priority := OTHERS_PRIORITIES.get(others.get("priority", "").lower()):
        ours.setdefault("priority", [priority])
    kept = (re.sub(r"\A\s*\n", "", piece).rstrip() for piece in (*pieces, source[end:]))
    return ours, "".join(f"{piece}\n" for piece in kept if piece), others.get("title") or None


def _typed(lines: list[str]) -> tuple[dict[str, str], tuple[str, ...]]:
    fields: dict[str, list[str]] = {}
    quoted, current = [], None
    for line in lines:
        if line.lstrip().startswith(">"):
            quoted.append(line)
            current = None
        elif label := _LABEL.fullmatch(line):
            name = label[1].upper() if label[1] else label[2].lower()
            current = fields.setdefault(name, [])
            if label[3].strip() and any(map(str.strip, current)):
                raise Refused(f"There are two entries for {name}. Keep one.")
            current.append(label[3])
        elif current is not None:
            current.append(line)
        elif line.strip():
            raise Refused(
                f"It is not clear what {line.strip()[:80]!r} is for. Below `{DIVIDER}`, type only after "
                "`Answer to …:`, `Feedback:` or `Note:`."
            )
    typed = {name: "\n".join(lines).strip() for name, lines in fields.items()}
    return {name: text for name, text in typed.items() if text}, tuple(quoted)


def parse(source: str) -> TaskFile:
    """`source` has plain newlines. Refused if its meaning is not clear."""
    body = unicodedata.normalize("NFC", source).lstrip()
    front = _FRONT_MATTER.match(body)
    if not front and body.partition("\n")[0].rstrip() == "---":
        raise Refused("The front matter begins with `---` but does not end with it. Add that line.")
    above, *below = re.split(rf"(?im)^{_DIVIDER}", body[front.end() if front else 0 :])
    ours, foreign, title = _front_matter(front[1] if front else "", is_written_by_us=bool(below))
    if len(below) > 1 or (not below and "version" in ours):
        raise Refused(f"The line `{DIVIDER}` must be there once, to end the task's text. Put it right.")
    text = above.strip()
    if heading := _HEADING.match(text):
        title, text = " ".join((heading[1] or heading[2]).split()), text[heading.end() :]
    elif "version" in ours and not title:
        raise Refused("The title has gone. Begin the text with a line such as `# The title`.")
    text = re.sub(rf"(?im)^\\(\\*{_DIVIDER})", r"\1", text).strip()
    id, version, priority = (" ".join(ours.get(key, ())) or None for key in KEYS[:3])
    after = [needed.upper() for needed in ours["after"]] if "after" in ours else None
    typed, quoted = _typed("".join(below).split("\n"))
    known = (id and id.upper(), version and version.lower(), priority and priority.lower(), after)
    return TaskFile(*known, title, text, foreign, typed, quoted)
