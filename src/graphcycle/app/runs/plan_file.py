"""An approved plan as a file: the one thing that a plan review writes."""

import os
from datetime import UTC, datetime
from pathlib import Path

from graphcycle.app.inputs import canonical, digest, inside, read_text
from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.rules.run import findings
from graphcycle.rules.run.state import Job, Run
from graphcycle.workspace.git import Repo


def _agents(run: Run, step: str) -> str:
    calls = (call for call in run["calls"] if call["step"] == step and call["ok"])
    names = ", ".join(
        dict.fromkeys(f"{call['name']} ({call['model'] or 'model not reported'})" for call in calls)
    )
    return " ".join(names.replace("--", "-").split()) or "supplied"


def document(run: Run) -> str:
    assert run["plan"] is not None
    plan = run["plan"]["rounds"][-1]["plan"].strip()
    header = {
        "run": run["id"],
        "drafted_by": _agents(run, "draft"),
        "reviewed_by": _agents(run, "critique"),
        "round": run["round"],
        "started": f"{datetime.fromtimestamp(run['started_at'], UTC):%Y-%m-%d}",
        "plan_sha256": digest(plan),
        "requirement_sha256": run["plan"]["hash"],
    }
    left = [
        " ".join(f"- {each['id']} ({each['severity']}) {each['title']}: {each['problem']}".split())
        for each in run["findings"]
        if findings.is_open(each)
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


def requirement_changed(plan: Json) -> bool:
    source = Path(plan["source"] or "")
    try:
        return source.is_file() and digest(canonical(read_text(source), str(source))) != plan["hash"]
    except Refused:
        return True


def publish(repo: Repo, run: Run, job: Job) -> Json:
    assert run["plan"] is not None
    if requirement_changed(run["plan"]):
        raise Refused(
            f"{run['plan']['source']} has changed, which voids the approval. "
            "Put it back, or run `graphcycle plan` again."
        )
    return write(repo.root, run)


def write(root: Path, run: Run) -> Json:
    assert run["plan"] is not None
    text, relative = document(run).replace("\r\n", "\n").replace("\r", "\n"), run["plan"]["path"]
    path = require_ours(root, relative, [*run["plan"]["replaces"], digest(text)])
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{run['id']}")
    draft.write_text(text, encoding="utf-8", errors="backslashreplace")
    draft.replace(path)
    return {"path": relative, "hash": digest(text)}
