"""The parts from which any prompt is made."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from graphcycle.rules.calls import Failure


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


def project_rules(files: Mapping[str, str]) -> str:
    return joined(*(section(f"The project's rules ({name})", text) for name, text in files.items()))


def closing(failures: Iterable[Failure] = ()) -> str:
    """The end of every prompt. `failures` are the earlier tries at the same step."""
    faults = "\n".join(failure["detail"] for failure in failures if failure["kind"] == "invalid")
    return joined(
        data("Your last reply was refused. Put this right", faults),
        "Reply with one JSON object that fits the schema.",
    )


def joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
