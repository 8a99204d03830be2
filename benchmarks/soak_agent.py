"""The soak's agent. Its reply depends on the request and the files alone, so a killed call spends nothing.

It also carries out the orders that a trial leaves in its folder: to die, or to kill its caller, in
mid-call. As a program: `soak_agent.py FOLDER`, or `soak_agent.py FOLDER PID WHERE` to kill for the git shim.
"""

import hashlib
import json
import os
import sys
import time
from pathlib import Path

BROKEN, FLAWED, FIXED = "VALUE = 'BROKEN'\n", "VALUE = 'WRONG'\n", "VALUE = 2\n"
TEST = {"tests/value.sh": "! grep -q 'VALUE = 0' app.py\n"}
DOUBT = "Can it really happen?"
HALF = "half.txt"
VICTIMS = {"app.driver": "driver", "graphcycle serve": "server", "graphcycle loop": "loop"}
VICTIMS |= {"soak_agent.py": "agent", "-m graphcycle ": "command"}


def victim(command):
    if "bwrap" in command:
        return None  # It only wraps a reading agent.
    return next((name for word, name in VICTIMS.items() if word in command), None)


def kill(folder, pid, where):
    """SIGKILL a process, and log that. Only one of this trial's own will do, and only while it lives."""
    import psutil

    log = folder / "kills"
    try:
        process = psutil.Process(pid)
        command = " ".join(process.cmdline())
        # A confined agent may not read its caller's environment, but its caller is surely this trial's.
        is_ours = process in psutil.Process().parents() or process.environ().get(
            "GRAPHCYCLE_CRASH_LOG"
        ) == str(log)
        if not (is_ours and victim(command)):
            return False
        if pid != os.getpid():
            process.kill()
    except psutil.Error:
        return False
    with log.open("a") as file:
        file.write(f"{pid} {where} 0 {command}\n")
    if pid == os.getpid():
        process.kill()
    return True


def _review(request, token):
    ids, prompt = request["open_findings"], request["prompt"]
    planning = "The current plan" in prompt
    sound = "Second version" in prompt if planning else Path(request["cwd"], "app.py").read_text() == FIXED
    said = {"problem": "The value is wrong.", "evidence": "VALUE", "fix": "Make it 2."}
    said["repro"] = {"files": [{"path": "repro.sh", "text": "grep -q 2 app.py\n"}], "command": "sh repro.sh"}
    finding = {"severity": "major", "title": "A wrong value", "path": "app.py", "line": 1, **said}
    status = "resolved" if sound else "still_open"
    return {
        "verdict": "approved" if sound else "changes_requested",
        "summary": token,
        "findings": [] if sound or ids else [finding],
        "previous": [{"id": id, "status": status, "note": "Looked again."} for id in ids],
    }


def reply(request, token):
    """The first write fails the gate, the second a test and the review, and the third is right.

    `token` goes into the reply, by which the journal shows whether this very call was recorded.
    """
    step, ids, prompt = request["step"], request["open_findings"], request["prompt"]
    fixed = [{"id": id, "action": "fixed", "note": "Done."} for id in ids]
    if step in ("critique", "rebut"):
        return _review(request, token)
    if step == "write":
        text = FIXED if ids else FLAWED if "This check failed" in prompt else BROKEN
        Path(request["cwd"], "app.py").write_text(text)
        for name, test in TEST.items():
            Path(request["cwd"], name).parent.mkdir(exist_ok=True)
            Path(request["cwd"], name).write_text(test)
    doubts = "with a debate" in prompt and DOUBT not in prompt
    ruling = {"ruling": "debatable", "reason": f"{DOUBT} {token}"} if doubts else {"ruling": "valid"}
    return {
        "spec": {
            "goal": "Raise the value",
            "criteria": [{"text": token, "check": "sh tests/value.sh"}],
            "scope": [],
        },
        "write": {"summary": token, "answers": fixed, "blocked": None},
        "triage": {"rulings": [{"id": id, "reason": token, **ruling} for id in ids]},
        "classify": {"cause": "implementation", "reason": token},
        "draft": {"plan": f"# {'Second' if ids else 'First'} version\n\n{token}", "answers": fixed},
        "expand": {"brief": token, "questions": []},
    }[step]


def _caller():
    import psutil

    return next(parent.pid for parent in psutil.Process().parents() if victim(" ".join(parent.cmdline())))


def _obey(folder, request, token):
    writes = request["writable"]
    for target in ("agent", "caller"):
        try:
            (folder / f"order-{'writer' if writes else 'reader'}-{target}").unlink()
        except FileNotFoundError:
            continue
        if writes:
            with Path(request["cwd"], HALF).open("a") as half:
                half.write(f"{token}\n")
            with (folder / "edits").open("a") as edits:
                edits.write(json.dumps([request["cwd"], token]) + "\n")
        # Neither this child nor an agent whose caller is dead ends by itself: graphcycle must end them.
        os.posix_spawnp("sleep", ["sleep", "600"], os.environ, setsid=True)
        kill(folder, os.getpid() if target == "agent" else _caller(), "mid-edit" if writes else "mid-call")
        time.sleep(600)


def main(folder):
    token = f"call-{os.urandom(6).hex()}"
    request = json.load(sys.stdin)
    asked = hashlib.sha256(request["prompt"].encode()).hexdigest()
    with (folder / "calls").open("a") as calls:
        calls.write(json.dumps({"step": request["step"], "asked": asked, "token": token}) + "\n")
    _obey(folder, request, token)
    print(json.dumps(reply(request, token)))


if __name__ == "__main__":
    if sys.argv[2:]:
        kill(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
    else:
        main(Path(sys.argv[1]))
