"""A command agent that plays the part written for it by `Cast`. Run as: scripted_agent.py FOLDER NAME."""

import fcntl
import json
import os
import subprocess
import sys
import time
from pathlib import Path


def usual(request, count):
    """What a well-behaved agent would say when its script has run out."""
    ids = request["open_findings"]
    fixed = [{"id": id, "action": "fixed", "note": "Done."} for id in ids]
    stance = "withdrawn" if request["step"] == "rebut" else "resolved"
    previous = [{"id": id, "status": stance, "note": "Checked."} for id in ids]
    review = {"verdict": "approved", "summary": "Read it all.", "findings": [], "previous": previous}
    return {
        "spec": {"goal": "The goal", "criteria": [{"text": "It works", "check": None}], "scope": []},
        "write": {"summary": "Wrote it.", "answers": fixed, "blocked": None},
        "critique": review,
        "rebut": review,
        "triage": {"rulings": [{"id": id, "ruling": "valid", "reason": "It is real."} for id in ids]},
        "classify": {"cause": "implementation", "reason": "The code is wrong."},
        "draft": {"plan": f"# Plan\n\nVersion {count}.", "answers": fixed},
        "expand": {"brief": "Do as the task says.", "questions": []},
    }[request["step"]]


def take(folder, name, request):
    with open(folder / "calls.jsonl", "a+") as log:
        fcntl.flock(log, fcntl.LOCK_EX)
        log.seek(0)
        earlier = [json.loads(line) for line in log]
        used = {call["part"] for call in earlier}
        parts = json.loads((folder / "script.json").read_text())
        fits = (
            number
            for number, part in enumerate(parts)
            if part["step"] == request["step"]
            and number not in used
            and part.get("agent", name) == name
            and part.get("when", "") in request["prompt"]
        )
        number = next(fits, None)
        print(json.dumps({**request, "agent": name, "part": number, "pid": os.getpid()}), file=log)
    return ({} if number is None else parts[number]), 1 + sum(
        each["step"] == request["step"] for each in earlier
    )


def play(folder, name, request):
    """What it prints, and its exit status."""
    part, count = take(folder, name, request)
    files = part.get("files", {"app.py": f"VALUE = {count}\n"} if request["writable"] else {})
    for path, text in files.items():
        file = Path(request["cwd"], path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink() if text is None else file.write_text(text)
    if "shell" in part:
        subprocess.run(part["shell"], shell=True, cwd=request["cwd"], check=True, stdout=2)
    while "hold" in part and not (folder / part["hold"]).exists():
        time.sleep(0.02)
    reply = {**usual(request, count), **part.get("reply", {})}
    return part.get("stdout", json.dumps(reply)), part.get("status", 0)


if __name__ == "__main__":
    said, status = play(Path(sys.argv[1]), sys.argv[2], json.load(sys.stdin))
    print(said)
    sys.exit(status)
