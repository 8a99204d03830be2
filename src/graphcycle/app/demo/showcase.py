"""A demo project with something on every screen of the console.

Tasks are built by real runs. The agents, the team's sessions and the code host are scripted, and say so.
"""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from graphcycle.app import commit_task
from graphcycle.app.board import briefs, task_jobs, tasks, worktrees
from graphcycle.app.demo import seat_script, showcase_agent, starter
from graphcycle.app.hosts import hook_messages
from graphcycle.app.project import Project
from graphcycle.app.runs import plans
from graphcycle.app.runs.start import Work, start_work
from graphcycle.app.team import handoffs, mail, roster
from graphcycle.app.views import run_view
from graphcycle.rules.board.events import Approval, Noted, PullRequestMerged, PullRequestOpened, moved
from graphcycle.rules.board.names import LOOP, SET_ASIDE
from graphcycle.rules.board.state import duty
from graphcycle.rules.events import Json
from graphcycle.rules.identity import HUMAN, Caller

NO_HOST = "The demo has no code host. This approval and pull request are scripted, and nothing was pushed."


def _build(project: Project, id: str) -> None:
    briefs.expand(project, commit_task.named(project.journal, id))
    task = commit_task.named(project.journal, id)
    if duty(task) == "code":
        task = worktrees.prepare(project, task)
        own = project._replace(root=worktrees.present(project, task).root)
        start_work(own, starter(), Work(briefs.goal(project, task), task=id))
        task_jobs.follow(project, commit_task.named(project.journal, id))


def _deliver(project: Project, id: str, merged: bool) -> None:
    task = commit_task.named(project.journal, id)
    assert task["commit"] and task["run"]
    approved = Approval(commit=task["commit"], run=task["run"])
    opened = PullRequestOpened(number=int(id[1:]), url="scripted pull request", commit=task["commit"])
    tasks.report(
        project,
        id,
        ("noted", Noted(by="the demo", text=NO_HOST)),
        moved("in-review", "human", approved=approved),
        ("pull_request_opened", opened),
    )
    if merged:
        tasks.report(project, id, ("pull_request_merged", PullRequestMerged(merge_commit=task["commit"])))


def _place(project: Project, id: str, column: str) -> None:
    if column in SET_ASIDE:
        tasks.move(project, HUMAN, id, column)
    elif column == "checking":
        tasks.report(project, id, moved("checking", LOOP))
    elif column in ("ready", "in-review", "complete"):
        task_jobs.check(project, commit_task.named(project.journal, id))
        if column != "ready":
            _deliver(project, id, merged=column == "complete")


def _plan(project: Project, plan: Json) -> str:
    run = plans.start_plan(project, starter(), plans.Brief(plan["name"], plan["requirement"]))
    return run_view.follow(project, run["id"], lambda run: None)["id"]


def _team(project: Project, plan_run: str) -> None:
    api, docs = Caller("scripted", "api"), Caller("scripted", "docs")
    roster.join(project, api, "scripted-api")
    roster.join(project, docs, "scripted-docs")
    roster.report(project, api, "working", "Two-factor sign-in", "Reading the approved plan")
    roster.report(project, docs, "waiting", "Document the login route", "Needs the final status codes")
    hook_messages.record_work(project, api, "subagent_started", {"agent_id": "1", "agent_type": "explorer"})
    mail.send(project, HUMAN, "This team is scripted for the demo. Nobody here will reply.")
    asked = mail.send(project, docs, "Which status does a locked user get?", "scripted-api")
    mail.acknowledge(project, api, [asked["id"]])
    mail.send(project, api, "`429`, from the fourth try in a minute.", reply_to=asked["id"])
    mail.send(project, docs, "May the docs state the limit, or is it meant to stay private?", "human")
    note = "The plan is approved. Please draft the page on recovery codes from step 4."
    handoffs.offer(project, api, "scripted-docs", note, run=plan_run)


def populate(project: Project) -> None:
    """`project` comes from `demo.prepare`. No loop is left running, so each task stays in its column."""
    seat_script(showcase_agent.__file__)
    lines, ids = showcase_agent.script(), dict[str, str]()
    for story in lines["tasks"]:
        after = [ids[story["after"]]] if "after" in story else []
        priority = story.get("priority", "normal")
        added = tasks.add(project, HUMAN, story["title"], story["text"], after=after, priority=priority)
        ids[story["title"]] = added["id"]
    with ThreadPoolExecutor(len(ids)) as pool:
        planned = pool.submit(_plan, project, lines["plan"])
        briefed = [ids[story["title"]] for story in lines["tasks"] if "brief" in story]
        list(pool.map(partial(_build, project), briefed))
    for story in lines["tasks"]:
        _place(project, ids[story["title"]], story.get("column", "outstanding"))
    _team(project, planned.result())
