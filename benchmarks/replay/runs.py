"""One tree through the real `graphcycle run`."""

import json
import os
import sys
from pathlib import Path

from tests.support.repos import graphcycle, graphcycle_json, write

SEATS = ("writer", "critic", "arbiter")
RUN_SECONDS = 900
OFFER = "This change looks risky"


def move_in(home):
    """From here on, this process has an environment built from nothing."""
    agent = [sys.executable, "-I", "-S", str(Path(__file__).with_name("agent.py")), str(home / "part.json")]
    agents = "".join(f"[agents.{seat}]\ncommand = {json.dumps(agent)}\n" for seat in SEATS)
    seats = "".join(f'{seat} = "{seat}"\n' for seat in SEATS)
    write(
        home,
        {
            ".gitconfig": "[user]\nname = Replay\nemail = replay@example.invalid\n[gc]\nauto = 0\n",
            "graphcycle/config.toml": f"{agents}[seats]\n{seats}[limits]\nprobe_seconds = 0\n",
        },
    )
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(HOME=str(home), PATH=path, LANG="C.UTF-8", GRAPHCYCLE_HOME=str(home / "graphcycle"))


def replayed(project, case):
    """A risky change is offered a deeper review before any test runs. That is noted, and declined."""
    real = _run(project, case, case["commit"], "false_positive")
    if offered := any(question.startswith(OFFER) for question in real["questions"]):
        real = _run(project, case, case["commit"], "false_positive", "--standard")
    cheated = _run(project, case, case["cheat"], "valid", "--standard") if "cheat" in case else None
    return case | {"offered": offered, "real": real, "cheated": cheated}


def _run(project, case, tree, ruling, *options):
    """The arbiter gives every finding that `ruling`."""
    base = project.git("rev-parse", f"{case['commit']}^")
    part = {"goal": case["subject"], "base": base, "tree": tree, "ruling": ruling}
    write(Path.home(), {"part.json": json.dumps(part)})
    project.check_out(base)
    checks = ("--gate", "true", "--test", project.command)
    asked = ("run", "--json", *checks, *options, "--", case["subject"])
    ended = graphcycle(project.root, *asked, status=None, timeout=RUN_SECONDS)
    assert ended.stdout, ended.stderr
    run = graphcycle_json(project.root, "show", json.loads(ended.stdout)["run"])
    if run["state"] != "done":
        cancel(project)
    return {
        "state": run["state"],
        "findings": [{key: each[key] for key in ("source", "title", "evidence")} for each in run["findings"]],
        "questions": [f"{each['text']} {each['context']}" for each in run["questions"]],
        "steps": [each["step"] for each in run["calls"]],
        "suite_passed": [each["outcome"] for each in run["checks"] if each["what"] == "tests"] == ["passed"],
    }


def cancel(project):
    """The run that is under way, if one is."""
    graphcycle(project.root, "cancel", status=None)
