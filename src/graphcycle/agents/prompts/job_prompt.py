"""The prompt for one job. Each stands alone, so a lost thread loses nothing."""

from collections.abc import Iterable, Iterator

from graphcycle.agents.prompts.material import Material
from graphcycle.agents.prompts.wording import closing, data, instructions, joined, project_rules, section
from graphcycle.rules import questions
from graphcycle.rules.events import Json
from graphcycle.rules.run import findings, proof
from graphcycle.rules.run.findings import Finding
from graphcycle.rules.run.seats import LENSES
from graphcycle.rules.run.state import Job, Run

NAMES_LISTED = 400


def prompt(run: Run, job: Job, material: Material) -> str:
    return joined(
        *map(instructions, _roles(run, job)),
        instructions("data"),
        project_rules(run["house_rules"]),
        *_purpose(run),
        *_findings(run, job),
        *_failures(run, job),
        *_change(material),
        closing(run["failures"].get(job["name"], ())),
    )


def _roles(run: Run, job: Job) -> Iterator[str]:
    step, kind = job["step"], run["target"].get("kind", "change")
    yield f"kind-{kind}" if step == "critique" and kind != "change" else step
    if step == "critique" and job["seat"] in LENSES:
        yield f"lens-{LENSES[job['seat']]}"
    if step == "critique" and run["round"] and not job["given"]["cold"]:
        yield "recheck"
    if step in ("critique", "challenge", "rebut"):
        yield "findings"


def _purpose(run: Run) -> Iterator[str]:
    plan = run["plan"] or {}
    if run["spec"]:
        yield data(
            "The spec", {name: value for name, value in run["spec"].items() if value and name != "plan"}
        )
        yield data("The approved plan", run["spec"].get("plan"))
    # An arbiter's spec may have missed part of the request, which only the request can show.
    if not run["spec"] or run["spec"]["goal"] != run["goal"]:
        yield section(
            {"plan": "The requirement", "review": "The focus"}.get(run["mode"], "The request"), run["goal"]
        )
    yield from (data(f"Context: {name}", text) for name, text in plan.get("context", {}).items())
    if plan.get("rounds"):
        yield data("The current plan", plan["rounds"][-1]["plan"])
    answered = questions.guidance(run["questions"])
    yield section("The human's answers", "\n".join(f"- {each}" for each in answered))


def _described(finding: Finding, *fields: str) -> Json:
    known = dict(finding)
    return {name: known[name] for name in ("id", "severity", "title", *fields) if known[name]}


def _findings(run: Run, job: Job) -> Iterator[str]:
    about = [each for each in run["findings"] if each["id"] in job["ids"]]
    yield data(
        "Open findings",
        [_described(each, "path", "line", "problem", "evidence", "fix", "history") for each in about],
    )
    if job["step"] in ("critique", "triage") and not job["given"].get("cold"):
        closed = [each for each in run["findings"] if not findings.is_open(each)]
        yield data(
            "Closed findings",
            [{**_described(each, "path", "stage"), "why": each["history"][-1]["note"]} for each in closed],
        )


def _failures(run: Run, job: Job) -> Iterator[str]:
    for each in proof.failed_checks(run, {"write": "gate", "classify": "tests"}.get(job["step"], "")):
        yield data("This check failed", f"$ {each['command']}\n{each['output']}")


def _listed(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    rest = [f"… and {len(unique) - NAMES_LISTED} more"] if len(unique) > NAMES_LISTED else []
    return "\n".join((*unique[:NAMES_LISTED], *rest))


def _change(material: Material) -> Iterator[str]:
    yield data("To review", "\n".join(each.text for each in material.shown))
    yield data(
        "Also changed, with no room here. Read these; what you do not read follows in another part",
        _listed(each.path for each in material.waiting),
    )
    yield data("Left out", _listed(f"{path}: {why}" for path, why in material.left_out.items()))
