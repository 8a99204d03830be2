"""What a live session is given to read, outside the repository. It lasts for one visit to a node."""

import json
import secrets
import shutil
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from graphcycle.app.project import Project
from graphcycle.app.runs import repos
from graphcycle.app.runs.agent_jobs import reads_copy, tree_to_copy
from graphcycle.rules.run.jobs import SeatJob, is_critic
from graphcycle.rules.run.state import Run
from graphcycle.workspace.git import Repo
from graphcycle.workspace.versions.review_copy import frozen

# Hosts cut a tool's result at about 40,000 characters, and the schema needs room too.
PROMPT_ROOM = 36_000


def _desk(project: Project, run: Run) -> Path:
    return repos.cache(project) / "copies" / f"{run['id']}-{run['visit']}"


def _made(desk: Path) -> Path:
    desk.mkdir(mode=0o700, parents=True, exist_ok=True)
    return desk


def folder(project: Project, repo: Repo, run: Run, job: SeatJob) -> Path:
    return _desk(project, run) / "tree" if is_critic(job) and reads_copy(run, job) else repo.root


def lay_out(project: Project, repo: Repo, run: Run, job: SeatJob) -> Path:
    """The session's folder. All the parts of a round share one copy, which appears whole or not at all."""
    wanted = folder(project, repo, run, job)
    if not wanted.exists():
        with frozen(repo, tree_to_copy(repo, run)) as copy:
            staged = Path(shutil.move(copy, tempfile.mkdtemp(dir=_made(wanted.parent))))
        if not wanted.exists():
            staged.rename(wanted)
    return wanted


def fitted(project: Project, run: Run, prompt: str) -> str:
    """A prompt that the host would cut goes into a file, or a critic could approve what it never got."""
    if len(json.dumps(prompt, ensure_ascii=False)) <= PROMPT_ROOM:
        return prompt
    file = _made(_desk(project, run)) / "prompt.md"
    file.write_text(prompt, encoding="utf-8", errors="backslashreplace")
    return (
        f"The prompt is too long for a tool's result. Read {file} to its end, in parts, and do what it says."
    )


def _delete(folders: list[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def forget(project: Project, run: Run) -> None:
    """Those of finished visits. Deleting a large copy takes seconds, for which no caller waits."""
    desk = _desk(project, run)
    for other in list(desk.parent.glob(f"{run['id']}-*")):
        if run["ended"] or other != desk:
            with suppress(FileNotFoundError):
                other.rename(other.with_name(f"gone-{secrets.token_hex(8)}"))
    if gone := list(desk.parent.glob("gone-*")):
        threading.Thread(target=_delete, args=[gone]).start()
