"""What a task requires of its run. It is applied in the transaction that changes either."""

from graphcycle.rules.board.names import AT_REST, LOOP, SET_ASIDE
from graphcycle.rules.board.state import Task, answers
from graphcycle.rules.identity import HUMAN_NAME
from graphcycle.rules.run.facts import RunFact
from graphcycle.rules.run.requests import from_task, steering
from graphcycle.rules.run.shapes import Rework
from graphcycle.rules.run.state import Run


def for_run(task: Task, run: Run) -> list[RunFact]:
    """One thing at a time, since it is asked again after each."""
    if run["ended"]:
        return []
    if task["column"] in AT_REST:
        return [steering.cancelled(HUMAN_NAME if task["column"] in SET_ASIDE else LOOP)]
    rework = [
        Rework(by=said["by"], asks=said["text"]) for said in task["rework"][task["met"] : task["given"]]
    ]
    late = (note for note in task["notes"] if note["by"] == HUMAN_NAME and note["at"] > run["started_at"])
    return (
        from_task.carry_over(run, task["carried"])
        or from_task.pass_on(run, [note["text"] for note in late])
        or from_task.relay(run, task["questions"])
        or from_task.quote(run, answers(task), rework, task["touched"])
    )
