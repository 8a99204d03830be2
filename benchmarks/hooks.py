"""A hook with nothing to say, through the plugin's own command line, against a bare interpreter.

python -m benchmarks.hooks
"""

import json
import os
import sys
from pathlib import Path

from benchmarks.stage import BARE, at_most, command, medians, throwaway_home
from graphcycle.app.project import open_project
from graphcycle.app.team import mail, roster
from graphcycle.rules.identity import Caller
from tests.support.repos import make_repo

ROOT = Path(__file__).resolve().parents[1]
TARGET = 1.4
MESSAGES = 500


def hook(event, session, folder):
    hooks = json.loads((ROOT / "hooks/hooks.json").read_text())["hooks"]
    said = json.dumps({"session_id": session, "cwd": str(folder), "hook_event_name": event})
    return command("/bin/sh", "-c", hooks[event][0]["hooks"][0]["command"], stdin=said.encode())


def rows():
    with throwaway_home() as home:
        os.environ |= {"CLAUDE_PLUGIN_ROOT": str(ROOT), "GRAPHCYCLE_PYTHON": sys.executable}
        used, unused = make_repo(home / "used", {}), make_repo(home / "unused", {})
        project = open_project(used)
        for name in ("sender", "reader"):
            roster.join(project, Caller("claude", name), name)
        for _ in range(MESSAGES):
            mail.send(project, Caller("claude", "sender"), "Hello", "reader")
        cases = {"prompt, no journal": hook("UserPromptSubmit", "stranger", unused)}
        for session, standing in (("stranger", "not joined"), ("sender", "joined")):
            for event, name in (("SessionStart", "start"), ("UserPromptSubmit", "prompt"), ("Stop", "stop")):
                cases[f"{name}, {standing}"] = hook(event, session, used)
        # A broken hook would be silent, and quick.
        assert b"%d unread" % MESSAGES in hook("UserPromptSubmit", "reader", used)().stdout
        assert not any(done.stdout or done.stderr for done in (case() for case in cases.values()))
        bare, *ours = medians(command(*BARE), *cases.values(), rounds=40)
    return [at_most(f"Silent hook: {name}", own, bare, TARGET) for name, own in zip(cases, ours, strict=True)]


if __name__ == "__main__":
    for row in rows():
        print(f"{row.name:35} {row.ours:>8} {row.peer:>8} {row.ratio:>7} {row.target:>8}  {row.met}")
