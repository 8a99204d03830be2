"""Starting a plan review, and finding an approved plan."""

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
from graphcycle.rules.events import Json
from graphcycle.rules.run.state import RUN, Run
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
        str(path.relative_to(root)) if path.is_relative_to(root) else str(path): inputs.read_text(path)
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
    rounds: list[Json] = (
        [{"plan": inputs.canonical(brief.draft, "The first draft"), "round": 1}]
        if brief.draft is not None
        else []
    )
    context, settings = _context(project.root, brief.context), config.load(project.root)
    earlier = project.journal.find(RUN, f"plan:{name}")
    plan: Json = {
        "hash": inputs.digest(requirement),
        "context": context,
        "first_draft": rounds and inputs.digest(rounds[0]["plan"]),
    }
    last = earlier[-1] if earlier else None
    if (
        last
        and last["plan"]
        and last["ended"] != "cancelled"
        and all(last["plan"][key] == plan[key] for key in plan if plan[key])
        and not plan_file.requirement_changed(last["plan"])
    ):
        return _repeated(project, starter, last)
    folder = inputs.inside(project.root, settings.project.plans.folder)
    plan |= {
        "path": str(folder.relative_to(project.root) / f"{name}.md"),
        "replaces": [each["published"]["hash"] for each in earlier if each["published"]],
        "source": brief.source and str(brief.source.resolve()),
        "rounds": rounds,
    }
    plan_file.require_ours(project.root, plan["path"], plan["replaces"])
    started = opening(project, starter, settings, "plan")
    started |= {
        "goal": requirement,
        "name": name,
        "plan": plan,
        "target": {"kind": "plan"},
        "tree": "",
        "base_tree": "",
    }
    with project.journal.write() as tx:
        if (live := lookup.latest(tx, f"plan:{name}")) and not live["ended"]:
            if not last or live["id"] != last["id"]:
                raise Refused(
                    f"{live['id']} has just started on the plan {name}. Look at it with `graphcycle status`."
                )
            commit_run.append(
                tx, live["id"], [("cancelled", {"by": starter.caller.id, "text": "The requirement changed."})]
            )
        return begin(project, tx, started)


def approved(project: Project, name: str) -> Json:
    """The plan with this name, file or run id, if its approval still holds."""
    run = lookup.named(project.journal, Path(name).name.removesuffix(".md"))
    plan, published = run["plan"], run["published"]
    if run["mode"] != "plan" or plan is None or published is None:
        raise Refused(
            f"{run['id']} is not an approved plan. `graphcycle status {run['id']}` says where it stands."
        )
    again = f"Review it again with `graphcycle plan {run['name']}`."
    path = project.root / published["path"]
    replaced = lookup.named(project.journal, run["name"])["id"] != run["id"]
    if replaced or plan_file.requirement_changed(plan):
        raise Refused(f"The requirement of {run['name']} has changed, which voids its approval. {again}")
    if path.is_file() and plan_file.content_hash(path) != published["hash"]:
        raise Refused(
            f"{published['path']} was edited after its approval. Move it, and give it as --draft. {again}"
        )
    text = plan["rounds"][-1]["plan"].strip()
    return {
        "run": run["id"],
        "name": run["name"],
        "path": published["path"],
        "hash": inputs.digest(text),
        "text": text,
        "requirement": run["goal"],
    }
