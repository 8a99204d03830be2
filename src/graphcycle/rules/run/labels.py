"""The indexes under which a run is found. Hooks load this, so it imports nothing heavy."""

from graphcycle.rules.labels import Label, LocalLabel

LIVE = Label("live")
HERE, LIVE_HERE = LocalLabel("here"), LocalLabel("live_here")
NEEDS_HUMAN = Label("needs_human")
AWAITS_LIVE_CRITIC = Label("live_critic")


def of_task(task_id: str) -> Label:
    return Label(f"task:{task_id}")


def plan_named(name: str) -> Label:
    return Label(f"plan:{name}")


def reviewed_in(root: object) -> LocalLabel:
    return LocalLabel(f"reviewed:{root}")


def wrote_in(root: object) -> LocalLabel:
    return LocalLabel(f"wrote:{root}")


def writing_in(root: object) -> LocalLabel:
    return LocalLabel(f"writing:{root}")


def committed_to(branch: str | None) -> LocalLabel:
    return LocalLabel(f"committed:{branch}")


def proves(tree: str) -> Label:
    return Label(f"proves:{tree}")


def of_session(session: str) -> Label:
    """It holds the author's seats, or has been the critic."""
    return Label(f"session:{session}")


def live_of_session(session: str) -> Label:
    return Label(f"live:{session}")


def step_for(session: str | None) -> Label:
    return Label(f"step:{session}")
