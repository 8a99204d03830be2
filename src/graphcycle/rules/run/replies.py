"""What a reply must satisfy beyond its schema. The same for every kind of agent."""

from collections import Counter

from graphcycle.rules.events import Json
from graphcycle.rules.run import findings
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.state import Job, Run


def faults(run: Run, job: Job, result: Json) -> list[str]:
    """`result` holds the `reply`, and the `tree` as it was afterwards."""
    ledger = {each["id"]: each for each in run["findings"]}
    reply = result["reply"]
    match job["step"]:
        case "spec":
            return _blank(reply, "goal") + ([] if reply["criteria"] else ["give at least one criterion"])
        case "write":
            return [] if reply["blocked"] else _write(run, job, result, ledger)
        case "draft":
            return _blank(reply, "plan") + _accounted("answers", reply, job, ledger)
        case "triage":
            return _triage(job, reply, ledger)
        case "classify":
            return _blank(reply, "reason")
        case "merge":
            return _accounted("previous", reply, job, {}) or _merge(reply, ledger)
        case _:
            return _accounted("previous", reply, job, ledger) or _review(job, result, ledger)


def _blank(item: Json, *fields: str) -> list[str]:
    owner = f"{item['id']}: " if "id" in item else ""
    return [f"{owner}`{field}` is blank" for field in fields if not item[field].strip()]


def _accounted(field: str, reply: Json, job: Job, may_name: dict[str, Finding]) -> list[str]:
    counts = Counter(each["id"] for each in reply[field])
    return [
        *(f"`{field}` leaves out {id}" for id in job["ids"] if id not in counts),
        *(f"`{field}` has {id} more than once" for id, count in counts.items() if count > 1),
        *(
            f"`{field}` names {id}, which was not asked about"
            for id in counts
            if id not in (*job["ids"], *may_name)
        ),
    ]


def _write(run: Run, job: Job, result: Json, ledger: dict[str, Finding]) -> list[str]:
    answers = [each for each in result["reply"]["answers"] if each["id"] in job["ids"]]
    found = _accounted("answers", result["reply"], job, ledger)
    found += [fault for each in answers if each["action"] == "disputed" for fault in _blank(each, "note")]
    claimed = [each["id"] for each in answers if each["action"] == "fixed"]
    if result["tree"] == run["evidence"].get("review", {}).get("tree"):
        # A repair after a failed gate may have undone a fix that was claimed before it.
        claimed += [
            id
            for id, each in ledger.items()
            if (each["stage"], findings.last_act(each)) == ("review", "fixed")
        ]
    if claimed and result["tree"] in (run["tree"], run["evidence"].get("review", {}).get("tree")):
        found.append(f"{', '.join(claimed)}: claimed as fixed, but no file changed")
    if run["mode"] == "full" and not job["ids"] and result["tree"] == run["base_tree"]:
        found.append("no file changed; make the change, or say in `blocked` why you cannot")
    return found


def _triage(job: Job, reply: Json, ledger: dict[str, Finding]) -> list[str]:
    found = _accounted("rulings", reply, job, ledger)
    for each in reply["rulings"]:
        found += _blank(each, "reason")
        if each["ruling"] == "deferred" and each["id"] in findings.ids(findings.blocking(ledger.values())):
            found.append(f"{each['id']} is blocking, so it cannot be deferred")
    return found


def _review(job: Job, result: Json, ledger: dict[str, Finding]) -> list[str]:
    reply = result["reply"]
    found = _blank(reply, "summary")
    found += [fault for each in reply["findings"] for fault in _blank(each, "title", "problem", "evidence")]
    if result.get("blind") and reply["verdict"] == "approved":
        found.append("every attempt to read the repository failed, so this cannot be an approval")
    severities = [each["severity"] for each in reply["findings"]]
    severities += [
        ledger[each["id"]]["severity"] for each in reply["previous"] if each["status"] == "still_open"
    ]
    computed = "changes_requested" if set(severities) & set(findings.BLOCKING) else "approved"
    allowed = {computed, "rejected"}
    if job["step"] == "rebut" and set(findings.ids(findings.blocking(ledger.values()))) - set(job["ids"]):
        # Blockers outside this debate still stand, and the critic may be counting them.
        allowed.add("changes_requested")
    if reply["verdict"] not in allowed:
        found.append(f"the verdict is {reply['verdict']}, but the open findings make it {computed}")
    return found


def duplicate_of(entry: Json, reply: Json) -> str | None:
    """The finding that stands in for one that a merge withdrew."""
    kept = (each["id"] for each in reply["previous"] if each["status"] == "still_open")
    return next((id for id in kept if id in entry["note"]), None)


def _merge(reply: Json, ledger: dict[str, Finding]) -> list[str]:
    return [
        f"{each['id']} ({ledger[each['id']]['title']}) was dropped: keep it `still_open`, "
        "or name in its note the kept finding that says the same"
        for each in reply["previous"]
        if each["status"] != "still_open" and not duplicate_of(each, reply)
    ]
