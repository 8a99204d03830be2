"""The indexes under which tasks are found."""

from graphcycle.rules.labels import Label, LocalLabel

TYPE_CHECKING = False
if TYPE_CHECKING:
    from graphcycle.rules.board.names import Column, FreeDuty, Priority, Queue


def column(name: "Column") -> Label:
    return Label(f"column:{name}")


def after(task_id: str) -> Label:
    return Label(f"after:{task_id}")


def branch(name: str) -> Label:
    return Label(f"branch:{name}")


def worktree(root: str) -> LocalLabel:
    return LocalLabel(f"worktree:{root}")


def deferred_from(source: str) -> Label:
    return Label(f"from:{source}")


def issue(url: str) -> Label:
    return Label(f"issue:{url}")


def due(duty: "FreeDuty") -> Label:
    return Label(f"due:{duty}")


def to_tidy() -> LocalLabel:
    return LocalLabel("due:tidy")


def queued(queue: "Queue", priority: "Priority") -> Label:
    return Label(f"due:{queue}:{priority}")


def stacked() -> Label:
    """Finished work that rests on another task's branch."""
    return Label("stacked")


def undelivered() -> Label:
    return Label("undelivered")


def open_pull_request() -> Label:
    return Label("pull_request")


def asks(cause: str) -> Label:
    return Label(f"asks:{cause}")
