"""A run's state, and the fold that builds it. Decisions are in `rules.nodes`; this only records."""

from collections.abc import Iterator
from typing import Any, TypedDict, cast

from graphcycle.rules import questions
from graphcycle.rules.events import Event, Fact, Json, Topic
from graphcycle.rules.questions import Question
from graphcycle.rules.run import findings, table
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.seats import SESSION, Seat

PAUSE = "usage limit"
"""The cause of the one question that shows as `paused`."""


class Settings(TypedDict):
    passes: int
    calls: int
    spend: float
    gate_failures: int
    streak: int
    check_timeout: int
    approve_spec: bool
    criteria_trusted: bool
    """Whether the criteria's commands, which a model wrote, may run without a sandbox."""
    elevated: str
    """`on`, `off`, or `ask` when a trigger matches."""
    confined: bool
    tolerate_base: bool
    """Whether a failure that the base already had is let through."""


class Checks(TypedDict):
    commands: list[str] | None
    """None until chosen; empty only with an `opt_out`, or for the tests of a refactor."""
    why: str
    candidates: list[Json]
    sources: str
    opt_out: Json | None


class Job(TypedDict):
    name: str
    step: str
    seat: str
    """Empty for the engine's own effects."""
    visit: int
    ids: list[str]
    """The findings that the reply must account for."""
    given: Json


class Run(TypedDict):
    id: str
    mode: str
    name: str
    goal: str
    root: str
    origin: str
    """The work tree from which it was started; `root` differs with a worktree of its own."""
    branch: str | None
    base: str | None
    base_tree: str
    tree: str
    """The latest tree that the engine has seen."""
    secrets: list[str]
    house_rules: dict[str, str]
    """AGENTS.md and CLAUDE.md as they were at the start, so that a writer cannot instruct its critic."""
    task: str | None
    target: Json
    """What is reviewed: kind, paths, base, branch, commits; a run that it `follows`, and its `writers`."""
    plan: Json | None
    """In a plan review, its inputs and `rounds`; in a full run, the approved plan that it follows."""
    settings: Settings
    checks: dict[str, Checks]
    setup: list[str]
    seats: dict[str, Seat]
    spares: dict[str, Seat]
    """The agents that could take over a seat."""
    holder: str | None
    """The session that holds the writer's and arbiter's seats, where a session fills them."""
    holders: list[str]
    """Every session that has been on the author's side."""
    claim: Json | None
    """A live critic's hold on the current round."""
    critics: list[str]
    """Every session that has claimed a round."""
    submitted: dict[str, str]
    threads: dict[str, Json | None]
    node: str
    visit: int
    jobs: list[Job]
    results: dict[str, Json]
    failures: dict[str, list[Json]]
    spec: Json | None
    spec_hash: str | None
    written: Json
    """The tree that the writer last left. It shows others' edits, and saves the gate a snapshot."""
    inspection: Json
    checked_at: float
    """When checks last ran. Files changed since are not of their making."""
    edited: bool
    """Whether the tree has been changed outside a writing step, as a session or the user can."""
    asked: Json
    """The options that it was started with."""
    baseline: list[Json]
    evidence: dict[str, Json]
    """The latest gate, review, tests and challenge, each naming its tree."""
    failed: list[list[str]]
    """Each tree and command that has failed, by which a later pass is known to be flaky."""
    classified: list[list[str]]
    waivers: dict[str, Json]
    gate_failures: int
    round: int
    lensed: bool
    checkpoints: list[Json]
    findings: list[Finding]
    questions: list[Question]
    calls: list[Json]
    published: Json | None
    ended: str | None
    started_at: float
    updated_at: float
    seq: int


def _begin(event: Event[Fact]) -> Run:
    lists = "secrets setup critics jobs baseline failed classified checkpoints findings questions calls"
    maps = "target checks spares submitted threads results failures written inspection evidence waivers"
    unset = "branch base task plan holder claim spec spec_hash published ended"
    state: dict[str, Any] = {name: [] for name in lists.split()} | {name: {} for name in maps.split()}
    state |= dict.fromkeys(unset.split()) | {"visit": 0, "gate_failures": 0, "round": 0, "lensed": False}
    state |= {"checked_at": event.at, "edited": False, "asked": {}}
    state |= event.data | {"id": event.key, "started_at": event.at}
    state["node"] = table.FIRST_NODE[state["mode"]]
    return cast(Run, state)


def _moved(run: Run, data: Json) -> None:
    run["node"] = data["to"]
    run["edited"] |= data["outcome"] == "tree changed"
    run["ended"] = "done" if data["to"] in table.FINAL_NODES else None
    _revisited(run, data)


def _revisited(run: Run, data: Json) -> None:
    run["visit"] += 1
    run["results"], run["failures"], run["claim"] = {}, {}, None


def _finished(run: Run, data: Json) -> None:
    job, call = data["job"], data.get("call")
    if call:
        run["calls"].append({**call, "step": job["step"], "seat": job["seat"], "ok": "result" in data})
    if "left" in data:
        run["edited"] |= data["found"] != run["written"].get("tree", run["tree"])
        run["written"] = {"tree": data["left"]}
        run["calls"][-1]["edited"] = data["found"] != data["left"]
    if "thread" in data and call and run["seats"][job["seat"]]["agent"] == call["agent"]:
        run["threads"][job["seat"]] = data["thread"]
    if "digest" in data:
        run["submitted"][data["by"]] = data["digest"]
    if job["visit"] != run["visit"]:
        return
    if "result" in data:
        run["results"][job["name"]] = data["result"]
    else:
        run["failures"].setdefault(job["name"], []).append({**data["failure"], "seat": job["seat"]})


def _retried(run: Run, data: Json) -> None:
    for name in data["jobs"]:
        run["results"].pop(name, None)
        run["failures"].pop(name, None)


def _seated(run: Run, data: Json) -> None:
    if run["seats"][data["seat"]]["agent"] != data["as"]["agent"]:
        run["threads"].pop(data["seat"], None)
    run["seats"][data["seat"]] = data["as"]


def _held(run: Run, data: Json) -> None:
    run["holder"] = data["session"]
    run["holders"].append(data["session"])


def _claimed(run: Run, data: Json) -> None:
    run["claim"] = data
    run["critics"].append(data["session"])


def _witnessed(run: Run, data: Json) -> None:
    run["evidence"][data["what"]] = data
    if data["what"] == "tests":
        run["failed"] += [
            [data["tree"], each["command"]] for each in data["results"] if each["outcome"] == "failed"
        ]


def _drafted(run: Run, data: Json) -> None:
    assert run["plan"] is not None
    run["plan"]["rounds"].append({"plan": data["plan"], "round": run["round"] + 1})


def chosen(data: Json) -> Checks:
    """What a `checks_chosen` event stands for. Typed text is the command, or an opt-out's reason."""
    commands = [data["text"]] if data["commands"] is None else data["commands"]
    opt_out = None if commands else {"by": data["by"], "reason": data["text"]}
    return {
        "commands": commands,
        "why": "chosen by the human",
        "candidates": [],
        "sources": data["sources"],
        "opt_out": opt_out,
    }


_FOLD: dict[str, Any] = {
    "moved": _moved,
    "revisited": _revisited,
    "finished": _finished,
    "retried": _retried,
    "seated": _seated,
    "held": _held,
    "claimed": _claimed,
    "witnessed": _witnessed,
    "drafted": _drafted,
    "recorded": lambda run, data: run.update(data["fields"]),
    "scheduled": lambda run, data: run.update(jobs=data["jobs"]),
    "configured": lambda run, data: run["settings"].update(data["settings"]),
    "unconfined": lambda run, data: run["settings"].update(confined=False),
    "checks_chosen": lambda run, data: run["checks"].update({data["what"]: chosen(data)}),
    "waived": lambda run, data: run["waivers"].update(
        {data["what"]: {"by": data["by"], "reason": data["text"]}}
    ),
    "classified": lambda run, data: run["classified"].extend(data["failures"]),
    "checkpointed": lambda run, data: run["checkpoints"].append(data),
    "cancelled": lambda run, data: run.update(ended="cancelled"),
}


def apply(run: Run | None, event: Event[Fact]) -> Run:
    if run is None:
        run = _begin(event)
    elif event.kind in _FOLD:
        _FOLD[event.kind](run, event.data)
        if event.kind == "witnessed" and "results" in event.data:
            run["checked_at"] = event.at
    else:
        findings.apply(run["findings"], event, run["round"])
        questions.apply(run["questions"], cast(questions.QuestionFact, event.fact), event.key, event.at)
    run["updated_at"], run["seq"] = event.at, event.seq
    return run


def session_jobs(run: Run) -> list[Job]:
    return [job for job in run["jobs"] if job["seat"] and run["seats"][job["seat"]]["agent"] == SESSION]


def driver_jobs(run: Run) -> list[Job]:
    return [job for job in run["jobs"] if job not in session_jobs(run)]


def is_critic(job: Job) -> bool:
    return job["seat"].startswith("critic")


def job_for(run: Run, session: str) -> Job | None:
    """The step that this session may take. A session that has held the author's seats is never the critic."""
    for job in session_jobs(run):
        claimant = run["claim"]["session"] if run["claim"] else session
        if (
            (session == claimant and session not in run["holders"])
            if is_critic(job)
            else session == run["holder"]
        ):
            return job
    return None


def labels(run: Run) -> Iterator[str]:
    yield f"mode:{run['mode']}"
    if run["mode"] == "review":
        yield f"reviewed:{run['root']}"
    if run["task"]:
        yield f"task:{run['task']}"
    if run["mode"] == "plan":
        yield f"plan:{run['name']}"
    sessions = {session for session in (run["holder"], *run["critics"]) if session}
    yield from (f"session:{session}" for session in sessions)
    if run["mode"] in table.WRITE_MODES:
        yield f"wrote:{run['root']}"
        if run["checkpoints"]:
            yield f"committed:{run['branch']}"
        if run["ended"] == "done":
            yield f"proves:{run['tree']}"
    if run["ended"]:
        return
    yield "live"
    if run["mode"] in table.WRITE_MODES:
        yield f"writing:{run['root']}"
    if questions.still_open(run["questions"]):
        yield "needs_human"
    yield from (f"live:{session}" for session in sessions)
    for job in session_jobs(run):
        if not is_critic(job):
            yield f"step:{run['holder']}"
        else:
            yield "live_critic"
            yield from (f"step:{session}" for session in run["critics"][-1:])


RUN = Topic("run", apply, labels)
