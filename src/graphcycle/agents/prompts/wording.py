"""The parts from which any prompt is made."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from graphcycle.rules.calls import Failure
from graphcycle.workspace.rule_files import Rule

NAMES_LISTED = 400
RULES_LISTED = 50


class HouseRules(NamedTuple):
    quoted: Sequence[Rule]
    others: Sequence[Rule]
    """For other parts of the project, or with no room."""


def instructions(name: str) -> str:
    return (Path(__file__).with_name(f"{name}.md")).read_text(encoding="utf-8").strip()


def section(title: str, text: str) -> str:
    return f"## {title}\n{text}" if text else ""


def data(title: str, content: object) -> str:
    """Someone else's words, in a fence that nothing inside can close."""
    if not content:
        return ""
    text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False, indent=1)
    fence = "`" * (1 + max(map(len, re.findall("`{3,}", text)), default=2))
    return section(title, f"{fence}data\n{text}\n{fence}")


def listed(names: Iterable[str], most: int = NAMES_LISTED) -> str:
    unique = list(dict.fromkeys(names))
    rest = [f"… and {len(unique) - most} more"] if len(unique) > most else []
    return "\n".join((*unique[:most], *rest))


def project_rules(rules: HouseRules, for_writer: bool = False) -> str:
    """A reader is told of no rule for other parts, since the files that it could open are the change's."""
    others = [rule for rule in rules.others if for_writer or not rule.reach]
    return joined(
        *(section(f"The project's rules ({_with_reach(rule)})", rule.text) for rule in rules.quoted),
        section(
            "More rule files. Read each before you work on what it is for",
            listed(map(_with_reach, others), RULES_LISTED),
        ),
    )


def _with_reach(rule: Rule) -> str:
    return f"{rule.name}, for {rule.reach}" if rule.reach else rule.name


def closing(failures: Iterable[Failure] = ()) -> str:
    """The end of every prompt. `failures` are the earlier tries at the same step."""
    faults = "\n".join(failure["detail"] for failure in failures if failure["kind"] == "invalid")
    return joined(
        data("Your last reply was refused. Put this right", faults),
        "Reply with one JSON object that fits the schema.",
    )


def repair(failures: Sequence[Failure], *about: str) -> str:
    """The prompt that has the last reply put right, from what it is `about`. Empty if that will not do."""
    if not failures or "draft" not in failures[-1]:
        return ""
    last = failures[-1]
    return joined(
        instructions("repair"),
        instructions("data"),
        *about,
        data("Your reply", last["draft"]),
        closing([last]),
    )


def joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
