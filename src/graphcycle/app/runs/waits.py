"""Which of a run's agents are waiting for their providers. As passing news, it is not in the journal."""

from contextlib import suppress
from pathlib import Path

from graphcycle.app.project import Project
from graphcycle.rules.run.jobs import Job
from graphcycle.rules.run.state import Run


def _file(project: Project, run: Run, job: Job) -> Path:
    return project.folder / "logs" / run["id"] / f"wait-{job['visit']}-{job['name']}"


def note(project: Project, run: Run, job: Job, words: str) -> None:
    """With no words, the wait is over."""
    file = _file(project, run, job)
    with suppress(OSError):
        if words:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.write_text(words)
        else:
            file.unlink()


def noted(project: Project, run: Run, job: Job) -> str:
    try:
        return _file(project, run, job).read_text()
    except OSError:
        return ""
