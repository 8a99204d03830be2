"""Starting a plan review."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from graphcycle.app import commit_run, config, inputs, lookup
from graphcycle.app.project import Project
from graphcycle.app.runs import plan_file
from graphcycle.app.runs.start import Starter, begin, opening
from graphcycle.errors import Refused
from graphcycle.rules.run import labels
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.requests import steering
from graphcycle.rules.run.shapes import Draft, Planning
from graphcycle.rules.run.state import Run
from graphcycle.workspace.secrets.masking import masked
from graphcycle.workspace.secrets.secret_files import is_secret

NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,79}")


class Brief(NamedTuple):
    name: str
    requirement: str
    source: Path | None = None
    """The file that the requirement came from."""
    context: Sequence[Path] = ()
    draft: str | None = None


def _context(root: Path, files: Sequence[Path]) -> dict[str, str]:
    for path in files:
        if is_secret(Path(os.path.realpath(path))):
            raise Refused(
                f"{path} looks like a secret file, so it enters no prompt. Attach a copy without the secrets."
            )
    texts = {
        str(path.relative_to(root)) if path.is_relative_to(root) else str(path): masked(
            inputs.read_text(path), root
        )
        for path in files
    }
    inputs.within_limit("".join(texts.values()), "The attached context")
    return texts


def _repeated(project: Project, starter: Starter, run: Run) -> Run:
    if starter.wants_other_agents(run):
        raise Refused(
            f"{run['id']} has this requirement with other agents. Leave those out, or use another name."
        )
    if published := run["published"]:
        if (project.root / published["path"]).exists():
            plan_file.require_ours(project.root, published["path"], [published["hash"]])
        else:
            plan_file.write(project.root, run)
    return run


def _is_repeated(last: Run, planning: Planning) -> bool:
    """What a request leaves out is taken to be as before."""
    before = last["planning"]
    if before is None or last["ended"] == "cancelled":
        return False
    return (
        before["hash"] == planning["hash"]
        and planning["context"] in ({}, before["context"])
        and planning["first_draft"] in (None, before["first_draft"])
        and not plan_file.requirement_changed(before)
    )


def start_plan(project: Project, starter: Starter, brief: Brief) -> Run:
    """The same name and requirement mean the same review. Another requirement voids its approval."""
    name = brief.name.strip().lower().removesuffix(".md")
    if not NAME.fullmatch(name):
        raise Refused(
            f"{brief.name[:100]!r} cannot name a plan. Use up to 80 letters, digits, dots and dashes."
        )
    if re.fullmatch(r"[rt]\d+", name):
        raise Refused(f"{name} would be taken for the id of a run or task. Choose another name.")
    requirement = inputs.canonical(brief.requirement, "The requirement")
    draft = None if brief.draft is None else inputs.canonical(brief.draft, "The first draft")
    context, settings = _context(project.root, brief.context), config.load(project.root)
    earlier = project.journal.find(RUN, labels.plan_named(name))
    folder = inputs.inside(project.root, settings.project.plans.folder)
    planning = Planning(
        hash=inputs.digest(requirement),
        context=context,
        first_draft=inputs.digest(draft) if draft else None,
        path=str(folder.relative_to(project.root) / f"{name}.md"),
        replaces=[run["published"]["hash"] for run in earlier if run["published"]],
        source=str(brief.source.resolve()) if brief.source else None,
        rounds=[Draft(plan=draft, round=1)] if draft else [],
    )
    last = earlier[-1] if earlier else None
    if last and _is_repeated(last, planning):
        return _repeated(project, starter, last)
    plan_file.require_ours(project.root, planning["path"], planning["replaces"])
    started = opening(project, starter, settings, "plan", name, requirement)
    started["planning"], started["target"]["kind"] = planning, "plan"
    with project.journal.write() as tx:
        if (live := lookup.latest(tx, labels.plan_named(name))) and not live["ended"]:
            if not last or live["id"] != last["id"]:
                raise Refused(
                    f"{live['id']} has just started on the plan {name}. Look at it with `graphcycle status`."
                )
            commit_run.append(
                tx, live["id"], [steering.cancelled(starter.caller.id, "The requirement changed.")]
            )
        return begin(project, tx, started)
