"""The acceptance criteria that a plan lists, so that a run which carries it out is held to them."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator

from graphcycle.rules.run.replies import Criterion
from graphcycle.rules.run.shapes import Spec

_HEADING = re.compile(r"(?P<level>#{1,6})\s|\*\*[^*]+\*\*:?$|(?![a-z])[^\W\d][\w ]{0,40}[:\uff1a]$")
_UNDERLINED = re.compile(r"(?m)^(\w.*)\n(?:(=)|-)[=-]{2,}[ \t]*$")
_TABLE_HEAD = re.compile(r"(?m)^\|.*\n\|[ :|-]+$")
_OF_CRITERIA = re.compile(
    r"[ck]r[iy]t[eéè]r|acceptance|aceptaci|aceitaç|akzeptanz|abnahme|v[eé]rifi"
    r"|done when|definition of done|test plan|how to test|^[\W\d]*(validation|prüfung)\W*$"
    "|критери|приемк|приёмк|验收|驗收|受け入れ|受入|完了条件|인수 기준|완료 조건"
)
"""Stems that several languages share, and the words of some that do not."""
_ITEM = re.compile(r"(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?")
_FENCE = re.compile(r"(?:```|~~~)\s*(?P<language>\w*)")
_SHELLS = ("", "sh", "bash", "shell", "zsh", "console")
_COMPOUND = re.compile(r"(?m)(^|\s)#|<<|(\b(do|then|else|in)|[|&{(;])$")
"""Lines with these cannot be joined by `&&`."""
_AS_ASKED = re.compile(r"(?i)\bcheck[*\s]*[:\uff1a][*\s]*`[^`]+`[).]*$")
"""The form that a drafter is told to use. It marks a criterion under any heading."""
# Only where the words call it a check, or it stands apart at the end. Elsewhere, code is the subject.
_CHECK = re.compile(
    r"(?i)(?:\b(?:check(?:ed)?|command|run|verif(?:y|ied|ication))(?: by| with)?[*:]*\s*`(?P<named>[^`]+)`"
    r"|(?:^|[:\uff1a(\u2013\u2014]|\s-)\s*`(?P<apart>[\w./=-]+ [\w./'\"-][^`]*)`)"
    r"(?: passes| succeeds| exits 0)?[).\u3002]*$"
)


def _lines_about_criteria(plan: str) -> Iterator[tuple[str, str | None]]:
    """Each with the language of the code block that it is in, if it is in one."""
    depth: int | None = None
    language: str | None = None
    is_first = True
    text = "\n".join(unicodedata.normalize("NFC", plan).splitlines())
    text = _UNDERLINED.sub(lambda found: f"{'#' if found[2] else '##'} {found[1]}", _TABLE_HEAD.sub("", text))
    for line in text.split("\n"):
        if fence := _FENCE.match(line.strip()):
            language = fence["language"].lower() if language is None else None
        elif language is None and (heading := _HEADING.match(line.rstrip())):
            level = len(heading["level"] or "#######")
            # A title that happens to hold such a word opens no list of criteria.
            is_title, is_first = is_first and level == 1, False
            if depth is None or level <= depth:
                depth = level if not is_title and _OF_CRITERIA.search(line.casefold()) else None
        elif depth is not None and language is None and line.startswith("|"):
            yield "- " + ": ".join(re.split(r"\s*(?<!\\)\|\s*", line.strip(" |"))).replace("\\|", "|"), None
        elif depth is not None and line.strip():
            yield line, language
        elif language is None and _AS_ASKED.search(line.rstrip()):
            yield line.strip(), None


def _criterion(text: str) -> Criterion:
    check = _CHECK.search(text)
    return Criterion(text=text, check=(check["named"] or check["apart"]) if check else None)


def listed(plan: str) -> list[Criterion]:
    items: list[str] = []
    commands: list[str] = []
    for line, language in _lines_about_criteria(plan):
        text = line.strip()
        if language is not None:
            commands += [line] if language in _SHELLS and text[0] != "#" else []
        elif item := _ITEM.match(line):
            items.append(text[item.end() :])
        elif items and line[0].isspace():
            items[-1] += f" {text}"
        elif _CHECK.search(text):
            items.append(text)
    whole = [Criterion(text="The plan's commands pass", check=_script(commands))] if commands else []
    return [*map(_criterion, items), *whole]


def _script(block: list[str]) -> str:
    """One command, since lines may depend on each other, as after a `cd`."""
    script = re.sub(r"\\\n\s*", "", textwrap.dedent("\n".join(block)))
    # Where commands have a prompt, the other lines are what they print.
    script = "\n".join(re.findall(r"(?m)^\s*\$ (.*)", script)) or script
    if _COMPOUND.search(script):
        return f"set -e\n{script}"
    return " && ".join(line.strip() for line in script.split("\n"))


def kept_in(spec: Spec, plan: str) -> Spec:
    """A spec may reword the plan's criteria. If it has fewer, or lacks a check, the plan's own are added."""
    own, planned = spec["criteria"], listed(plan)
    texts, checks = {criterion["text"] for criterion in own}, {criterion["check"] for criterion in own}
    missing = [
        criterion
        for criterion in planned
        if (criterion["check"] and criterion["check"] not in checks)
        or (len(own) < len(planned) and not criterion["check"] and criterion["text"] not in texts)
    ]
    return {**spec, "criteria": [*own, *missing], "plan": plan}
