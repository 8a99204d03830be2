"""Review mode: what is to be reviewed, and asking again after a fix."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from graphcycle.app import config, inputs, lookup
from graphcycle.app.commit_run import record
from graphcycle.app.project import Project
from graphcycle.app.runs import house_rules, repos, session_steps
from graphcycle.app.runs.start import Starter, begin, opening, under_way
from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.rules.run import proof, table
from graphcycle.rules.run.nodes import decision
from graphcycle.rules.run.state import Run, job_for
from graphcycle.workspace import git, risk
from graphcycle.workspace.git import Repo, branches
from graphcycle.workspace.git.changes import Change, changes
from graphcycle.workspace.git.snapshot import Snapshot, snapshot

KINDS = ("change", "plan", "architecture", "hypothesis")
LATEST = "latest"
WHAT = ("base", "branch", "commits", "paths")


class Subject(NamedTuple):
    """With nothing set: the uncommitted work."""

    focus: str = ""
    base: str | None = None
    branch: str | None = None
    commits: str | None = None
    paths: Sequence[str] = ()
    kind: str | None = None


def _ends(repo: Repo, subject: Subject, status: branches.Status) -> tuple[str | None, str | None]:
    """The commit before the change, and its last commit or None for the work tree."""
    if subject.commits:
        if subject.base or subject.branch:
            raise Refused("Give commits, or a branch and its base, but not both.")
        first, dots, last = subject.commits.replace("...", "..").partition("..")
        if dots:
            return git.merge_base(repo, first or "HEAD", last or "HEAD"), git.resolve(repo, last or "HEAD")
        only = git.resolve(repo, first)
        return git.lookup(repo, f"{only}^"), only
    if not subject.base and not subject.branch:
        return (None if subject.paths else status.head), None
    if not (base := subject.base or status.default_branch):
        raise Refused("This repository has no default branch to compare with. Name a base.")
    return git.merge_base(repo, base, subject.branch or "HEAD"), subject.branch and git.resolve(
        repo, subject.branch
    )


def _continues(run: Run, project: Project, starter: Starter, status: branches.Status, target: Json) -> bool:
    place = ("review", starter.caller.id, status.branch, str(project.root))
    if proof.is_over(run) or (run["mode"], run["holder"], run["branch"], run["root"]) != place:
        return False
    unsaid = not any(target[key] for key in WHAT) and run["target"]["in_work_tree"]
    return unsaid or all(run["target"][key] == target[key] for key in WHAT)


def _earlier(
    project: Project, starter: Starter, target: Json, status: branches.Status, again: str | None
) -> Run | None:
    if again and again != LATEST:
        return lookup.named(project.journal, again)
    if again:
        if not (latest := lookup.latest(project.journal, f"reviewed:{project.root}")):
            raise Refused("This work tree has no earlier review to continue. Leave out --again.")
        return latest
    own = lookup.latest(project.journal, f"session:{starter.caller.id}") if starter.live else None
    return own if own and _continues(own, project, starter, status, target) else None


def _require_something(changed: list[Change], secrets: list[str], target: Json, focus: str) -> None:
    shown = [name for each in changed for name in (each.path, each.old_path) if name]
    if path := inputs.uncovered(target["paths"], shown):
        raise Refused(
            f"There is nothing to review in {path}: it is missing, unchanged, ignored by git or secret."
        )
    if all(each.binary for each in changed) and not (focus and target["kind"] != "change"):
        names = ", ".join([*shown, *secrets][:10])
        only = f" Only binary or secret files have changed: {names}." if names else ""
        raise Refused(f"There is nothing to review.{only} Name a base, commits or files.")


def _risks(target: Json, changed: list[Change]) -> Json:
    return {"triggers": risk.triggers(changed) if target["kind"] == "change" else []}


def critique(project: Project, starter: Starter, subject: Subject, name: str | None) -> Run:
    """A session's request for a review. With no subject, in a run that writes, it is that run's next pass."""
    caller = starter.caller
    if subject == Subject(subject.focus) and (run := session_steps.writing(project, caller, name)):
        if starter.asked():
            raise Refused(f"{run['id']} chose its critic and assurance when it started. Leave those out.")
        writes = (job := job_for(run, caller.id)) and job["step"] == "write"
        return session_steps.finish_writing(project, caller, run, None, None) if writes else run
    if name and lookup.named(project.journal, name)["mode"] in table.WRITE_MODES:
        name = None
    return start_review(project, starter, subject, name)


def start_review(
    project: Project, starter: Starter, subject: Subject, again: str | None = None, attended: bool = True
) -> Run:
    """`again` names a review to continue. A session's own unfinished review is continued by default.

    With no human `attended`, a risk trigger is reported, and stops nothing.
    """
    repo = repos.untouched(project)
    status, focus = branches.status(repo), inputs.within_limit(subject.focus, "The focus").strip()
    paths = sorted(inputs.relative(project.root, each) for each in subject.paths)
    target: Json = {"kind": subject.kind or KINDS[0], "paths": paths}
    target |= {"base": subject.base, "branch": subject.branch, "commits": subject.commits}
    if earlier := _earlier(project, starter, target, status, again):
        _require_continuable(project, starter, earlier, subject._replace(paths=paths), status)
        return _ask_again(project, starter, earlier, focus, status, attended)

    first, last = _ends(repo, subject, status)
    # A fix to the checked-out commit lands in the work tree, so later rounds look there.
    target["in_work_tree"] = last is None or (last == status.head and not subject.branch)
    tree, secrets = Snapshot(git.tree_of(repo, last), []) if last else snapshot(repo)
    base_tree = git.tree_of(repo, first)
    changed = changes(repo, base_tree, tree, paths)
    _require_something(changed, secrets, target, focus)
    same: Json = {"tree": tree, "base_tree": base_tree, "goal": focus, "target": target}
    holder = starter.caller.id if starter.live else None
    if joined := under_way(project.journal, project.root, "review", starter.asked(), holder=holder, **same):
        return joined
    started = opening(project, starter, config.load(project.root), "review") | same
    if started["settings"]["elevated"] == "ask" and not attended:
        started["settings"]["elevated"] = "off"
    since = subject.base and f"everything since {subject.base}"
    started["name"] = subject.branch or subject.commits or ", ".join(paths) or since or "uncommitted work"
    started |= {"base": first, "secrets": secrets, "branch": status.branch}
    started["house_rules"] |= house_rules.as_before(repo, git.tree_of(repo, first or status.head), tree)
    started["inspection"] = _risks(target, changed)
    with project.journal.write() as tx:
        return begin(project, tx, started)


def _require_continuable(
    project: Project, starter: Starter, run: Run, subject: Subject, status: branches.Status
) -> None:
    id, target, caller = run["id"], run["target"], starter.caller.id
    if run["mode"] != "review":
        raise Refused(f"{id} is a {run['mode']} run, not a review.")
    if subject.kind not in (None, target["kind"]):
        raise Refused(
            f"{id} is a {target['kind']} review, and its kind is locked. Cancel it to start another kind."
        )
    if any((given := getattr(subject, key)) and given != target[key] for key in WHAT):
        raise Refused(f"{id} reviews {run['name']}, and nothing else. Start a new review.")
    if run["ended"] == "cancelled" or (run["ended"] and proof.verdict(run) == "rejected"):
        raise Refused(
            f"{id} has ended as {'rejected' if run['ended'] == 'done' else 'cancelled'}. Start a new review."
        )
    if caller in run["critics"]:
        raise Refused(f"You are the critic of {id}. Its author asks for the next round.")
    elsewhere = run["root"] != str(project.root) and Path(run["root"]).exists()
    if target["in_work_tree"] and (elsewhere or run["branch"] != status.branch):
        raise Refused(
            f"{id} reviews {run['branch'] or 'a detached head'} in {run['root']}. "
            "Go back there, or start a new review."
        )
    if starter.wants_other_agents(run):
        raise Refused(
            f"{id} has other agents in its seats. Leave those out, or cancel it and start a new review."
        )
    if (
        starter.settings.get("elevated") == "on"
        and run["settings"]["elevated"] != "on"
        and not (run["ended"] and "lens-1" in run["seats"])
    ):
        raise Refused(
            f"{id} cannot be elevated now. Let its round finish, or cancel it and start a new review."
        )


def _ask_again(
    project: Project, starter: Starter, run: Run, focus: str, status: branches.Status, attended: bool
) -> Run:
    # A session is told its next step. A command's exit status would be taken for the files as they are now.
    if not run["ended"] and starter.live:
        return run
    repo, target = repos.repo_of(project, run), run["target"]
    if target["in_work_tree"]:
        tree, secrets = snapshot(repo)
    else:
        asked = Subject(base=target["base"], branch=target["branch"], commits=target["commits"])
        tree, secrets = git.tree_of(repo, _ends(repo, asked, status)[1]), []
    if not run["ended"] and tree != run["tree"]:
        raise Refused(
            f"{run['id']} is in a round about an earlier tree. "
            f"Finish it with `graphcycle resume {run['id']}`, then ask again."
        )
    elevates = starter.settings.get("elevated") == "on" and not run["lensed"]
    if not run["ended"] or ((tree, focus or run["goal"]) == (run["tree"], run["goal"]) and not elevates):
        return run
    risks = _risks(target, changes(repo, run["base_tree"], tree, target["paths"]))
    unasked = {"elevated": "off"} if run["settings"]["elevated"] == "ask" and not attended else {}
    facts = [
        decision.record(tree=tree, secrets=secrets, goal=focus or run["goal"], inspection=risks),
        decision.configure(**{**unasked, **starter.settings}),
    ]
    if not git.lookup(repo, f"{run['tree']}^{{tree}}"):
        # The cache has lost the earlier tree, so the whole change is read again.
        facts.append(decision.record(evidence={}))
    if not starter.caller.human and starter.caller.id != run["holder"]:
        facts.append(("held", {"session": starter.caller.id}))
    with project.journal.write() as tx:
        if (now := lookup.named(tx, run["id"]))["seq"] != run["seq"]:
            return now
        return record(project, tx, run["id"], [*facts, table.move("review", "report", "again")])
