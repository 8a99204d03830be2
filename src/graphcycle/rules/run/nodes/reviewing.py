"""The nodes in which a critic reads: critique, merge and the exit challenge."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from graphcycle.rules.checks import CheckResult
from graphcycle.rules.run import findings, human_word, proof, repros
from graphcycle.rules.run.facts import RoundEnded, RunFact
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.jobs import NOTHING_GIVEN, Given, Job, Reading, ReadingStep, SeatJob
from graphcycle.rules.run.nodes import ledger_entries, stops
from graphcycle.rules.run.nodes.decision import (
    Decision,
    ask,
    do,
    engine_job,
    go,
    is_witnessed,
    seat_job,
    stay,
    witness_tests,
)
from graphcycle.rules.run.nodes.ledger_entries import Review
from graphcycle.rules.run.replies import ReviewReply
from graphcycle.rules.run.seats import LENSES
from graphcycle.rules.run.shapes import ReviewEvidence
from graphcycle.rules.run.state import Run
from graphcycle.rules.run.steps import STEPS
from graphcycle.rules.run.steps.faults import duplicate_of
from graphcycle.rules.run.table import WRITE_MODES, Outcome

ELEVATED_PASSES = 5
MOST_VOIDED = 2


class SeatProgress(NamedTuple):
    """One seat's way through the change. It goes on until every part was delivered or read."""

    seat: str
    readings: list[Reading]
    next: SeatJob | None

    def reviews(self) -> list[Review]:
        return [Review(self.seat, reading["reply"], reading["touched"]) for reading in self.readings]


def _progress(run: Run, step: ReadingStep, seat: str, about: list[Finding], cold: bool) -> SeatProgress:
    since = proof.last_reviewed_tree(run)
    if cold or since in (None, run["tree"]):
        since = run["base_tree"]
    readings: list[Reading] = []
    name = f"{seat} 1"
    while reading := run["results"]["readings"].get(name):
        readings.append(reading)
        if not reading["unread"]:
            return SeatProgress(seat, readings, None)
        name = f"{seat} {len(readings) + 1}"
    given: Given = {**NOTHING_GIVEN, "since": since, "cold": cold, "fresh": cold}
    if readings:
        about, given = [], {**given, "fresh": True, "unread": readings[-1]["unread"]}
    return SeatProgress(seat, readings, {**seat_job(run, step, about, given), "name": name, "seat": seat})


def _witness(
    run: Run, what: Literal["review", "challenge"], readings: list[Reading], lenses: bool
) -> RunFact:
    """What the critics said, and what they were shown."""
    delivered = {path for reading in readings for path in reading["delivered"]}
    earlier = run["evidence"]["review"]
    left_out = (
        {path: why for path, why in earlier["left_out"].items() if path not in delivered} if earlier else {}
    )
    for reading in readings:
        left_out |= reading["left_out"]
    evidence = ReviewEvidence(
        what=what,
        tree=run["tree"],
        visit=run["visit"],
        summary="\n".join(dict.fromkeys(reading["reply"]["summary"] for reading in readings)),
        rejected=any(reading["reply"]["verdict"] == "rejected" for reading in readings),
        lenses=lenses,
        delivered=sorted(delivered),
        read=sorted({path for reading in readings for path in reading["read"]}),
        left_out=left_out,
    )
    return ("witnessed", evidence)


def _voided(run: Run, results: Sequence[Reading]) -> Decision | None:
    changed = sorted({path for result in results for path in result["changed"]})
    if not changed:
        return None
    # The user may edit at any time, but reviews must not be paid for without end.
    return ask(stops.tree_changed(run, changed)) if run["voided"] >= MOST_VOIDED else go(run, "tree changed")


def triggers(run: Run) -> list[str]:
    gate = run["checks"]["gate"] if "gate" in run["checks"] else None
    # A choice with `sources` is remembered: the human has said that the project has no gate to skip.
    gate_skipped = gate and gate["opt_out"] and not gate["sources"]
    return [*run["inspection"]["triggers"], *(["the gate is skipped"] if gate_skipped else [])]


def unclassified(run: Run) -> list[CheckResult]:
    """Failed tests that have no finding yet."""
    tests = proof.checked(run, "tests")
    known = {finding["key"] for finding in findings.still_open(run["findings"])}
    return [
        result
        for result in proof.unproven(run, tests["results"] if tests else [])
        if (proof.standing(run, result) == "failed" or "mendable" in result)
        and not proof.fails_on_base_too(run, result)
        and f"tests:{result['command']}" not in known
        and [run["tree"], result["command"]] not in run["classified"]
    ]


def critique(run: Run) -> Decision:
    review, settings = run["evidence"]["review"], run["settings"]
    if review and review["visit"] == run["visit"]:
        return go(run, _outcome(run, review))
    if settings["elevated"] == "ask" and (reasons := triggers(run)):
        return ask(stops.elevate(reasons, max(settings["passes"], ELEVATED_PASSES)))
    if run["mode"] != "plan" and run["round"] >= settings["passes"]:
        return ask(stops.pass_cap(run, []))

    earlier = [finding for finding in findings.still_open(run["findings"]) if not finding["key"]]
    lensing = settings["elevated"] == "on" and not run["lensed"]
    critics = [seat for seat in run["seats"] if seat.startswith("critic") and (earlier or not lensing)]
    readers = [_progress(run, "critique", seat, earlier, cold=False) for seat in critics]
    if lensing:
        readers += [_progress(run, "critique", lens, [], cold=True) for lens in LENSES]
    jobs: list[Job] = [reader.next for reader in readers if reader.next]
    tests = run["results"]["tests"]
    if run["mode"] in WRITE_MODES and not tests:
        jobs.append(engine_job(run, "tests"))
    elif tests and not is_witnessed(run, "tests"):
        # At once, so that the probes can run while the critic reads.
        return stay(witness_tests(run, tests))
    if runnable := repros.due_again(run):
        jobs.append(engine_job(run, "reproduce", runnable))
    if jobs:
        return do(*jobs)
    readings = [reading for reader in readers for reading in reader.readings]
    if voided := _voided(run, readings):
        return voided

    reviews = [review for reader in readers for review in reader.reviews()]
    facts: list[RunFact] = [
        ("round_ended", RoundEnded(lenses=lensing)),
        *ledger_entries.of_critics(run, reviews),
    ]
    if tests:
        facts += ledger_entries.of_engine(run, tests)
    return stay(*facts, _witness(run, "review", readings, lensing))


def _holds_out(run: Run, reply: ReviewReply) -> bool:
    """On an earlier blocker alone. If the human lowered that while the critic read, it must read again."""
    raises = any(report["severity"] in findings.BLOCKING for report in reply["findings"])
    upheld = {stance["id"] for stance in reply["previous"] if stance["status"] == "still_open"}
    overruled = {finding["id"] for finding in run["findings"] if human_word.closing_note(finding)}
    return reply["verdict"] == "changes_requested" and not raises and not (upheld and upheld <= overruled)


def _outcome(run: Run, review: ReviewEvidence) -> Outcome:
    if run["mode"] == "plan":
        held = any(_holds_out(run, reading["reply"]) for reading in run["results"]["readings"].values())
        return "revise" if held or findings.blocking(run["findings"]) else "approved"
    if run["mode"] == "review" and proof.verdict(run) == "rejected":
        return "rejected"
    return "lenses" if review["lenses"] else _after_review(run)


def _after_review(run: Run) -> Outcome:
    return "tests failed" if unclassified(run) else "reviewed"


def _joined(kept: Finding, twins: list[Finding]) -> list[RunFact]:
    group = [kept, *twins]
    return [
        *(findings.noted(twin, "merge", "merged", f"The same as {kept['id']}.", "merged") for twin in twins),
        findings.noted(
            kept,
            "merge",
            "joined",
            " ".join(f"Also {twin['id']}: {twin['problem']}" for twin in twins),
            "triage",
            severity=findings.most_severe(*(finding["severity"] for finding in group)),
            seen_by=sorted({finding["source"] for finding in group}),
        ),
    ]


def merge(run: Run) -> Decision:
    """Lens findings are in the ledger already, so a merge can join them but cannot lose one."""
    raised = [finding for finding in findings.at(run["findings"], "triage") if finding["source"] in LENSES]
    if not (heard := run["results"]["merge"]):
        return do(seat_job(run, "merge", raised, {**NOTHING_GIVEN, "fresh": True}))
    reply, by_id = heard["reply"], {finding["id"]: finding for finding in raised}
    twins: dict[str, list[Finding]] = {}
    for stance in reply["previous"]:
        kept = duplicate_of(stance, reply) if stance["status"] != "still_open" else None
        if kept in by_id and stance["id"] in by_id:
            twins.setdefault(kept, []).append(by_id[stance["id"]])
    facts = [fact for kept, others in twins.items() for fact in _joined(by_id[kept], others)]
    return go(run, _after_review(run), *facts, *ledger_entries.new_findings(run, [Review("critic", reply)]))


def challenge(run: Run) -> Decision:
    reader = _progress(run, "challenge", STEPS["challenge"].seat, [], cold=True)
    if reader.next:
        return do(reader.next)
    if voided := _voided(run, reader.readings):
        return voided
    entries = ledger_entries.of_critics(run, reader._replace(seat=findings.CHALLENGER).reviews())
    return go(run, "reviewed", *entries, _witness(run, "challenge", reader.readings, lenses=False))
