"""What a reply must satisfy beyond its schema. The same for every kind of agent."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from graphcycle.rules.identity import HUMAN_NAME
from graphcycle.rules.run import findings, proof
from graphcycle.rules.run.jobs import SeatJob, Triaged, Wrote
from graphcycle.rules.run.replies import (
    ChatReply,
    ClassifyReply,
    DraftReply,
    ExpandReply,
    Heard,
    ReviewReply,
    SpecReply,
    Stance,
)
from graphcycle.rules.run.state import Run

BRIEF_LIMIT = 50_000
MOST_OPEN_POINTS = 10


class Assignment(NamedTuple):
    run: Run
    job: SeatJob


def _blank(owner: str = "", **fields: str) -> list[str]:
    prefix = f"{owner}: " if owner else ""
    return [f"{prefix}`{name}` is blank" for name, text in fields.items() if not text.strip()]


def _unaccounted(field: str, named: Iterable[str], due: list[str], allowed: list[str]) -> list[str]:
    """Each finding that is `due` must be named once. Those that are `allowed` may be."""
    counts = Counter(named)
    return [
        *(f"`{field}` leaves out {id}" for id in due if id not in counts),
        *(f"`{field}` has {id} more than once" for id, count in counts.items() if count > 1),
        *(f"`{field}` names {id}, which was not asked about" for id in counts if id not in (*due, *allowed)),
    ]


def _unanswered(field: str, named: Iterable[str], assignment: Assignment) -> list[str]:
    return _unaccounted(field, named, assignment.job["ids"], findings.ids(assignment.run["findings"]))


def of_spec(assignment: Assignment, heard: Heard[SpecReply]) -> list[str]:
    reply = heard["reply"]
    return _blank(goal=reply["goal"]) + ([] if reply["criteria"] else ["give at least one criterion"])


def of_write(assignment: Assignment, wrote: Wrote) -> list[str]:
    (run, job), reply = assignment, wrote["reply"]
    if reply["blocked"]:
        return []
    found = _unanswered("answers", (answer["id"] for answer in reply["answers"]), assignment)
    answers = [answer for answer in reply["answers"] if answer["id"] in job["ids"]]
    for answer in answers:
        if answer["action"] == "disputed":
            found += _blank(answer["id"], note=answer["note"])
    # What the human says may be met already, or be met by going back.
    said = findings.ids(finding for finding in run["findings"] if finding["source"] == HUMAN_NAME)
    claimed = [answer["id"] for answer in answers if answer["action"] == "fixed" and answer["id"] not in said]
    back_to_reviewed = wrote["tree"] == proof.last_reviewed_tree(run)
    if back_to_reviewed:
        # A repair after a failed gate may have undone a fix that was claimed before it.
        awaiting = findings.at(run["findings"], "review")
        claimed += [finding["id"] for finding in awaiting if findings.last_act(finding) == "fixed"]
    if claimed and (back_to_reviewed or wrote["tree"] == run["tree"]):
        found.append(f"{', '.join(claimed)}: claimed as fixed, but no file changed")
    if run["mode"] != "refactor" and wrote["tree"] == run["base_tree"]:
        found.append("no file differs from the base; make the change, or say in `blocked` why you cannot")
    return found


def of_draft(assignment: Assignment, heard: Heard[DraftReply]) -> list[str]:
    answered = (answer["id"] for answer in heard["reply"]["answers"])
    return _blank(plan=heard["reply"]["plan"]) + _unanswered("answers", answered, assignment)


def of_classification(assignment: Assignment, heard: Heard[ClassifyReply]) -> list[str]:
    return _blank(reason=heard["reply"]["reason"])


def of_triage(assignment: Assignment, triaged: Triaged) -> list[str]:
    rulings = triaged["reply"]["rulings"]
    found = _unanswered("rulings", (ruling["id"] for ruling in rulings), assignment)
    blocking = findings.ids(findings.blocking(assignment.run["findings"]))
    for ruling in rulings:
        found += _blank(ruling["id"], reason=ruling["reason"])
        if ruling["ruling"] == "deferred" and ruling["id"] in blocking:
            found.append(f"{ruling['id']} is blocking, so it cannot be deferred")
    return found


def of_review(assignment: Assignment, heard: Heard[ReviewReply]) -> list[str]:
    reply = heard["reply"]
    if unanswered := _unanswered("previous", (stance["id"] for stance in reply["previous"]), assignment):
        return unanswered
    if heard["blind"] and reply["verdict"] == "approved":
        return ["every attempt to read the repository failed, so this cannot be an approval"]
    return _blank(summary=reply["summary"])


def _kept(reply: ReviewReply) -> list[str]:
    return [stance["id"] for stance in reply["previous"] if stance["status"] == "still_open"]


def duplicate_of(stance: Stance, reply: ReviewReply) -> str | None:
    """The finding that stands in for one that a merge withdrew."""
    return next((id for id in _kept(reply) if id in stance["note"]), None)


def of_merge(assignment: Assignment, heard: Heard[ReviewReply]) -> list[str]:
    (run, job), reply = assignment, heard["reply"]
    if unanswered := _unaccounted("previous", (stance["id"] for stance in reply["previous"]), job["ids"], []):
        return unanswered
    titles = {finding["id"]: finding["title"] for finding in run["findings"]}
    return [
        f"{stance['id']} ({titles[stance['id']]}) was dropped: keep it `still_open`, "
        "or name in its note the kept finding that says the same"
        for stance in reply["previous"]
        if stance["status"] != "still_open" and not duplicate_of(stance, reply)
    ]


def of_brief(context: None, heard: Heard[ExpandReply]) -> list[str]:
    if len(json.dumps(heard["reply"], ensure_ascii=False)) > BRIEF_LIMIT:
        return [f"the reply is over {BRIEF_LIMIT:,} characters"]
    if len(heard["reply"]["questions"]) > MOST_OPEN_POINTS:
        return [f"ask at most {MOST_OPEN_POINTS} questions"]
    return []


def of_chat(context: None, heard: Heard[ChatReply]) -> list[str]:
    """A proposal that cannot be accepted is only left out, so that it does not cost the rest."""
    reply = heard["reply"]
    said = reply["reply"].strip() or reply["answers"] or reply["title"] or reply["text"]
    return [] if said else ["The reply is empty. Answer the human's message."]
