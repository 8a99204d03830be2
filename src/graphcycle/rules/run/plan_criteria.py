"""The acceptance criteria that a plan lists, so that a run which carries it out is held to them."""

import re
from collections.abc import Iterator

from graphcycle.rules.run.replies import Criterion
from graphcycle.rules.run.shapes import Spec

_HEADING = re.compile(r"(?P<level>#{1,6})\s|\*\*[^*]+\*\*:?$|[A-Z][\w ]{0,40}:$")
_OF_CRITERIA = re.compile(r"(?i)criteri|acceptance|verif|done when|definition of done")
_ITEM = re.compile(r"(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?")
_FENCE = re.compile(r"(?:```|~~~)\s*(?P<language>\w*)")
_SHELLS = ("", "sh", "bash", "shell", "zsh")
# Only where the words call it a check, or it stands apart at the end. Elsewhere, code is the subject.
_CHECK = re.compile(
    r"(?i)(?:\b(?:check(?:ed)?|command|run|verif(?:y|ied|ication))(?: by| with)?[*:]*\s*`(?P<named>[^`]+)`"
    r"|(?:^|[:(\u2013\u2014]|\s-)\s*`(?P<apart>[\w./=-]+ [\w./'\"-][^`]*)`)"
    r"(?: passes| succeeds| exits 0)?[).]*$"
)


def _lines_about_criteria(plan: str) -> Iterator[tuple[str, str | None]]:
    """Each with the language of the code block that it is in, if it is in one."""
    depth: int | None = None
    language: str | None = None
    for line in plan.splitlines():
        if fence := _FENCE.match(line.strip()):
            language = fence["language"].lower() if language is None else None
        elif language is None and (heading := _HEADING.match(line.rstrip())):
            level = len(heading["level"] or "#######")
            if depth is None or level <= depth:
                # A title that happens to hold such a word opens no list of criteria.
                depth = level if level > 1 and _OF_CRITERIA.search(line) else None
        elif depth is not None and line.strip():
            yield line, language


def _criterion(text: str) -> Criterion:
    check = _CHECK.search(text)
    return Criterion(text=text, check=(check["named"] or check["apart"]) if check else None)


def listed(plan: str) -> list[Criterion]:
    items: list[str] = []
    commands: list[str] = []
    for line, language in _lines_about_criteria(plan):
        text = line.strip()
        if language is not None:
            commands += [text.removeprefix("$ ")] if language in _SHELLS and text[0] != "#" else []
        elif item := _ITEM.match(line):
            items.append(text[item.end() :])
        elif items and line[0].isspace():
            items[-1] += f" {text}"
        elif _CHECK.search(text):
            items.append(text)
    if commands:
        # Its lines may depend on each other, as after a `cd`.
        script = " && ".join(commands).replace("\\ && ", "")
        return [*map(_criterion, items), Criterion(text="The plan's commands pass", check=script)]
    return list(map(_criterion, items))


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
