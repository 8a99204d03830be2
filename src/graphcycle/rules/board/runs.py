"""What a run means for its task. It is applied in the transaction that changes either."""

from graphcycle.rules import questions
from graphcycle.rules.board import stops
from graphcycle.rules.board.events import Added, RunSeen, TaskFact
from graphcycle.rules.board.names import AT_REST, LOOP, RunState
from graphcycle.rules.board.state import Task
from graphcycle.rules.questions import asked
from graphcycle.rules.run import proof
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.state import Run


def for_task(task: Task, run: Run) -> list[TaskFact]:
    state: RunState = run["ended"] or "live"
    if task["run"] != run["id"] and state != "live" and run["id"] in task["run_costs"]:
        return []
    facts: list[TaskFact] = []
    own = [question for question in questions.still_open(run["questions"]) if not questions.relays(question)]
    cost = proof.cost(run)
    known = (task["run"], task["run_state"], task["run_questions"], task["run_costs"].get(run["id"]))
    if (run["id"], state, own, cost) != known:
        commit = run["checkpoints"][-1]["commit"] if run["checkpoints"] else None
        facts.append(
            ("run_seen", RunSeen(run=run["id"], state=state, questions=own, cost=cost, commit=commit))
        )
        if state == "cancelled" and task["run_state"] == "live" and task["column"] not in AT_REST:
            facts.insert(0, asked(stops.cancelled(run["id"])))
    return facts


def deferred(run: Run, finding: Finding) -> Added:
    """It starts paused, so that nothing is spent on it until the human wants it."""
    where = f" in {finding['path']}:{finding['line'] or 1}" if finding["path"] else ""
    origin = f"Deferred from {run['id']} ({finding['id']}, {finding['severity']}){where}."
    parts = (origin, finding["problem"], finding["evidence"], finding["fix"])
    return {
        "title": " ".join(finding["title"].split())[:200],
        "text": "\n\n".join(part[:10_000] for part in parts if part),
        "priority": "low",
        "column": "paused",
        "by": LOOP,
        "source": f"{run['id']}:{finding['id']}",
    }
