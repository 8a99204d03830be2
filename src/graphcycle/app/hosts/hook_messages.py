"""What hooks tell a session, and record of it.

A host gives this text the standing of its own instructions. So it holds ids, counts and fixed
words, and never what another agent wrote: no message, note, name, branch or finding's title.
"""

from graphcycle.app.project import Project
from graphcycle.app.team import mail, roster
from graphcycle.app.views import run_view
from graphcycle.journal.store import Reader
from graphcycle.rules import questions
from graphcycle.rules.identity import Caller
from graphcycle.rules.lengths import clipped, counted, some_of
from graphcycle.rules.run import findings, labels
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.state import Run, job_for
from graphcycle.rules.run.table import WRITE_MODES
from graphcycle.rules.team import wake_limits
from graphcycle.rules.team.wake_limits import SESSION_LOG, Reminded, WorkKind

BRIEF_SIZE = 1600
GOAL_SHOWN = 400
IDS_SHOWN = 8
RUNS_READ = 50


def _some(items: list[str]) -> str:
    return some_of(items, IDS_SHOWN)


def _goal(run: Run, caller: Caller) -> str:
    """Only in words that this session wrote. Whoever holds a review can change its focus."""
    if run["mode"] in WRITE_MODES and run["plan"]:
        return f"Carry out the plan of {run['plan']['run']}."
    authors = set(run["holders"] if run["mode"] == "review" else run["holders"][:1])
    own = authors == {caller.id} and not run["task"]
    return clipped(" ".join(run["goal"].split()), GOAL_SHOWN) if own else ""


def _run_lines(project: Project, run: Run, caller: Caller) -> list[str]:
    view = run_view.view(project, run, caller.id)
    found = findings.open_by_severity(run["findings"])
    facts = {
        "Goal": _goal(run, caller),
        "Open findings": _some([f"{finding['id']} ({finding['severity']})" for finding in found]),
        "Questions for the human": _some([asked["id"] for asked in questions.still_open(run["questions"])]),
        "Next": f'{view["next"]} `run_status(run="{run["id"]}")` has the details.',
    }
    head = f"This session's run {run['id']} ({run['mode']}) is at {run['node']}: {view['state']}."
    return [head, *(f"{name}: {value}" for name, value in facts.items() if value)]


def _mail_line(project: Project, caller: Caller) -> str:
    count = mail.unread_count(project.journal, caller)
    return f"{counted(count, 'unread message')}. Call `team_inbox`." if count else ""


def brief(project: Project, caller: Caller) -> str:
    # Not at the top: it loads the engine, which the other hooks have no time for.
    from graphcycle.app.team import handoffs

    journal = project.journal
    runs = journal.find(RUN, labels.live_of_session(caller.id), limit=RUNS_READ, newest_first=True)
    lines = _run_lines(project, runs[0], caller) if runs else []
    if runs[1:]:
        lines.append(f"Its other runs: {_some([run['id'] for run in runs[1:]])}.")
    if offers := [offer["id"] for offer in handoffs.waiting(journal, caller)]:
        lines.append(f"Handoffs offered to it: {_some(offers)}. Tell the user; `handoff_status` has more.")
    text = "\n".join(filter(None, [*lines, _mail_line(project, caller)]))
    return f"graphcycle: {text}"[:BRIEF_SIZE] if text else ""


def announce(project: Project, caller: Caller) -> str:
    line = _mail_line(project, caller)
    return f"graphcycle: {line}" if line else ""


def waiting_steps(reader: Reader, caller: Caller) -> dict[str, Run]:
    """Each under a name that the same step of a later round does not share."""
    steps = {}
    for run in reader.find(RUN, labels.step_for(caller.id), limit=RUNS_READ, newest_first=True):
        job = job_for(run, caller.id)
        if job and not questions.still_open(run["questions"]):
            steps[f"{run['id']} {job['visit']} {job['name']}"] = run
    return steps


def _unreminded(reader: Reader, caller: Caller) -> dict[str, Run]:
    told = (reader.get(SESSION_LOG, caller.id) or wake_limits.new())["reminded"]
    return {step: run for step, run in waiting_steps(reader, caller).items() if step not in told}


def remind(project: Project, caller: Caller) -> str:
    """It is recorded before it is given, so that no failure can make it repeat."""
    if not _unreminded(project.journal, caller):
        return ""
    with project.journal.write() as tx:
        if not (steps := _unreminded(tx, caller)):
            return ""
        tx.append(SESSION_LOG, caller.id, ("reminded", Reminded(steps=list(steps))))
    where = _some([f"{run['id']} ({run['node']})" for run in steps.values()])
    return (
        f"graphcycle: a step waits on this session in {where}. Call `run_status` and do what its `next` "
        "says, or tell the user why you are stopping. This is the only reminder."
    )


def resume(project: Project, caller: Caller) -> None:
    with project.journal.write() as tx:
        roster.record_activity(tx, caller)


def end(project: Project, caller: Caller) -> None:
    with project.journal.write() as tx:
        roster.record_end(tx, caller)


def record_work(project: Project, caller: Caller, kind: WorkKind, names: dict[str, str]) -> None:
    """A subagent's last event may come after its session's end, and must not undo that."""
    with project.journal.write() as tx:
        if member := roster.member(tx, caller):
            tx.append(SESSION_LOG, caller.id, wake_limits.worked(kind, names))
            if not member["ended_at"]:
                roster.touch(tx, member)
