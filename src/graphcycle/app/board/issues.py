"""A task from an issue on the code host."""

import re
from collections.abc import Sequence

from graphcycle.app import commit_task
from graphcycle.app.board import tasks
from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.rules.board import delivery, labels
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.board.state import Task
from graphcycle.rules.lengths import clipped
from graphcycle.rules.shipping import wording
from graphcycle.workspace.forge import registry
from graphcycle.workspace.git import Repo


def add(
    project: Project,
    number: str,
    title: str | None = None,
    *,
    after: Sequence[str] = (),
    priority: str = "normal",
    base: str | None = None,
) -> Task:
    """Anyone may have written the issue, so the task is theirs, and agents get its text as data.

    An issue that has a task already gives that task.
    """
    if not (found := re.fullmatch(r"#?([1-9]\d{0,8})", number.strip(), re.ASCII)):
        raise Refused(f"{number[:80]!r} is not the number of an issue. Give one such as `--issue 42`.")
    hosted = registry.of_project(Repo(project.root))
    issue = hosted.forge.issue(hosted.repository, int(found[1]))
    text = clipped(delivery.storable(issue.text), tasks.TEXT_LIMIT - 1)
    author = f"{issue.author} on the code host"
    added = tasks.drafted(
        project, author, title or wording.one_line(issue.title), text, after, priority, base
    )
    with project.journal.write(TASK) as tx:
        earlier = [task for task in tx.find(TASK, labels.issue(issue.url)) if task["column"] != "abandoned"]
        return earlier[0] if earlier else commit_task.add(tx, {**added, "issue": issue.url})
