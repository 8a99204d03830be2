"""The soak's work. A scenario yields what a user would do next, and at last checks what came of it."""

import json
from collections import Counter
from contextlib import contextmanager
from functools import partial

from benchmarks.soak_agent import FIXED, FLAWED, HALF, TEST, reply
from benchmarks.soak_checks import repeats, require
from graphcycle.app import lookup, questions
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.run import proof
from graphcycle.rules.run.state import job_for, session_jobs
from graphcycle.rules.team.mail import MESSAGE
from tests.support import github_api
from tests.support.repos import git, write

GOAL = "Raise the value"
CYCLE = {"write": 3, "critique": 2, "classify": 1, "triage": 1}
"""The calls of a full run, from the agent's first write on."""


def _unstick(trial):
    """An answer, if one is wanted. Kills may lead to two questions: about an agent, or about a driver."""
    for asked in questions.open_questions(trial.project):
        expected = "gave no usable" in asked["text"] or "keeps stopping" in asked["context"]
        require(expected, f"a kill led to the question: {asked['text']} {asked['context']}")
        return partial(_answer, trial, asked["id"])
    return None


def _answer(trial, question):
    trial.command("answer", question, "retry")
    trial.acknowledged.add((question.partition("-")[0], "answered"))


def _start(trial, *words):
    trial.acknowledged.add((trial.command(*words)["run"], "started"))


def _from_a_terminal(trial, *words):
    while not trial.run():
        yield partial(_start, trial, *words)
    while not trial.run()["ended"]:
        yield _unstick(trial) or partial(trial.command, "resume")


def _require_approved(trial, calls, commits=0):
    """It has ended just as it does with no kill."""
    run = trial.run()
    require((run["id"], proof.verdict(run)) == ("R1", "approved"), f"{run['id']} ended unapproved or twice")
    made = Counter(each["step"] for each in run["calls"] if each["ok"])
    require(made == calls, f"the recorded calls are {dict(made)}, not {calls}")
    count = int(git(trial.root, "rev-list", "--count", "--branches")) - 1
    require(count == commits, f"there are {count} new commits, not {commits}")
    if commits:
        require(trial.delivered("app.py") == FIXED.strip(), "the branch lacks the fix")
        lost = [
            line for _, line in map(json.loads, trial.lines("edits")) if line not in trial.delivered(HALF)
        ]
        require(not lost, "the branch lacks a killed writer's edit")
        require(not git(trial.root, "status", "--porcelain"), "the work tree or its index is not clean")


def full(trial):
    yield from _from_a_terminal(trial, "run", GOAL)
    _require_approved(trial, {"spec": 1, **CYCLE}, commits=2)


def refactor(trial):
    yield from _from_a_terminal(trial, "run", f"{GOAL}, with a debate", "--mode", "refactor", "--worktree")
    _require_approved(trial, {"critique": 2, "triage": 2, "rebut": 1, "write": 1}, commits=1)


def elevated(trial):
    yield from _from_a_terminal(trial, "run", GOAL, "--elevated")
    _require_approved(trial, {"spec": 1, **CYCLE, "critique": 4, "merge": 1, "challenge": 1}, commits=2)


def finish(trial):
    """The user's own edit, through the experiments and a fix to a merge."""
    write(trial.root, {"app.py": FLAWED, **TEST})
    yield from _from_a_terminal(trial, "review", "--fix")
    _require_approved(trial, {"critique": 2, "classify": 1, "triage": 1, "write": 1}, commits=2)
    run = trial.run()
    require(run["reproductions"] and proof.probed(run), "the repro or the probes did not run")
    while git(trial.root, "rev-parse", "main^{tree}") != run["tree"]:
        yield partial(trial.command, "ship", "--local", "R1")
    require(git(trial.root, "rev-list", "--count", "main") == "2", "it was not shipped as one commit")


def review(trial):
    write(trial.root, {"app.py": FLAWED})
    yield from _from_a_terminal(trial, "review")
    require(proof.verdict(trial.run()) == "changes_requested", "the first round found nothing")
    write(trial.root, {"app.py": FIXED})
    while (trial.run()["ended"], trial.run()["round"]) == ("done", 1):
        yield partial(trial.command, "review", "--again")
    yield from _from_a_terminal(trial)
    _require_approved(trial, {"critique": 2, "triage": 1})
    require(git(trial.root, "status", "--porcelain") == "M app.py", "the review changed the work tree")


def plan(trial):
    yield from _from_a_terminal(trial, "plan", "value", "--text", GOAL)
    _require_approved(trial, {"draft": 2, "critique": 2})
    files = list((trial.root / "docs/plans").iterdir())
    require(len(files) == 1 and "Second version" in files[0].read_text(), f"it published {files}")


def _take_seats(trial):
    """One life of a server, through which one session writes and rules, and another is the critic."""
    with trial.server() as call:
        if not trial.run():
            seats = dict.fromkeys(("writer", "critic", "arbiter"), "session")
            trial.acknowledged.add((call("author", "run_start", goal=GOAL, **seats)["run"], "started"))
        elif lookup.state(trial.project, trial.run()) == "interrupted":
            # The author's calls wait out the critic's step, so they are not waited for.
            _until_moved(trial, call("author", "run_control", action="resume", wait=False))
        while lookup.state(trial.project, run := trial.run()) == "waiting":
            session = "author" if job_for(run, "codex:author") else "critic"
            step = call(session, "step", run="R1")
            said = reply(step, f"step at {run['seq']}")
            _until_moved(trial, call(session, "step", run="R1", reply=said, wait=False), session_jobs(run))


def _until_moved(trial, pending, answered=()):
    """Tests run beside a critic's step, so a new event does not show that its reply was taken."""
    with trial.project.journal.watch() as watcher:
        while (state := lookup.state(trial.project, run := trial.run())) == "running" or not (
            pending.done() or (state == "waiting" and session_jobs(run) != answered)
        ):
            watcher.wait(0.05)
    if pending.done() and "result" in pending.future.result():
        pending.result()


def sessions(trial):
    while not (run := trial.run()) or not run["ended"]:
        yield _unstick(trial) or partial(_take_seats, trial)
    _require_approved(trial, CYCLE, commits=2)


TALK = (
    ("ann", "team_join", {"name": "ann"}, ("codex:ann", "joined")),
    ("bob", "team_join", {"name": "bob"}, ("codex:bob", "joined")),
    ("ann", "team_send", {"text": "Ready?", "to": "bob", "key": "1"}, ("M1", "sent")),
    ("bob", "team_send", {"text": "Ready.", "reply_to": "M1", "key": "2"}, ("M2", "sent")),
    ("bob", "team_acknowledge", {"ids": ["M1"]}, ("M1", "acknowledged")),
    ("ann", "team_send", {"text": "All done.", "key": "3"}, ("M3", "sent")),
    ("bob", "team_acknowledge", {"ids": ["M3"]}, ("codex:bob", "caught_up")),
    ("ann", "handoff_offer", {"to": "bob", "note": "Yours.", "key": "4"}, ("H1", "offered")),
    ("bob", "handoff_receive", {"id": "H1"}, ("H1", "received")),
    ("bob", "handoff_offer", {"to": "ann", "note": "Back.", "key": "5"}, ("H2", "offered")),
    ("bob", "handoff_offer", {"withdraw": "H2"}, ("H2", "withdrawn")),
    ("ann", "team_report", {"status": "completed"}, ("codex:ann", "reported")),
)


def _talk(trial):
    """A call that got no reply is sent again."""
    with trial.server() as call:
        for session, tool, arguments, event in TALK:
            if event not in trial.acknowledged:
                call(session, tool, **arguments)
                trial.acknowledged.add(event)


def mailbox(trial):
    while len(trial.acknowledged) < len(TALK):
        yield partial(_talk, trial)
    said = [each["data"].get("text") or each["data"].get("note") for each in trial.events]
    require(not repeats(filter(None, said)), "a message or an offer was doubled")
    unread = [each["id"] for each in trial.project.journal.find(MESSAGE, "unread:codex:ann")]
    require(unread == ["M2"], f"the inbox holds {unread}")


def board(trial):
    def task():
        return trial.project.journal.get(TASK, "T1")

    def add():
        trial.acknowledged.add((trial.command("task", "add", GOAL)["id"], "added"))

    def loop_until(reached):
        while not reached(task()):
            yield _unstick(trial) or partial(trial.command, "loop", "--once")

    def created():
        if not trial.spent and trial.random.random() < 0.7:
            trial.kill("pull-request", ["loop"])

    with contextmanager(github_api.github.__wrapped__)(trial.home, trial.root) as trial.github:
        trial.github.after_create = created
        while not task():
            yield add
        yield from loop_until(lambda task: task["column"] == "ready")
        while task()["column"] == "ready":
            yield partial(trial.command, "task", "move", "T1", "in-review")
        yield from loop_until(lambda task: task["pull_request"])
        require(
            trial.github.tip(task()["branch"]) == task()["approved"]["commit"], "another commit was pushed"
        )
        trial.github.merge(1)
        yield from loop_until(lambda task: task["tidied"])
    require(task()["tidied"] == "worktree removed", task()["tidied"])
    _require_approved(trial, {"spec": 1, **CYCLE}, commits=1)


SHARES = {
    board: 20,
    full: 14,
    finish: 13,
    elevated: 13,
    sessions: 12,
    refactor: 10,
    mailbox: 7,
    review: 6,
    plan: 5,
}
"""Each scenario's percentage of the kills."""
