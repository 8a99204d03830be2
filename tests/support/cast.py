"""Scripted command agents in every seat, and a small project for them to work on.

    cast.will("critique", reply=changes(finding("Off by one")))     # the next critique
    cast.will("write", files={"app.py": "BROKEN"}, hold="go")       # waits for cast.release("go")
    run = graphcycle_json(project, "run", "Do it")
    assert cast.steps() == ["spec", "write", ...]

A part may also have `shell`, `stdout`, `status`, and `agent` or `when` (text in the prompt) to say
whose it is. With no part left, an agent does the obvious: see `scripted_agent.usual`. A writer
also adds a test that shows its change, unless its part has `tested=False`.
"""

import json
import sys
from pathlib import Path

import pytest

from tests.support.processes import eventually
from tests.support.repos import graphcycle_json, make_repo, write
from tests.support.scripted_agent import add_a_test

AGENT = Path(__file__).with_name("scripted_agent.py")
NAMES = ("author", "reviewer", "judge", "second")
SEATS = '[seats]\nwriter = "author"\ncritic = "reviewer"\n'
RUN_TESTS = 'for test in tests/*.sh; do [ ! -e "$test" ] || sh "$test" || exit 1; done\n'
FILES = {
    ".graphcycle.toml": '[checks]\ngate = ["sh checks/gate.sh"]\ntest = ["sh checks/test.sh"]\n',
    "checks/gate.sh": "! grep -n BROKEN app.py\n",
    "checks/test.sh": f"{RUN_TESTS}! grep -n WRONG app.py\n",
    "app.py": "VALUE = 0\n",
    "other.py": "OTHER = 0\n",
}


def write_tested(root, files):
    """As a session that writes does: the files, and a test that shows them."""
    write(root, files)
    add_a_test(root)


def finding(title="A fault", severity="major", path="app.py", line=1):
    said = {"problem": f"{title}, in detail.", "evidence": "VALUE = 1", "fix": "Mend it."}
    return {"severity": severity, "title": title, "path": path, "line": line, **said}


def stance(id, status, note="Looked again."):
    return {"id": id, "status": status, "note": note}


def changes(*findings, **previous):
    """A review that asks for changes: changes(finding(), F001="still_open")."""
    earlier = [stance(id, status) for id, status in previous.items()]
    return {"verdict": "changes_requested", "findings": list(findings), "previous": earlier}


def rulings(**by_id):
    return [{"id": id, "ruling": ruling, "reason": f"Ruled {ruling}."} for id, ruling in by_id.items()]


def statuses(run):
    return {each["id"]: each["status"] for each in run["findings"]}


def stopped(root, *run):
    """The run, once it is no longer running."""
    eventually(lambda: graphcycle_json(root, "status", *run)["state"] != "running")
    return graphcycle_json(root, "status", *run)


class Cast:
    def __init__(self, home):
        self.home, self.folder, self.parts = home, home / "cast", []
        write(self.folder, {"script.json": "[]", "calls.jsonl": ""})
        self.configure()

    def configure(self, toml="", arbiter="judge", probes=False):
        """Replace the user's config.toml. With no `arbiter`, a calling session is the arbiter."""
        command = [sys.executable, "-I", "-S", str(AGENT), str(self.folder)]
        agents = "".join(f"[agents.{name}]\ncommand = {json.dumps([*command, name])}\n" for name in NAMES)
        seats = SEATS + (f'arbiter = "{arbiter}"\n' if arbiter else "")
        if not probes:
            limits = "[limits]\nprobe_seconds = 0\n"
            toml = toml.replace("[limits]\n", limits) if "[limits]\n" in toml else f"{toml}\n{limits}"
        write(self.home, {"graphcycle/config.toml": f"{agents}{seats}{toml}\n"})

    def will(self, step, **part):
        self.parts.append({"step": step, **part})
        write(self.folder, {"next.json": json.dumps(self.parts)})
        (self.folder / "next.json").replace(self.folder / "script.json")

    def release(self, hold):
        (self.folder / hold).touch()

    def calls(self, step=None):
        lines = (self.folder / "calls.jsonl").read_text().split("\n")[:-1]
        return [call for call in map(json.loads, lines) if step in (None, call["step"])]

    def steps(self):
        return [call["step"] for call in self.calls()]

    def reached(self, step, times=1):
        eventually(lambda: len(self.calls(step)) >= times)
        return self.calls(step)[times - 1]


@pytest.fixture
def cast(home):
    players = Cast(home)
    yield players
    for part in players.parts:
        players.release(part.get("hold", "none"))


@pytest.fixture
def project(home, cast):
    return make_repo(home / "my project", FILES)
