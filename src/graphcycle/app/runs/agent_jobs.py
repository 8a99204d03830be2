"""A seat's job: what the agent is given, and how its reply is judged. A session's goes the same way."""

import posixpath
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial
from pathlib import Path

from graphcycle.agents.call import Request
from graphcycle.agents.prompts import material, schemas
from graphcycle.agents.prompts.job_prompt import prompt
from graphcycle.agents.prompts.material import Material
from graphcycle.app.driver.engine_jobs import changed_since
from graphcycle.app.paid_call import consult, require_sound
from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.rules.run import proof, replies
from graphcycle.rules.run.seats import SESSION
from graphcycle.rules.run.state import Job, Run
from graphcycle.rules.run.table import WRITE_MODES
from graphcycle.workspace.git import Repo, read, tree_of
from graphcycle.workspace.git.changes import changed_paths, changes
from graphcycle.workspace.git.review_copy import frozen
from graphcycle.workspace.git.snapshot import snapshot

READINGS = ("critique", "challenge")


def schema_of(job: Job) -> Json:
    return schemas.SCHEMAS[schemas.public_step(job["step"])]


def material_for(repo: Repo, run: Run, job: Job) -> Material:
    if job["step"] not in READINGS or run["mode"] == "plan":
        return Material()
    since, target = job["given"]["since"], run["target"]
    changed = changes(repo, since, run["tree"], target["paths"] if run["mode"] == "review" else ())
    left_out = dict.fromkeys(run["secrets"], "an untracked secret file")
    if run["mode"] == "refactor" and not (run["round"] and changed):
        whole = {each.path: each for each in changes(repo, tree_of(repo, None), run["tree"], target["paths"])}
        changed = [*whole.values(), *(each for each in changed if each.path not in whole)]
    elif run["mode"] == "review" and since != run["base_tree"] and target["paths"]:
        others = set(changed_paths(repo, since, run["tree"])) - {each.path for each in changed}
        left_out |= dict.fromkeys(sorted(others), "changed, but outside the files under review")
    unread = job["given"].get("unread")
    room = material.LATER_PART if unread else material.FIRST_PART
    if run["seats"][job["seat"]]["agent"] == SESSION:
        room = material.SESSION_PART
    return material.part(changed, left_out, unread, room)


def reads_copy(run: Run, job: Job) -> bool:
    """Outside write runs the user goes on editing. A debate is about the reviewed tree, not later edits."""
    return run["mode"] not in WRITE_MODES or (job["step"] == "rebut" and run["edited"])


def copy_for(repo: Repo, run: Run) -> AbstractContextManager[Path]:
    return frozen(repo, snapshot(repo).tree if run["mode"] == "plan" else run["tree"])


def _misplaced(repo: Repo, run: Run, report: Json, cwd: Path) -> list[str]:
    """Put a finding's place into one form, and check it against the reviewed tree."""
    path = (report["path"] or "").strip().removeprefix(f"{cwd}/")
    report["path"] = path = posixpath.normpath(path) if path else None
    report["line"] = line = int(report["line"]) if path and report["line"] else None
    if path is None or run["mode"] == "plan":
        return []
    content = read(repo, run["tree"], path)
    if content is None and (content := read(repo, run["base_tree"], path)) is None:
        return [f"{path} is not a file in the reviewed tree"]
    length = max(1, len(content.splitlines()))
    return (
        [f"{path} has {length} lines, so there is no line {line}"] if line and not 0 < line <= length else []
    )


def judge(repo: Repo, run: Run, job: Job, shown: Material, cwd: Path, heard: Json) -> Json:
    """A job's result, from a reply that fits its schema. Refused if it breaks a rule."""
    reply, step = heard["reply"], job["step"]
    result = dict(heard)
    if step == "write":
        result |= snapshot(repo)._asdict()
    if (step, heard["agent"]) == ("triage", SESSION) and run["mode"] in WRITE_MODES:
        result["changed"] = changed_since(repo, run["tree"])
    if step in READINGS:
        earlier = run["evidence"].get("review")
        result |= {
            "delivered": list(dict.fromkeys(each.path for each in shown.shown)),
            "unread": shown.unread(heard["read"]),
            "left_out": shown.left_out,
            "touched": changed_paths(repo, earlier["tree"], run["tree"])
            if earlier and run["mode"] != "plan"
            else [],
            "changed": changed_since(repo, run["tree"]) if run["mode"] in WRITE_MODES else [],
        }
    faults = [fault for report in reply.get("findings", ()) for fault in _misplaced(repo, run, report, cwd)]
    require_sound(faults + replies.faults(run, job, result))
    return result


def _tree(repo: Repo) -> str | None:
    """None if git cannot take it, which the writer may still put right."""
    with suppress(Refused):
        return snapshot(repo).tree
    return None


def perform(repo: Repo, run: Run, job: Job) -> Json:
    """Make one paid call. Gives the data of its `finished` event."""
    seat, shown = run["seats"][job["seat"]], material_for(repo, run, job)
    # A classification must not disturb the critic's thread, and a cold reader must not see it.
    threaded = not job["given"].get("fresh") and job["step"] != "classify"
    writes = job["step"] == "write"
    found = _tree(repo) if writes else None
    with copy_for(repo, run) if reads_copy(run, job) else nullcontext(repo.root) as cwd:
        request = Request(
            step=schemas.public_step(job["step"]),
            prompt=prompt(run, job, shown),
            schema=schema_of(job),
            cwd=cwd,
            writable=writes,
            open_findings=job["ids"],
            thread=run["threads"].get(job["seat"]) if threaded else None,
            budget_usd=run["settings"]["spend"] - proof.cost(run)["usd"],
            origin=repo.root,
        )
        finished = consult(seat, request, partial(judge, repo, run, job, shown, cwd))
    if writes:
        finished |= {"found": found, "left": finished.get("result", {}).get("tree") or _tree(repo)}
    if not threaded:
        del finished["thread"]
    return {"job": job, **finished}
