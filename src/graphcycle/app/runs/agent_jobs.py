"""A seat's job: what the agent is given, and how its reply is judged. A session's goes the same way."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from graphcycle.agents.prompts import material
from graphcycle.agents.prompts.job_prompt import prompt, repair_prompt
from graphcycle.agents.prompts.material import Material
from graphcycle.app.call_notes import Tab
from graphcycle.app.paid_call import Order, Unusable, pay_for, require_sound
from graphcycle.app.runs import given_work, house_rules
from graphcycle.rules.run import proof
from graphcycle.rules.run.facts import Finished
from graphcycle.rules.run.jobs import READING_STEPS, Reading, SeatJob, SeatResult, Triaged, Wrote
from graphcycle.rules.run.replies import Heard, ReviewReply
from graphcycle.rules.run.seats import SESSION
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.steps import STEPS, schemas, verdicts
from graphcycle.rules.run.steps.faults import Assignment
from graphcycle.rules.run.steps.places import Files, placed
from graphcycle.rules.run.table import WRITE_MODES
from graphcycle.workspace.git import Repo, lfs, paths_in, private, read, tree_of
from graphcycle.workspace.git.changes import Change, changed_paths
from graphcycle.workspace.secrets.masking import masked_changes
from graphcycle.workspace.versions.drift import changed_since
from graphcycle.workspace.versions.snapshot import snapshot


def material_for(repo: Repo, run: Run, job: SeatJob) -> Material:
    if job["step"] not in READING_STEPS or run["mode"] == "plan":
        return Material()
    since, paths = job["given"]["since"] or run["base_tree"], run["target"]["paths"]
    # Masked before they are cut into pieces, since half a secret is not recognised.
    changed = masked_changes(repo, since, run["tree"], paths if run["mode"] == "review" else ())
    left_out = dict.fromkeys(run["secrets"], "private to the user")
    if run["mode"] == "refactor" and not (run["round"] and changed):
        whole = {
            change.path: change for change in masked_changes(repo, tree_of(repo, None), run["tree"], paths)
        }
        changed = [*whole.values(), *(change for change in changed if change.path not in whole)]
    elif run["mode"] == "review" and since != run["base_tree"] and paths:
        others = set(changed_paths(repo, since, run["tree"])) - {change.path for change in changed}
        left_out |= dict.fromkeys(sorted(others), "changed, but outside the files under review")
    unread = job["given"]["unread"]
    room = material.LATER_PART if unread else material.FIRST_PART
    if run["seats"][job["seat"]]["agent"] == SESSION:
        room = material.SESSION_PART
    versions = partial(_versions, repo, since, run["tree"])
    return material.part(changed, versions, left_out, unread, room)


def _versions(repo: Repo, old_tree: str, new_tree: str, change: Change) -> tuple[str, str]:
    old, new = read(repo, old_tree, change.old_path or change.path), read(repo, new_tree, change.path)
    return (old or b"").decode(errors="replace"), (new or b"").decode(errors="replace")


def prompt_for(repo: Repo, run: Run, job: SeatJob, shown: Material) -> str:
    return prompt(run, job, shown, house_rules.for_run(repo, run))


def reads_copy(run: Run, job: SeatJob) -> bool:
    """Outside write runs the user goes on editing. A debate is about the reviewed tree, not later edits."""
    return run["mode"] not in WRITE_MODES or (job["step"] == "rebut" and run["edited"])


def tree_to_copy(repo: Repo, run: Run) -> str:
    return snapshot(repo, with_unrelated=True).tree if run["mode"] == "plan" else run["tree"]


def _length(repo: Repo, run: Run, path: str) -> int | None:
    """Of the file in the reviewed tree, or in the base if the change deletes it."""
    for tree in filter(None, (run["tree"], run["base_tree"])):
        if (content := read(repo, tree, path)) is not None:
            stored = lfs.stored(repo, content)
            return len((stored.read_bytes() if stored else content).splitlines())
    return None


def _settled(repo: Repo, run: Run, job: SeatJob, reply: ReviewReply, cwd: Path) -> ReviewReply:
    """With its verdict computed, and each finding's place checked against the reviewed tree."""
    reply = verdicts.of_review(Assignment(run, job), reply)
    names = None if run["mode"] == "plan" else partial(paths_in, repo, run["tree"])
    files = Files([str(cwd), str(repo.root)], partial(_length, repo, run), names)
    return {**reply, "findings": [placed(report, files) for report in reply["findings"]]}


def salvaged(run: Run, job: SeatJob, heard: Heard[object]) -> ReviewReply | None:
    if STEPS[job["step"]].schema is not schemas.REVIEW:
        return None
    return verdicts.salvaged(Assignment(run, job), heard["reply"], heard["blind"])


def _drift(repo: Repo, run: Run) -> list[str]:
    return changed_since(repo, run["tree"]) if run["mode"] in WRITE_MODES else []


def _reading(repo: Repo, run: Run, shown: Material, heard: Heard[ReviewReply]) -> Reading:
    earlier = (proof.last_reviewed_tree(run) or run["target"]["given"]) if run["mode"] != "plan" else None
    return {
        **heard,
        "delivered": shown.delivered,
        "unread": shown.unread(heard["read"]),
        "left_out": shown.left_out,
        "touched": changed_paths(repo, earlier, run["tree"]) if earlier else [],
        "changed": _drift(repo, run),
    }


def judge(
    repo: Repo, run: Run, job: SeatJob, shown: Material, began: float, heard: Heard[Any], cwd: Path
) -> SeatResult:
    """A job's result, from a reply that fits its schema. Refused if it breaks a rule."""
    step = STEPS[job["step"]]
    if step.schema is schemas.REVIEW:
        heard = {**heard, "reply": _settled(repo, run, job, heard["reply"], cwd)}
    elif job["step"] == "triage":
        heard = {**heard, "reply": verdicts.of_triage(heard["reply"])}
    result: SeatResult = heard
    if job["step"] == "write":
        private.follow_moves(repo)
        given_work.take_in(repo, run["base_tree"], written_since=began)
        left = snapshot(repo)
        result = Wrote(**heard, tree=left.tree, secrets=left.secrets)
    elif job["step"] == "triage":
        result = Triaged(**heard, changed=_drift(repo, run) if heard["agent"] == SESSION else [])
    elif job["step"] in READING_STEPS:
        result = _reading(repo, run, shown, heard)
    require_sound(step.faults(Assignment(run, job), result))
    return result


def perform(repo: Repo, run: Run, job: SeatJob, tab: Tab, on_wait: Callable[[str], None]) -> Finished:
    step, shown = STEPS[job["step"]], material_for(repo, run, job)
    # A classification must not disturb the critic's thread, and a cold reader must not see it.
    threaded = not job["given"]["fresh"] and job["step"] != "classify"
    order = Order(
        seat=run["seats"][job["seat"]],
        prompt=repair_prompt(run, job) or prompt_for(repo, run, job, shown),
        repo=repo,
        tree=tree_to_copy(repo, run) if reads_copy(run, job) else None,
        budget_usd=run["settings"]["spend"] - proof.cost(run)["usd"],
        tab=tab,
        open_findings=job["ids"],
        thread=run["threads"].get(job["seat"]) if threaded else None,
        base=run["base"] or "HEAD",
        on_wait=on_wait,
    )
    paid = pay_for(step, order, partial(judge, repo, run, job, shown, run["updated_at"]))
    finished = Finished(job=job, call=paid.call)
    if isinstance(paid.outcome, Unusable):
        finished["failure"], finished["raw"], heard = paid.outcome
        if heard and (kept := salvaged(run, job, heard)):
            finished["salvaged"] = kept
    else:
        finished["result"] = paid.outcome
    if threaded:
        finished["thread"] = paid.thread
    return finished
