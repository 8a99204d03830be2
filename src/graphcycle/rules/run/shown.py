"""Saying exactly what a run has shown. The last line, the tool result and the receipt all say it so."""

from collections.abc import Iterator
from typing import Literal

from graphcycle.rules.checks import CheckOutcome
from graphcycle.rules.experiments import Experiments
from graphcycle.rules.lengths import counted, some_of
from graphcycle.rules.run import findings, proof
from graphcycle.rules.run.replies import Criterion
from graphcycle.rules.run.state import Run

CriterionStatus = Literal["proven", "held", "unobserved", "waived", "not run", "flaky"] | CheckOutcome
"""Only the first four can stand in a finished run. One from before experiments has `passed`."""


def criterion_status(run: Run, criterion: Criterion) -> CriterionStatus:
    if not (command := criterion["check"]):
        return "unobserved"
    if not (result := proof.result_of(run, "tests", command)):
        return "not run"
    standing, found = proof.standing(run, result), proof.experiments(run)
    if standing != "passed" or found is None:
        return "failed" if standing == "inherited" else standing
    shown = found["criteria"].get(command)
    return shown if shown == "proven" or shown == "held" else "unobserved"


def _of_the_change(run: Run, found: Experiments) -> Iterator[str]:
    if found["showing"] and found["per_test"]:
        yield f"{counted(found['showing_count'], 'new test fails', 'new tests fail')} without this change"
    elif found["showing"]:
        yield "the tests fail without this change"
    elif run["tree"] == run["base_tree"]:
        yield "nothing was changed"
    elif not found["code_changed"]:
        yield "only tests or documentation changed"
    elif run["mode"] != "refactor":
        yield "no test of the project's fails without this change"


def _of_old_tests(run: Run, found: Experiments) -> Iterator[str]:
    if found["still_passing"]:
        yield counted(found["still_passing"], "old test still passes", "old tests still pass")
    if found["loss_count"]:
        ruled = "" if findings.still_open(run["findings"]) else ", ruled intended"
        yield counted(found["loss_count"], "old test") + f" broken or dropped{ruled}"
    if not found["per_test"]:
        yield "tests judged by exit status alone"
    elif proof.due(run, "test") and not any(
        result["tally"]["passed"] for result in found["results"] if "tally" in result
    ):
        yield "no test passed"


def _of_criteria(run: Run) -> Iterator[str]:
    statuses = [criterion_status(run, criterion) for criterion in proof.criteria(run)]
    for status in dict.fromkeys(statuses):
        yield f"{counted(statuses.count(status), 'criterion', 'criteria')} {status}"


def _of_probes(run: Run) -> Iterator[str]:
    if (probed := proof.probed(run)) is None:
        return
    if probed["tried"]:
        yield f"{counted(len(probed['unpinned']), 'line')} unpinned"
    if probed["untried"]:
        yield f"{counted(probed['untried'], 'probe')} not run"


def _reservations(run: Run) -> Iterator[str]:
    for evidence in (proof.checked(run, "gate"), proof.checked(run, "tests")):
        for result in evidence["results"] if evidence else ():
            if proof.standing(run, result) == "waived":
                yield f"`{result['command']}` waived"
            elif "excused" in result:
                failures = counted(len(result["excused"]), "old failure")
                yield f"{failures} excused ({some_of(result['excused'], 3)})"
    if idle := len(proof.chosen_commands(run)) - len(proof.due(run, "gate") + proof.due(run, "test")):
        yield f"{counted(idle, 'check')} of unchanged parts not run"
    if packages := proof.new_packages(run):
        yield f"new packages: {some_of(packages, 10)}"
    if run["checks"]["gate"]["opt_out"]:
        yield "the gate waived"
    if run["checks"]["test"]["opt_out"]:
        yield "the tests waived"
    if not run["settings"]["confined"]:
        yield "checks ran with no sandbox"
    elif run["settings"]["internet"]:
        yield "checks had the internet"
    if run["in_place"]:
        yield "checks ran in the work tree, not in a copy"


def summary(run: Run) -> str:
    """For a run that writes code."""
    if found := proof.experiments(run):
        tested = [*_of_the_change(run, found), *_of_old_tests(run, found)]
    else:
        tested = ["no experiment was run"]
    return "; ".join((*tested, *_of_criteria(run), *_of_probes(run), *_reservations(run)))
