"""An approved plan as a file: the one thing that a plan review writes, and what a later run builds."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from graphcycle.app import lookup
from graphcycle.app.inputs import canonical, digest, inside, read_text
from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.rules.run import findings
from graphcycle.rules.run.jobs import Job, SeatStep
from graphcycle.rules.run.shapes import FollowedPlan, Planning, Published
from graphcycle.rules.run.state import Run
from graphcycle.workspace.git import Repo


def _agents(run: Run, step: SeatStep) -> str:
    calls = (call for call in run["calls"] if call["step"] == step and call["ok"])
    names = ", ".join(
        dict.fromkeys(f"{call['name']} ({call['model'] or 'model not reported'})" for call in calls)
    )
    return " ".join(names.replace("--", "-").split()) or "supplied"


def document(run: Run) -> str:
    assert run["planning"] is not None
    plan = run["planning"]["rounds"][-1]["plan"].strip()
    header = {
        "run": run["id"],
        "drafted_by": _agents(run, "draft"),
        "reviewed_by": _agents(run, "critique"),
        "round": run["round"],
        "started": f"{datetime.fromtimestamp(run['started_at'], UTC):%Y-%m-%d}",
        "plan_sha256": digest(plan),
        "requirement_sha256": run["planning"]["hash"],
    }
    left = [
        " ".join(
            f"- {finding['id']} ({finding['severity']}) {finding['title']}: {finding['problem']}".split()
        )
        for finding in run["findings"]
        if findings.is_open(finding)
    ]
    parts = (
        "\n".join(
            ("<!-- graphcycle: approved plan", *(f"{name}: {value}" for name, value in header.items()), "-->")
        ),
        plan,
        "## Open minor findings",
        "\n".join(left) or "None.",
        "## Frozen requirement",
        run["goal"],
    )
    return "\n\n".join(parts) + "\n"


def content_hash(path: Path) -> str:
    """Line endings aside, which git may change on checkout."""
    return digest(path.read_text(encoding="utf-8-sig", errors="replace"))


def require_ours(root: Path, relative: str, hashes: list[str]) -> Path:
    """The file may be missing, or exactly as an earlier review published it."""
    path = inside(root, relative)
    if os.path.lexists(root / relative) and not (path.is_file() and content_hash(path) in hashes):
        raise Refused(
            f"{relative} was written or edited by hand, and will not be overwritten. "
            "Move it, or use another name."
        )
    return path


def requirement_changed(plan: Planning) -> bool:
    source = Path(plan["source"] or "")
    try:
        return source.is_file() and digest(canonical(read_text(source), str(source))) != plan["hash"]
    except Refused:
        return True


def publish(repo: Repo, run: Run, job: Job) -> Published:
    assert run["planning"] is not None
    if requirement_changed(run["planning"]):
        raise Refused(
            f"{run['planning']['source']} has changed, which voids the approval. "
            "Put it back, or run `graphcycle plan` again."
        )
    return write(repo.root, run)


def write(root: Path, run: Run) -> Published:
    assert run["planning"] is not None
    text, relative = document(run).replace("\r\n", "\n").replace("\r", "\n"), run["planning"]["path"]
    path = require_ours(root, relative, [*run["planning"]["replaces"], digest(text)])
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{run['id']}")
    draft.write_text(text, encoding="utf-8", errors="backslashreplace")
    draft.replace(path)
    return {"path": relative, "hash": digest(text)}


class Approved(NamedTuple):
    plan: FollowedPlan
    requirement: str


def approved(project: Project, name: str) -> Approved:
    """The plan with this name, file or run id, if its approval still holds."""
    run = lookup.named(project.journal, Path(name).name.removesuffix(".md"))
    plan, published = run["planning"], run["published"]
    if run["mode"] != "plan" or plan is None or published is None:
        raise Refused(
            f"{run['id']} is not an approved plan. `graphcycle status {run['id']}` says where it stands."
        )
    again = f"Review it again with `graphcycle plan {run['name']}`."
    path = project.root / published["path"]
    replaced = lookup.named(project.journal, run["name"])["id"] != run["id"]
    if replaced or requirement_changed(plan):
        raise Refused(f"The requirement of {run['name']} has changed, which voids its approval. {again}")
    if path.is_file() and content_hash(path) != published["hash"]:
        raise Refused(
            f"{published['path']} was edited after its approval. Move it, and give it as --draft. {again}"
        )
    text = plan["rounds"][-1]["plan"].strip()
    followed = FollowedPlan(
        run=run["id"], name=run["name"], path=published["path"], hash=digest(text), text=text
    )
    return Approved(followed, run["goal"])
