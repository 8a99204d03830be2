"""The showcase's scripted agent. It reads `showcase.toml`, and leaves the demo's own task to `agent`."""

import json
import re
import runpy
import sys
import tomllib
from pathlib import Path
from typing import Any

Json = dict[str, Any]
TEST = """import unittest

from {module} import *


class Example(unittest.TestCase):
    def test_{module}(self):
        self.assertTrue({shows})
"""


def script() -> Json:
    return tomllib.loads(Path(__file__).with_name("showcase.toml").read_text(encoding="utf-8"))


def _fixed(request: Json) -> list[Json]:
    return [{"id": id, "action": "fixed", "note": "Changed as suggested."} for id in request["open_findings"]]


def _write(story: Json, request: Json) -> Json:
    for name, text in story["files"].items():
        code = text.replace(*story["mend"]) if request["open_findings"] else text
        Path(request["cwd"], name).write_text(code, encoding="utf-8")
        test = TEST.format(module=name.removesuffix(".py"), shows=story["shows"])
        Path(request["cwd"], f"test_{name}").write_text(test, encoding="utf-8")
    return {"summary": story["title"], "answers": _fixed(request), "blocked": None}


def _review(story: Json, request: Json) -> Json:
    upheld = request["step"] == "rebut"
    stance = {"status": "still_open", "note": story["upheld"]} if upheld else {"status": "resolved"}
    previous = [{"id": id, "note": "The fix holds.", **stance} for id in request["open_findings"]]
    found = [{"path": None, "line": None, **story["finding"]}] if "finding" in story and not previous else []
    return {
        "verdict": "changes_requested" if found or upheld else "approved",
        "summary": "One fault." if found or upheld else "Nothing to change.",
        "findings": found,
        "previous": previous,
    }


def _chat(lines: Json, request: Json) -> Json:
    asked = re.search(r'"id": "(\w+-Q\d+)".*?"recommended": "([\w-]+)"', request["prompt"], re.DOTALL)
    answers = [{"question": asked[1], "option": asked[2], "text": ""}] if asked else []
    return {"reply": lines["chat"], "answers": answers, "title": None, "text": None}


def reply(request: Json) -> Json:
    lines, step, prompt = script(), request["step"], request["prompt"]
    if step == "chat":
        return _chat(lines, request)
    plan = lines["plan"]
    if plan["requirement"] in prompt:
        if step != "draft":
            return _review(plan, request)
        text = plan["draft"].replace(*plan["mend"]) if request["open_findings"] else plan["draft"]
        return {"plan": text, "answers": _fixed(request)}
    story: Json = next((task for task in lines["tasks"] if task["title"] in prompt), {})
    if step == "expand":
        return {"brief": story.get("brief", "Do as the task says."), "questions": story.get("questions", [])}
    if "files" not in story:
        # This file runs on its own, outside the package, so it cannot import its neighbour.
        demo_agent = runpy.run_path(str(Path(__file__).with_name("agent.py")))
        return dict(demo_agent["reply"](request))
    if step == "spec":
        criteria = [{"text": text, "check": None} for text in story["criteria"]]
        return {"goal": story["title"], "criteria": criteria, "scope": list(story["files"])}
    if step == "triage":
        return {"rulings": [{"id": id, **story["ruling"]} for id in request["open_findings"]]}
    return _write(story, request) if step == "write" else _review(story, request)


if __name__ == "__main__":
    print(json.dumps(reply(json.load(sys.stdin))))
