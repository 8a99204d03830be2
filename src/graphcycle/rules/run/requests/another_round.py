"""When a request for a review continues an earlier one, and what it then changes."""

from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.rules.identity import Caller
from graphcycle.rules.run import proof, table
from graphcycle.rules.run.facts import EvidenceDropped, Held, Resubmitted, RunFact
from graphcycle.rules.run.nodes.decision import configure
from graphcycle.rules.run.shapes import ReviewKind, SettingsChange, Target
from graphcycle.rules.run.state import Run


class ReviewRequest(NamedTuple):
    caller: Caller
    root: str
    branch: str | None
    """The one that is checked out in `root`."""
    target: Target
    kind: ReviewKind | None
    """None if the caller named none."""
    settings: SettingsChange


def _named(target: Target) -> tuple[str | list[str] | None, ...]:
    return target["base"], target["branch"], target["commits"], target["paths"]


def _wants_elevation(request: ReviewRequest) -> bool:
    return "elevated" in request.settings and request.settings["elevated"] == "on"


def is_meant(run: Run, request: ReviewRequest) -> bool:
    """Whether a session that names no review means this one, its latest."""
    place = ("review", request.caller.id, request.branch, request.root)
    if proof.is_over(run) or (run["mode"], run["holder"], run["branch"], run["root"]) != place:
        return False
    nothing_named = not any(_named(request.target)) and run["target"]["in_work_tree"]
    return nothing_named or _named(run["target"]) == _named(request.target)


def require_continuable(run: Run, request: ReviewRequest, root_exists: bool, other_agents: bool) -> None:
    id, target = run["id"], run["target"]
    if run["mode"] != "review":
        raise Refused(f"{id} is a {run['mode']} run, not a review.")
    if request.kind not in (None, target["kind"]):
        raise Refused(
            f"{id} is a {target['kind']} review, and its kind is locked. Cancel it to start another kind."
        )
    if any(
        given and given != known for given, known in zip(_named(request.target), _named(target), strict=True)
    ):
        raise Refused(f"{id} reviews {run['name']}, and nothing else. Start a new review.")
    if run["ended"] == "cancelled":
        raise Refused(f"{id} has ended as cancelled. Start a new review.")
    if run["ended"] and proof.verdict(run) == "rejected":
        raise Refused(f"{id} has ended as rejected. Start a new review.")
    if request.caller.id in run["critics"]:
        raise Refused(f"You are the critic of {id}. Its author asks for the next round.")
    elsewhere = run["root"] != request.root and root_exists
    if target["in_work_tree"] and (elsewhere or run["branch"] != request.branch):
        raise Refused(
            f"{id} reviews {run['branch'] or 'a detached head'} in {run['root']}. "
            "Go back there, or start a new review."
        )
    if other_agents:
        raise Refused(
            f"{id} has other agents in its seats. Leave those out, or cancel it and start a new review."
        )
    can_elevate = run["settings"]["elevated"] == "on" or (run["ended"] and "lens-1" in run["seats"])
    if _wants_elevation(request) and not can_elevate:
        raise Refused(
            f"{id} cannot be elevated now. Let its round finish, or cancel it and start a new review."
        )


def is_due(run: Run, request: ReviewRequest, tree: str, goal: str) -> bool:
    """Whether there is anything new to review. Refused if a round about another tree is unfinished."""
    if not run["ended"] and tree != run["tree"]:
        raise Refused(
            f"{run['id']} is in a round about an earlier tree. "
            f"Finish it with `graphcycle resume {run['id']}`, then ask again."
        )
    elevates = _wants_elevation(request) and not run["lensed"]
    return run["ended"] is not None and ((tree, goal) != (run["tree"], run["goal"]) or elevates)


def begin(
    run: Run, request: ReviewRequest, work: Resubmitted, attended: bool, tree_lost: bool
) -> list[RunFact]:
    """If the cache has lost the tree that was reviewed last, the whole change is read again."""
    settings = request.settings
    if run["settings"]["elevated"] == "ask" and not attended:
        settings = {"elevated": "off", **settings}
    facts: list[RunFact] = [("resubmitted", work), configure(**settings)]
    if tree_lost:
        facts.append(("evidence_dropped", EvidenceDropped(kinds=["review"])))
    if not request.caller.human and request.caller.id != run["holder"]:
        facts.append(("held", Held(session=request.caller.id)))
    return [*facts, table.move("review", "report", "again")]
