"""The fold that builds a run's state, and the labels that follow from it. It records, and never decides."""

from collections.abc import Iterator
from typing import cast

from graphcycle.rules import questions
from graphcycle.rules.checks import Checks, Waiver
from graphcycle.rules.events import Event, Topic, UnexpectedEvent, refuse_unknown
from graphcycle.rules.experiments import Probed
from graphcycle.rules.labels import Label
from graphcycle.rules.run import findings, format_1, labels
from graphcycle.rules.run.facts import ChecksChosen, Finished, Opening, RunFact, Seated
from graphcycle.rules.run.jobs import READING_STEPS, Captured, Reading, Reproduced, is_critic, no_results
from graphcycle.rules.run.shapes import (
    ChecksEvidence,
    Evidence,
    Probing,
    ReviewEvidence,
    Written,
    only_triggers,
)
from graphcycle.rules.run.state import Run, last_written, seen_from, session_jobs
from graphcycle.rules.run.table import FINAL_NODES, FIRST_NODE, WRITE_MODES, Moved


def apply(run: Run | None, event: Event[RunFact]) -> Run:
    fact = format_1.completed(event, run)
    if run is None:
        if fact[0] != "started":
            raise UnexpectedEvent(f"A run cannot begin with {event.kind!r}.")
        run = _begin(fact[1], event)
    elif event.kind == format_1.PATCH:
        run = format_1.patched(run, event)
    else:
        run = _record(run, fact, event.at, event.machine)
    if run["ended"] == "done":
        format_1.excuse_inherited(run)
    run["updated_at"], run["seq"] = event.at, event.seq
    return run


def _begin(opening: Opening, event: Event[RunFact]) -> Run:
    return {
        **opening,
        "id": event.key,
        "machine": event.machine,
        "far": False,
        "node": FIRST_NODE[opening["mode"]],
        "visit": 0,
        "jobs": [],
        "results": no_results(),
        "failures": {},
        "not_before": None,
        "claim": None,
        "critics": [],
        "submitted": {},
        "threads": {},
        "spec_hash": None,
        "intent": {},
        "focus": "",
        "written": None,
        "summaries": [],
        "in_place": None,
        "probing": None,
        "reproductions": {},
        "evidence": Evidence(gate=None, tests=None, review=None, challenge=None),
        "failed": [],
        "classified": [],
        "waivers": {},
        "gate_failures": 0,
        "round": 0,
        "voided": 0,
        "lensed": False,
        "checkpoints": [],
        "kept": [],
        "findings": [],
        "questions": [],
        "calls": [],
        "published": None,
        "ended": None,
        "started_at": event.at,
        "updated_at": event.at,
        "seq": event.seq,
    }


def _record(run: Run, fact: RunFact, at: float, machine: str) -> Run:
    match fact:
        case "started", _:
            raise UnexpectedEvent(f"{run['id']} has already started.")
        case "moved", move:
            _move(run, move)
        case "revisited", _:
            _begin_visit(run)
        case "cancelled", _:
            run["ended"] = "cancelled"
        case "resubmitted", again:
            run["tree"], run["secrets"], run["goal"] = again["tree"], again["secrets"], again["goal"]
            run["inspection"] = only_triggers(again["tree"], again["triggers"])
        case "relocated", place:
            run["root"], run["origin"] = place["root"], place["origin"]
        case "scheduled", scheduled:
            run["jobs"] = scheduled["jobs"]
        case "finished", finished:
            _account(run, finished)
            _keep_outcome(run, finished)
            if "kept" in finished:
                run["kept"] += [kept for kept in finished["kept"] if kept not in run["kept"]]
        case "salvaged", salvaged:
            run["results"]["salvaged"][salvaged["job"]["name"]] = salvaged["reply"]
        case "retried", retried:
            for name in retried["jobs"]:
                run["failures"].pop(name, None)
        case "postponed", postponed:
            run["not_before"] = postponed["until"]
        case "seated", seated:
            _seat(run, seated)
        case "held", held:
            run["holder"] = held["session"]
            run["holders"].append(held["session"])
        case "claimed", claim:
            run["claim"] = claim
            run["critics"].append(claim["session"])
        case "configured", configured:
            run["settings"] = {**run["settings"], **configured["settings"]}
        case "unconfined", _:
            run["settings"]["confined"] = False
        case "internet_allowed", _:
            run["settings"]["internet"] = True
        case "kept_confined", _:
            run["settings"]["kept_confined"] = True
        case "checks_chosen", choice:
            run["checks"][choice["what"]] = chosen(choice)
        case "waived", waived:
            run["waivers"][waived["what"]] = Waiver(by=waived["by"], reason=waived["text"])
        case "setup_skipped", _:
            run["setup"] = []
        case "baselined", based:
            run["base"], run["base_tree"], run["tree"] = based["base"], based["base_tree"], based["tree"]
            run["environment"], run["in_place"], run["setup"] = based["environment"], based["in_place"], []
        case "environment_mended", _:
            run["environment"], run["failed"] = None, []
        case "carried_over", carried:
            run = {**run, **carried}
        case "specified", specified:
            run["spec"] = specified["spec"]
        case "spec_dropped", _:
            run["spec"] = None
        case "frozen", frozen:
            run["spec_hash"] = frozen["spec_hash"]
        case "written", written:
            run["written"] = written
            if (wrote := run["results"]["write"]) and wrote["reply"]["summary"]:
                run["summaries"].append(wrote["reply"]["summary"])
        case "edited_outside", _:
            run["edited"] = True
        case "inspected", inspection:
            run["inspection"] = inspection
            run["tree"], run["secrets"] = inspection["tree"], inspection["secrets"]
        case "checkpointed", checkpoint:
            run["checkpoints"].append(checkpoint)
            run["branch"], run["next_branch"] = run["next_branch"] or run["branch"], None
        case "briefed", briefed:
            run["intent"][briefed["source"]] = briefed["text"]
        case "focused", focused:
            run["focus"] = focused["text"]
        case "drafted", drafted:
            assert run["planning"] is not None
            run["planning"]["rounds"].append({"plan": drafted["plan"], "round": run["round"] + 1})
        case "published", published:
            run["published"] = published
        case "witnessed", evidence:
            _keep_evidence(run, evidence)
        case "evidence_dropped", dropped:
            for kind in dropped["kinds"]:
                run["evidence"][kind] = None
        case "gate_try_failed", _:
            run["gate_failures"] += 1
        case "gate_tries_reset", _:
            run["gate_failures"] = 0
        case "round_ended", ended:
            run["round"] += 1
            run["lensed"] = run["lensed"] or ended["lenses"]
        case "classified", classified:
            run["classified"] += classified["failures"]
        case "raised", raised:
            findings.enter(run["findings"], raised, run["round"])
        case "noted", noted:
            findings.amend(run["findings"], noted, run["round"], machine)
        case "asked" | "answered" | "unasked", _:
            questions.apply(run["questions"], fact, run["id"], at)
        case unknown:
            refuse_unknown(unknown)
    return run


def _move(run: Run, move: Moved) -> None:
    run["node"] = move["to"]
    if move["outcome"] == "tree changed":
        run["edited"] = True
    if move["from"] in READING_STEPS:
        run["voided"] = run["voided"] + 1 if move["outcome"] == "tree changed" else 0
    run["ended"] = "done" if move["to"] in FINAL_NODES else None
    _begin_visit(run)


def _begin_visit(run: Run) -> None:
    run["visit"] += 1
    run["results"], run["failures"], run["claim"] = no_results(), {}, None


def _account(run: Run, finished: Finished) -> None:
    """A call was paid for, and may have changed files, even if its visit is over."""
    if "call" not in finished:
        return
    job, call, edited = finished["job"], finished["call"], False
    if "left" in finished:
        found, left = finished["found"], finished["left"]
        if found != (last_written(run) or run["tree"]):
            run["edited"] = True
        run["written"] = Written(tree=left or "", secrets=[], visit=None)
        edited = found != left
    usable = "result" in finished
    run["calls"].append({**call, "step": job["step"], "seat": job["seat"], "ok": usable, "edited": edited})
    if "thread" in finished and run["seats"][job["seat"]]["agent"] == call["agent"]:
        run["threads"][job["seat"]] = finished["thread"]
    if "digest" in finished:
        run["submitted"][finished["by"]] = finished["digest"]


def _keep_outcome(run: Run, finished: Finished) -> None:
    # The job's step says which kind of result it has, which the types cannot.
    job = finished["job"]
    result: object = finished["result"] if "result" in finished else None
    if job["step"] == "probe":
        _keep_probing(run, Probing(visit=job["visit"], found=cast(Probed | None, result)))
    elif job["visit"] != run["visit"]:
        return
    elif result is None:
        run["failures"].setdefault(job["name"], []).append({**finished["failure"], "seat": job["seat"]})
        if "salvaged" in finished:
            run["results"]["salvaged"][job["name"]] = finished["salvaged"]
    elif job["step"] == "wait":
        run["not_before"] = None
    elif job["step"] == "capture":
        run["environment"] = cast(Captured, result)["environment"]
    elif job["step"] == "reproduce":
        for id, reproduction in cast(Reproduced, result)["by_finding"].items():
            run["reproductions"].setdefault(id, []).append(reproduction)
    elif job["step"] in READING_STEPS:
        run["results"]["readings"][job["name"]] = cast(Reading, result)
    else:
        cast(dict[str, object], run["results"])[job["step"]] = result


def _keep_probing(run: Run, probing: Probing) -> None:
    """Probes of an earlier tree may be the last to stop."""
    if run["probing"] is None or run["probing"]["visit"] <= probing["visit"]:
        run["probing"] = probing


def _seat(run: Run, seated: Seated) -> None:
    seat = seated["seat"]
    if run["seats"][seat]["agent"] != seated["as"]["agent"]:
        run["threads"].pop(seat, None)
    run["seats"][seat] = seated["as"]


def _keep_evidence(run: Run, evidence: ChecksEvidence | ReviewEvidence) -> None:
    if evidence["what"] == "review" or evidence["what"] == "challenge":
        run["evidence"][evidence["what"]] = evidence
        return
    run["evidence"][evidence["what"]] = evidence
    if evidence["what"] == "tests":
        failed = [result for result in evidence["results"] if result["outcome"] == "failed"]
        run["failed"] += [[evidence["tree"], result["command"]] for result in failed]


def chosen(choice: ChecksChosen) -> Checks:
    commands = [choice["text"]] if choice["commands"] is None else choice["commands"]
    return Checks(
        commands=commands,
        why="chosen by the human",
        candidates=[],
        sources=choice["sources"],
        opt_out=None if commands else Waiver(by=choice["by"], reason=choice["text"]),
    )


def _labels(run: Run) -> Iterator[Label]:
    writes, machine = run["mode"] in WRITE_MODES, run["machine"]
    yield labels.HERE.on(machine)
    sessions = {session for session in (run["holder"], *run["critics"]) if session}
    yield from map(labels.of_session, sessions)
    if run["task"]:
        yield labels.of_task(run["task"])
    if run["mode"] == "review":
        yield labels.reviewed_in(run["root"]).on(machine)
    if run["mode"] == "plan":
        yield labels.plan_named(run["name"])
    if writes:
        yield labels.wrote_in(run["root"]).on(machine)
        if run["checkpoints"]:
            yield labels.committed_to(run["branch"]).on(machine)
        if run["ended"] == "done":
            yield labels.proves(run["tree"])
    if run["ended"]:
        return
    yield from (labels.LIVE, labels.LIVE_HERE.on(machine))
    yield from map(labels.live_of_session, sessions)
    if writes:
        yield labels.writing_in(run["root"]).on(machine)
    if questions.still_open(run["questions"]):
        yield labels.NEEDS_HUMAN
    for job in session_jobs(run):
        if is_critic(job):
            yield labels.AWAITS_LIVE_CRITIC
            yield from map(labels.step_for, run["critics"][-1:])
        else:
            yield labels.step_for(run["holder"])


RUN = Topic("run", apply, _labels, seen_from=seen_from)
