"""The demo's scripted agent: a command agent that reads its lines from `script.toml`."""

import json
import sys
import tomllib
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def script() -> Json:
    text = Path(__file__).with_name("script.toml").read_text(encoding="utf-8")
    return tomllib.loads(text.replace("PYTHON", Path(sys.executable).name))


def _write(lines: Json, request: Json) -> Json:
    """Which write this is shows in the files, so the agent keeps no state."""
    root = Path(request["cwd"])
    code = (root / "login.py").read_text(encoding="utf-8")
    first, *later = lines["write"]
    part = next((part for part in later if part["edits"][0][1] in code), first)
    for name, text in part.get("files", {}).items():
        (root / name).write_text(text, encoding="utf-8")
    for name, old, new in part["edits"]:
        file = root / name
        file.write_text(file.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    answers = [{"id": id, "action": "fixed", "note": part["summary"]} for id in request["open_findings"]]
    return {"summary": part["summary"], "answers": answers, "blocked": None}


def _review(lines: Json, request: Json) -> Json:
    if not request["open_findings"]:
        return {
            "verdict": "changes_requested",
            "summary": "Two faults.",
            "findings": lines["findings"],
            "previous": [],
        }
    if request["step"] == "rebut":
        status, note = "withdrawn", "So it is."
    else:
        status, note = "resolved", "Old failures expire."
    previous = [{"id": id, "status": status, "note": note} for id in request["open_findings"]]
    return {
        "verdict": "approved",
        "summary": "Checked the expiry and the tests.",
        "findings": [],
        "previous": previous,
    }


def reply(request: Json) -> Json:
    lines = script()
    match request["step"]:
        case "spec":
            return dict(lines["spec"])
        case "triage":
            return {"rulings": lines["rulings"]}
        case "write":
            return _write(lines, request)
    return _review(lines, request)


if __name__ == "__main__":
    print(json.dumps(reply(json.load(sys.stdin))))
