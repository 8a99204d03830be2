"""How each agent's findings fared."""

from collections import Counter, defaultdict

from graphcycle.app.project import Project
from graphcycle.rules.events import Json
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.state import Run

RUNS_COUNTED = 500
_VALID = {"valid": True, "deferred": True, "false_positive": False, "withdrawn": False}
_DISPUTED = ("triage", "rebut", "human")


def _ruled_valid(finding: Finding) -> bool | None:
    """By the last word on it. None while it is disputed, or if nobody has ruled."""
    if finding["stage"] in _DISPUTED:
        return None
    if finding["stage"] == "resolved":
        return True
    return next((_VALID[note["act"]] for note in finding["history"][::-1] if note["act"] in _VALID), None)


def _raised_by(project: Project, run: Run) -> list[str | None]:
    """For each finding, the agent whose reading raised it. None for the engine's and the human's."""
    raising = {finding["source"] for finding in run["findings"]}
    calls = [call for call in run["calls"] if call["seat"] in raising and call["ok"]]
    agents = {call["seat"]: call["name"] for call in calls}
    if all(agents[call["seat"]] == call["name"] for call in calls):
        return [agents.get(finding["source"]) for finding in run["findings"]]
    # A seat changed hands, so only the order of events can say.
    names = []
    for event in project.journal.events(RUN, run["id"]):
        if event.kind == "finished" and "result" in event.data and event.data.get("call"):
            agents[event.data["job"]["seat"]] = event.data["call"]["name"]
        elif event.kind == "raised":
            names.append(agents.get(event.data["source"]))
    return names


def by_agent(project: Project) -> list[Json]:
    """Over the latest runs. `share` is of the findings that have a final ruling."""
    tallies: dict[str, Counter[bool | None]] = defaultdict(Counter)
    for run in project.journal.find(RUN, limit=RUNS_COUNTED, newest_first=True):
        for finding, agent in zip(run["findings"], _raised_by(project, run), strict=True):
            if agent and finding["stage"] != "merged":
                tallies[agent][_ruled_valid(finding)] += 1
    return [
        {
            "agent": agent,
            "valid": tally[True],
            "invalid": tally[False],
            "undecided": tally[None],
            "share": tally[True] / ruled if (ruled := tally[True] + tally[False]) else None,
        }
        for agent, tally in sorted(tallies.items())
    ]
