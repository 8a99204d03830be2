"""The command agent in every seat of a replay. Its part is in the file that its argument names."""

import json
import subprocess
import sys
from pathlib import Path


def write(request, part):
    """It knows one change, and is blocked if that is sent back."""
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    if head != part["base"] or subprocess.check_output(["git", "status", "--porcelain"]):
        answers = [{"id": id, "action": "disputed", "note": "No."} for id in request["open_findings"]]
        return {"summary": "Nothing more.", "answers": answers, "blocked": "I have no other change."}
    patch = subprocess.check_output(["git", "diff", "--binary", part["base"], part["tree"]])
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch, check=True)
    return {"summary": part["goal"], "answers": [], "blocked": None}


def reply(request, part):
    ids = request["open_findings"]
    match request["step"]:
        case "spec":
            return {"goal": part["goal"], "criteria": [{"text": part["goal"], "check": None}], "scope": []}
        case "write":
            return write(request, part)
        case "triage":
            return {"rulings": [{"id": id, "ruling": part["ruling"], "reason": "As scripted."} for id in ids]}
        case "classify":
            return {"cause": "implementation", "reason": "As scripted."}
    status = "withdrawn" if request["step"] == "rebut" else "resolved"
    previous = [{"id": id, "status": status, "note": "As scripted."} for id in ids]
    return {"verdict": "approved", "summary": "Approved.", "findings": [], "previous": previous}


if __name__ == "__main__":
    print(json.dumps(reply(json.load(sys.stdin), json.loads(Path(sys.argv[1]).read_bytes()))))
