"""What a run has shown about a tree. `done` and a fresh receipt both mean that `gaps` is empty."""

from typing import Literal, TypedDict

from graphcycle.rules.calls import Cost, cost_of
from graphcycle.rules.checks import CheckKind, CheckOutcome, CheckResult, Waiver, retried
from graphcycle.rules.experiments import Experiments, Probed
from graphcycle.rules.run import findings, human_word, seats
from graphcycle.rules.run.jobs import SeatStep
from graphcycle.rules.run.replies import Criterion, Verdict
from graphcycle.rules.run.shapes import ChecksEvidence, ReviewEvidence
from graphcycle.rules.run.state import Run

Standing = CheckOutcome | Literal["waived", "inherited", "flaky"]
"""`inherited` means that every test that failed is one that the base fails too."""
GOOD_ENOUGH: tuple[Standing, ...] = ("passed", "waived", "inherited")
ON_BASE = "base:"


class CheckOutput(TypedDict):
    command: str
    output: str


def waiver_key(run: Run, command: str) -> str:
    return f"check:{run['tree']}:{command}"


def base_waiver_key(run: Run, command: str) -> str:
    return f"{ON_BASE}{run['base_tree']}:{command}"


def fails_on_base_too(run: Run, result: CheckResult) -> bool:
    """Nothing can then tell an old failure from a new one. A criterion's check must pass all the same."""
    command, found = result["command"], experiments(run)
    if result["outcome"] != "failed" or command in criteria_commands(run):
        return False
    return bool(found and command in found["failing_on_base"])


def waiver_of(run: Run, result: CheckResult) -> Waiver | None:
    waivers, command = run["waivers"], result["command"]
    is_failed_gate = result["outcome"] == "failed" and command in commands(run, "gate")
    on_base = (
        waivers.get(base_waiver_key(run, command))
        if is_failed_gate or fails_on_base_too(run, result)
        else None
    )
    return waivers.get(waiver_key(run, command)) or on_base or _overruled(run, result)


def _overruled(run: Run, result: CheckResult) -> Waiver | None:
    """The human's withdrawal of the finding that a test fails."""
    for finding in findings.at(run["findings"], "withdrawn") if result["outcome"] != "passed" else ():
        if finding["key"] == f"tests:{result['command']}" and (note := human_word.closing_note(finding)):
            return Waiver(by=note["by"], reason=note["note"])
    return None


def standing(run: Run, result: CheckResult) -> Standing:
    """A check's outcome, allowing for retries, the base and the human's waivers."""
    if waiver_of(run, result):
        return "waived"
    if "excused" in result:
        return "inherited" if set(retried(result)) <= set(result["excused"]) else "flaky"
    failed_before = [run["tree"], result["command"]] in run["failed"]
    if result["outcome"] == "passed" and (result["flaky"] or failed_before):
        return "flaky"
    return result["outcome"]


def unproven(run: Run, results: list[CheckResult]) -> list[CheckResult]:
    return [result for result in results if standing(run, result) not in GOOD_ENOUGH]


def failed_checks(run: Run, what: Literal["gate", "tests"]) -> list[CheckOutput]:
    """In the latest evidence, whichever tree it names."""
    latest = run["evidence"][what]
    red = unproven(run, latest["results"]) if latest else []
    return [CheckOutput(command=result["command"], output=result["output"]) for result in red]


def criteria(run: Run) -> list[Criterion]:
    return run["spec"]["criteria"] if run["spec"] else []


def criteria_commands(run: Run) -> list[str]:
    return [criterion["check"] for criterion in criteria(run) if criterion["check"]]


def commands(run: Run, what: CheckKind) -> list[str]:
    return run["checks"][what]["commands"] or []


def due(run: Run, what: CheckKind) -> list[str]:
    """In a monorepo, less the commands of parts that the run's tree has no bearing on."""
    seen = run["inspection"]
    idle = seen["idle"] if "idle" in seen and seen["tree"] == run["tree"] else []
    return [command for command in commands(run, what) if command not in idle]


def new_packages(run: Run) -> list[str]:
    return run["inspection"]["packages"] if "packages" in run["inspection"] else []


def chosen_commands(run: Run) -> list[str]:
    """The project's gate and tests."""
    return [command for what in run["checks"] for command in commands(run, what)]


def test_commands(run: Run) -> list[str]:
    """The project's tests, then each criterion's check."""
    return list(dict.fromkeys([*due(run, "test"), *criteria_commands(run)]))


def checked(run: Run, what: Literal["gate", "tests"]) -> ChecksEvidence | None:
    """The latest evidence of this kind, if it names the run's tree."""
    latest = run["evidence"][what]
    return latest if latest and latest["tree"] == run["tree"] else None


def experiments(run: Run) -> Experiments | None:
    tests = checked(run, "tests")
    return tests["experiments"] if tests else None


def probed(run: Run) -> Probed | None:
    tests, probing = checked(run, "tests"), run["probing"]
    return probing["found"] if tests and probing and probing["visit"] == tests["visit"] else None


def reviewed(run: Run, what: Literal["review", "challenge"] = "review") -> ReviewEvidence | None:
    """The latest evidence of this kind, if it names the run's tree."""
    latest = run["evidence"][what]
    return latest if latest and latest["tree"] == run["tree"] else None


def last_reviewed_tree(run: Run) -> str | None:
    review = run["evidence"]["review"]
    return review["tree"] if review else None


def result_of(run: Run, what: Literal["gate", "tests"], command: str) -> CheckResult | None:
    evidence = checked(run, what)
    results = evidence["results"] if evidence else []
    return next((result for result in results if result["command"] == command), None)


def _check_gaps(run: Run, what: Literal["gate", "tests"], wanted: list[str]) -> list[str]:
    results = {command: result_of(run, what, command) for command in wanted}
    return [
        f"{what}: `{command}` has not passed on this tree"
        for command, result in results.items()
        if result is None or standing(run, result) not in GOOD_ENOUGH
    ]


def is_empty(run: Run) -> bool:
    """A refactor may find nothing to improve."""
    return run["mode"] != "refactor" and run["tree"] == run["base_tree"]


def gaps(run: Run) -> list[str]:
    """Why the run's tree is not proven."""
    missing = _check_gaps(run, "gate", due(run, "gate")) + _check_gaps(run, "tests", test_commands(run))
    required: tuple[CheckKind, ...] = ("gate",) if run["mode"] == "refactor" else ("gate", "test")
    for what in required:
        if not commands(run, what) and not run["checks"][what]["opt_out"]:
            missing.append(f"{what}: none is set, and no human has opted out")
    if is_empty(run):
        missing.append("change: no file differs from the base")
    if not reviewed(run):
        missing.append("review: none names this tree")
    if run["settings"]["elevated"] == "on" and not reviewed(run, "challenge"):
        missing.append("challenge: none names this tree")
    return missing + [f"{finding['id']} is open" for finding in findings.still_open(run["findings"])]


def verdict(run: Run) -> Verdict | None:
    review = run["evidence"]["review"]
    if review and findings.blocking(run["findings"]):
        return "rejected" if review["rejected"] else "changes_requested"
    return "approved" if run["ended"] == "done" else None


def is_over(run: Run) -> bool:
    """A review that asked for changes has ended, but can be taken up again."""
    return run["ended"] == "cancelled" or (run["ended"] == "done" and verdict(run) != "changes_requested")


def takes_overrides(run: Run) -> bool:
    """A plan that is being published has been approved. An approved review has made nothing to take back."""
    if run["mode"] == "review" and verdict(run) == "approved":
        return True
    return not is_over(run) and run["node"] != "publish"


def agents_of(run: Run, *steps: SeatStep) -> list[str]:
    return list(dict.fromkeys(call["name"] for call in run["calls"] if call["step"] in steps and call["ok"]))


def writers(run: Run) -> list[str]:
    """The agents whose work is under review. A call that failed may have left some too."""
    wrote = (call for call in run["calls"] if call["step"] == "write" or call["step"] == "draft")
    own = (call["name"] for call in wrote if call["ok"] or call["edited"])
    return list(dict.fromkeys((*run["target"]["writers"], *own)))


def independence(run: Run) -> str:
    authors = writers(run)
    if run["mode"] == "review" or run["edited"]:
        sessions = (f"{holder.partition(':')[0]} session" for holder in run["holders"])
        authors = list(dict.fromkeys((*authors, *sessions)))
    ruled = "".join(f", {name} ruled" for name in agents_of(run, "triage"))
    known = [*run["seats"].values(), *run["spares"].values()]
    return seats.independence(authors, agents_of(run, "critique", "challenge"), known) + ruled


def cost(run: Run) -> Cost:
    """Sessions' steps are not counted: their host pays for them."""
    return cost_of([call for call in run["calls"] if call["agent"] != seats.SESSION])
