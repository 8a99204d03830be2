"""Screenshots of a task's UI: taking them, sealing them under their hashes, and reading them back."""

import shlex
import shutil
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path
from tempfile import mkdtemp

from graphcycle.app import config
from graphcycle.app.project import Project
from graphcycle.app.runs import checks
from graphcycle.errors import Refused
from graphcycle.rules.board.events import Screenshots, Shot
from graphcycle.rules.board.state import Task, shots
from graphcycle.rules.run.state import Run
from graphcycle.workspace.git import Repo
from graphcycle.workspace.git.changes import changed_paths

SHOTS_LIMIT = 100
BYTES_LIMIT = 20_000_000
PREFIX = ".graphcycle-evidence-"
SIGNATURES = {b"\x89PNG\r\n\x1a\n": "image/png", b"\xff\xd8\xff": "image/jpeg"}


def _keep(project: Project, folder: Path) -> Iterator[Shot]:
    """The command ran confined and this does not, so no link is followed."""
    named = sorted(file for file in folder.rglob("*") if file.suffix.lower() in (".png", ".jpg", ".jpeg"))
    if len(named) > SHOTS_LIMIT:
        raise Refused(f"There are over {SHOTS_LIMIT} screenshots. Take fewer.")
    for file in named:
        name = str(file.relative_to(folder))
        if file.resolve() != file or not file.is_file() or file.stat().st_size > BYTES_LIMIT:
            raise Refused(f"{name} is a link, is no file, or is over {BYTES_LIMIT:,} bytes.")
        content = file.read_bytes()
        kind = next((kind for start, kind in SIGNATURES.items() if content.startswith(start)), None)
        if not kind:
            raise Refused(f"{name} is not a PNG or JPEG picture.")
        yield {"name": name, "sha256": project.journal.keep(content), "type": kind, "bytes": len(content)}


def collect(project: Project, run: Run) -> Screenshots:
    """The command comes from the user's work tree, so that a task cannot choose its own screenshots."""
    settings, root = config.load(project.root).project, Path(run["root"]).resolve()
    command, patterns = settings.board.evidence, settings.board.ui
    if not command:
        return {"tree": run["tree"], "no_ui": "no evidence command is set"}
    changed = changed_paths(Repo(root), run["base_tree"], run["tree"])
    if patterns and not any(fnmatch(path, pattern) for path in changed for pattern in patterns):
        return {"tree": run["tree"], "no_ui": "no UI file changed"}
    folder = Path(mkdtemp(prefix=PREFIX, dir=root))
    try:
        (folder / ".gitignore").write_text("*\n")
        script = f"export GRAPHCYCLE_EVIDENCE={shlex.quote(str(folder))}\n{command}"
        confined, internet = run["settings"]["confined"], run["settings"]["internet"]
        result = checks.run_in_place(script, root, settings.checks.timeout, confined, checks.reach(internet))
        if result["outcome"] != "passed":
            raise Refused(f"$ {command}\n{result['output']}\nOutcome: {result['outcome']}.")
        return {"tree": run["tree"], "shots": list(_keep(project, folder))}
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def sweep(root: Path) -> None:
    """Remove what a killed loop left behind."""
    for folder in root.glob(f"{PREFIX}*"):
        shutil.rmtree(folder, ignore_errors=True)


def picture(project: Project, task: Task, sha256: str) -> tuple[bytes, str]:
    """One of the task's screenshots and its media type, if it is still what was recorded."""
    for shot in shots(task):
        if shot["sha256"] == sha256:
            return project.journal.kept(sha256), shot["type"]
    raise Refused(f"{task['id']} has no such screenshot.")
