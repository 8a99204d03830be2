"""The nodes in which a critic reads: critique, merge and the exit challenge."""

from collections.abc import Iterable

from graphcycle.rules.events import Fact, Json
from graphcycle.rules.run import findings, proof, replies, table
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.nodes import reading, stops
from graphcycle.rules.run.nodes.decision import Decision, ask, do, go, job, record, stay, witness
from graphcycle.rules.run.nodes.reading import Reading
from graphcycle.rules.run.seats import LENSES
from graphcycle.rules.run.state import Job, Run

ELEVATED_PASSES = 5


def _parts(
    run: Run, step: str, seat: str, about: list[Finding], cold: bool
) -> tuple[list[Reading], list[Job]]:
    """One seat's reading so far, and its next call. It goes on until every change was delivered or read."""
    since = run["evidence"].get("review", {}).get("tree")
    if cold or since in (None, run["tree"]):
        since = run["base_tree"]
    readings: list[Reading] = []
    while result := run["results"].get(name := f"{seat} {len(readings) + 1}"):
        readings.append((seat, result))
        if not result["unread"]:
            return readings, []
    if readings:
        return readings, [
            job(
                run,
                step,
                seat,
                name=name,
                since=since,
                cold=cold,
                fresh=True,
                unread=readings[-1][1]["unread"],
            )
        ]
    return [], [job(run, step, seat, about, name, since=since, cold=cold, fresh=cold)]


def _account(run: Run, readings: list[Reading]) -> Json:
    """What the critics said, and what they were shown."""

    def gathered(field: str) -> list[str]:
        return sorted({path for _, result in readings for path in result[field]})

    earlier = run["evidence"].get("review", {}).get("left_out", {})
    left_out = {path: why for path, why in earlier.items() if path not in gathered("delivered")}
    return {
        "summary": "\n".join(dict.fromkeys(result["reply"]["summary"] for _, result in readings)),
        "rejected": any(result["reply"]["verdict"] == "rejected" for _, result in readings),
        "delivered": gathered("delivered"),
        "read": gathered("read"),
        "left_out": left_out
        | {path: why for _, result in readings for path, why in result["left_out"].items()},
    }


def _voided(run: Run, results: Iterable[Json]) -> Decision | None:
    changed = sorted({path for result in results for path in result["changed"]})
    return ask(stops.tree_changed(run, changed)) if changed else None


def triggers(run: Run) -> list[str]:
    skipped = ["the gate is skipped"] if "gate" in run["checks"] and run["checks"]["gate"]["opt_out"] else []
    return [*run["inspection"].get("triggers", ()), *skipped]


def unclassified(run: Run) -> list[Json]:
    """Failed tests that have no finding yet."""
    tests = proof.evidence(run, "tests")
    known = {each["key"] for each in run["findings"] if findings.is_open(each)}
    return [
        each
        for each in (tests["results"] if tests else ())
        if proof.standing(run, each) == "failed"
        and f"tests:{each['command']}" not in known
        and [run["tree"], each["command"]] not in run["classified"]
    ]


def critique(run: Run) -> Decision:
    review, settings = run["evidence"].get("review"), run["settings"]
    if review and review["visit"] == run["visit"]:
        return go(run, _outcome(run, review))
    if settings["elevated"] == "ask" and (reasons := triggers(run)):
        return ask(stops.elevate(reasons, max(settings["passes"], ELEVATED_PASSES)))
    if run["mode"] != "plan" and run["round"] >= settings["passes"]:
        return ask(stops.pass_cap(run, []))

    earlier = [each for each in run["findings"] if findings.is_open(each) and not each["key"]]
    lensing = settings["elevated"] == "on" and not run["lensed"]
    critics = [seat for seat in run["seats"] if seat.startswith("critic") and (earlier or not lensing)]
    parts = [_parts(run, "critique", seat, earlier, cold=False) for seat in critics]
    parts += [_parts(run, "critique", lens, [], cold=True) for lens in LENSES if lensing]
    jobs = [each for _, pending in parts for each in pending]
    writes = run["mode"] in table.WRITE_MODES
    if writes and "tests" not in run["results"]:
        jobs.append(job(run, "tests"))
    if jobs:
        return do(*jobs)
    if voided := _voided(run, run["results"].values()):
        return voided

    readings = [each for done, _ in parts for each in done]
    facts = [record(round=run["round"] + 1, lensed=run["lensed"] or lensing), *reading.entries(run, readings)]
    if writes:
        tests = run["results"]["tests"]["results"]
        facts += [witness(run, "tests", results=tests), *reading.engine_entries(run, tests)]
    return stay(*facts, witness(run, "review", **_account(run, readings), visit=run["visit"], lenses=lensing))


def _holds_out(reply: Json) -> bool:
    """On an earlier blocker alone. If the human lowered that while the critic read, it must read again."""
    raises = any(each["severity"] in findings.BLOCKING for each in reply["findings"])
    return reply["verdict"] == "changes_requested" and not raises


def _outcome(run: Run, review: Json) -> str:
    if run["mode"] == "plan":
        held = any(_holds_out(each["reply"]) for each in run["results"].values())
        return "revise" if held or findings.blocking(run["findings"]) else "approved"
    if run["mode"] == "review" and proof.verdict(run) == "rejected":
        return "rejected"
    return "lenses" if review["lenses"] else _after_review(run)


def _after_review(run: Run) -> str:
    return "tests failed" if unclassified(run) else "reviewed"


def merge(run: Run) -> Decision:
    """Lens findings are in the ledger already, so a merge can join them but cannot lose one."""
    raised = [each for each in findings.at(run["findings"], "triage") if each["source"] in LENSES]
    if not (merged := run["results"].get("merge")):
        return do(job(run, "merge", "lens-1", raised, fresh=True))
    reply, ledger = merged["reply"], {each["id"]: each for each in raised}
    twins: dict[str, list[Finding]] = {}
    for entry in reply["previous"]:
        kept = replies.duplicate_of(entry, reply) if entry["status"] != "still_open" else None
        if kept in ledger and entry["id"] in ledger:
            twins.setdefault(kept, []).append(ledger[entry["id"]])
    facts: list[Fact] = []
    for kept, others in twins.items():
        group = [ledger[kept], *others]
        facts += [
            findings.noted(each, "merge", "merged", f"The same as {kept}.", "merged") for each in others
        ]
        also = " ".join(f"Also {each['id']}: {each['problem']}" for each in others)
        severity = findings.most_severe(*(each["severity"] for each in group))
        facts.append(
            findings.noted(
                ledger[kept],
                "merge",
                "joined",
                also,
                "triage",
                severity=severity,
                seen_by=sorted({each["source"] for each in group}),
            )
        )
    return go(run, _after_review(run), *facts, *reading.new_findings(run, [("critic", merged)]))


def challenge(run: Run) -> Decision:
    readings, jobs = _parts(run, "challenge", "lens-1", [], cold=True)
    if jobs:
        return do(*jobs)
    named = [(findings.CHALLENGER, result) for _, result in readings]
    return _voided(run, run["results"].values()) or go(
        run, "reviewed", *reading.entries(run, named), witness(run, "challenge", **_account(run, readings))
    )
