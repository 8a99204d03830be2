"""A command agent that plays the part written for it by `Cast`. Run as: scripted_agent.py FOLDER NAME."""

import fcntl
import json
import os
import shlex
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


def git(root, *args):
    return subprocess.run(["git", *args], cwd=root, capture_output=True, check=False).stdout


def add_a_test(root, is_fix=False, not_own=()):
    """One that fails until the files that were just changed differ from how they were committed.

    A fix needs none, unless it has undone what an earlier one looks for.
    """
    branch = git(root, "branch", "--show-current").decode().strip().replace("/", "-")
    own = list(root.glob(f"tests/{branch}-*.sh"))
    outdated = [test for test in own if subprocess.run(["sh", test], cwd=root, check=False).returncode]
    if own and not outdated and (is_fix or git(root, "ls-files", "--others", "--", *own)):
        return
    for test in outdated:
        test.unlink()
    test = outdated[0] if outdated else root / f"tests/{branch}-{len(own)}.sh"
    changed = git(root, "ls-files", "-z", "--modified", "--others", "--exclude-standard").split(b"\0")[:-1]
    conditions = []
    for path in map(os.fsdecode, changed[:20]):
        now = git(root, "hash-object", "--", path)
        before = {git(root, "rev-parse", "--verify", "-q", f"{tip}:{path}") for tip in ("HEAD", "main")}
        if now not in before and path not in not_own and not path.startswith(("tests/", ".env")):
            blob = f"$(git hash-object -- {shlex.quote(path)} 2>/dev/null)"
            conditions += [f'[ "{blob}" != "{old.decode().strip()}" ]' for old in sorted(before)]
    if conditions:
        test.parent.mkdir(exist_ok=True)
        test.write_text(" && ".join(conditions) + "\n", errors="surrogateescape")


def play(folder, name, request):
    """What it prints, and its exit status."""
    part, count = take(folder, name, request)
    files = part.get("files", {"app.py": f"VALUE = {count}\n"} if request["writable"] else {})
    others = git(request["cwd"], "ls-files", "-z", "--others") if request["writable"] else b""
    untracked = set(os.fsdecode(others).split("\0"))
    for path, text in files.items():
        file = Path(request["cwd"], path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink() if text is None else file.write_text(text)
    if "shell" in part:
        subprocess.run(part["shell"], shell=True, cwd=request["cwd"], check=True, stdout=2)
    if request["writable"] and part.get("tested", True) and Path(request["cwd"], "checks/test.sh").exists():
        add_a_test(Path(request["cwd"]), bool(request["open_findings"]), untracked - files.keys())
    while "hold" in part and not (folder / part["hold"]).exists():
        time.sleep(0.02)
    reply = {**usual(request, count), **part.get("reply", {})}
    return part.get("stdout", json.dumps(reply)), part.get("status", 0)


if __name__ == "__main__":
    said, status = play(Path(sys.argv[1]), sys.argv[2], json.load(sys.stdin))
    print(said)
    sys.exit(status)
