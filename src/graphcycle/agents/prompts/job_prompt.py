"""The prompt for one job. Each stands alone, so a lost thread loses nothing."""

from collections.abc import Iterator

from graphcycle.agents.prompts.material import Material
from graphcycle.agents.prompts.wording import (
    HouseRules,
    closing,
    data,
    instructions,
    joined,
    listed,
    project_rules,
    repair,
    section,
)
from graphcycle.rules import questions
from graphcycle.rules.run import findings, proof, repros
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.jobs import READING_STEPS, SeatJob
from graphcycle.rules.run.seats import LENSES, SESSION
from graphcycle.rules.run.state import Run, users_files
from graphcycle.rules.run.steps import STEPS, schemas
from graphcycle.rules.run.table import Mode

_GOAL_TITLES: dict[Mode, str] = {"plan": "The requirement", "review": "The focus"}


def prompt(run: Run, job: SeatJob, material: Material, rules: HouseRules) -> str:
    return joined(
        *map(instructions, _roles(run, job)),
        instructions("data"),
        project_rules(rules, for_writer=job["step"] == "write"),
        *_purpose(run),
        *(data(title, text) for title, text in run["intent"].items()),
        *_checks(run, job),
        *_users_edits(run),
        *_findings(run, job),
        *_failures(run, job),
        *_unpinned(run, job),
        *_new_packages(run, job),
        *_change(material),
        closing(run["failures"].get(job["name"], ())),
    )


def repair_prompt(run: Run, job: SeatJob) -> str:
    """It has the findings that the fault names, and neither the change nor the project's rules."""
    failures, step = run["failures"].get(job["name"], []), STEPS[job["step"]]
    fault = failures[-1]["detail"] if failures else ""
    named = [finding for finding in run["findings"] if finding["id"] in fault and finding["id"] in job["ids"]]
    return repair(
        failures,
        instructions(step.prompts[-1]),
        *(() if step.schema is schemas.REVIEW else _purpose(run)),
        data("The findings concerned", [_in_full(run, finding) for finding in named]),
    )


def _roles(run: Run, job: SeatJob) -> list[str]:
    role, *rest = STEPS[job["step"]].prompts
    if job["step"] != "critique":
        return [role, *rest]
    kind = run["target"]["kind"]
    roles = [role if kind == "change" else f"kind-{kind}"]
    if job["seat"] in LENSES:
        roles.append(f"lens-{LENSES[job['seat']]}")
    if run["round"] and not job["given"]["cold"]:
        roles.append("recheck")
    return roles + rest


def _purpose(run: Run) -> Iterator[str]:
    spec, planning = run["spec"], run["planning"]
    if spec:
        yield data("The spec", {name: value for name, value in spec.items() if value and name != "plan"})
    if run["plan"]:
        yield data("The approved plan", run["plan"]["text"])
    # An arbiter's spec may have missed part of the request, which only the request can show.
    if not spec or spec["goal"] != run["goal"]:
        yield section(_GOAL_TITLES.get(run["mode"], "The request"), run["goal"])
    if planning:
        yield from (data(f"Context: {name}", text) for name, text in planning["context"].items())
        yield from (data("The current plan", draft["plan"]) for draft in planning["rounds"][-1:])
    yield data("What the author wants looked at most", run["focus"])
    answers = questions.guidance(run["questions"])
    yield section("The human's answers", "\n".join(f"- {answer}" for answer in answers))


def _checks(run: Run, job: SeatJob) -> Iterator[str]:
    if job["step"] == "write" and run["seats"][job["seat"]]["agent"] != SESSION:
        yield instructions("shell")
    if job["step"] in ("spec", "write"):
        commands = proof.chosen_commands(run)
        yield data("The project's checks, which the engine runs at the top of the tree", listed(commands))


def _users_edits(run: Run) -> Iterator[str]:
    if files := users_files(run):
        yield instructions("user-edits")
        yield data("Edited by the user", listed(files))


def _described(finding: Finding, *fields: str) -> dict[str, object]:
    known = dict(finding)
    return {name: known[name] for name in ("id", "severity", "title", *fields) if known[name]}


def _in_full(run: Run, finding: Finding) -> dict[str, object]:
    described = _described(finding, "path", "line", "problem", "evidence", "fix", "repro", "history")
    tried = repros.in_words(run, finding)
    return {**described, "the engine ran the repro": tried} if tried else described


def _findings(run: Run, job: SeatJob) -> Iterator[str]:
    about = [finding for finding in run["findings"] if finding["id"] in job["ids"]]
    yield data("Open findings", [_in_full(run, finding) for finding in about])
    if job["step"] in ("critique", "triage") and not job["given"]["cold"]:
        closed = [
            {**_described(finding, "path", "stage"), "why": finding["history"][-1]["note"]}
            for finding in run["findings"]
            if not findings.is_open(finding)
        ]
        yield data("Closed findings", closed)


def _failures(run: Run, job: SeatJob) -> Iterator[str]:
    if job["step"] in ("write", "classify"):
        for failed in proof.failed_checks(run, "gate" if job["step"] == "write" else "tests"):
            yield data("This check failed", f"$ {failed['command']}\n{failed['output']}")


def _unpinned(run: Run, job: SeatJob) -> Iterator[str]:
    probed = run["probing"]["found"] if run["probing"] and job["step"] in READING_STEPS else None
    if probed:
        when = "" if probed == proof.probed(run) else ", before the latest fix"
        places = (f"{line['path']}:{line['line']}" for line in probed["unpinned"])
        yield data(f"Changed lines that could be broken with no test failing{when}", listed(places))


def _new_packages(run: Run, job: SeatJob) -> Iterator[str]:
    if job["step"] in READING_STEPS:
        yield data("New packages: is each needed, and rightly named?", listed(proof.new_packages(run)))


def _change(material: Material) -> Iterator[str]:
    yield data("To review", "\n".join(piece.text for piece in material.shown))
    yield data(
        "Also changed, with no room here. Read these; what you do not read follows in another part",
        listed(piece.path for piece in material.waiting),
    )
    yield data("Left out", listed(f"{path}: {why}" for path, why in material.left_out.items()))
