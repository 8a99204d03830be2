"""The facts from the experiments that need judgement. Each becomes a finding, for ordinary triage.

A dismissal lasts while a problem's evidence stays the same, so that holds nothing that varies between runs.
"""

from collections.abc import Iterator
from typing import get_args

from graphcycle.rules.experiments import Experiments, HowLost
from graphcycle.rules.lengths import some_of
from graphcycle.rules.run import proof
from graphcycle.rules.run.shapes import Problem
from graphcycle.rules.run.state import Run

MOST_SEPARATE = 3
"""More tests than this that are lost in one way make one finding."""
MOST_QUOTED = 3
_LOST: dict[HowLost, str] = {
    "fails": "passed on the base and, as it was written there, fails against the new code",
    "is skipped": "passed on the base, and is now skipped",
    "no longer runs": "passed on the base, and no longer runs",
    "is deleted": "passed on the base, and is deleted with nothing in its place",
    "is weakened": "has lost an assertion, with nothing in its place",
    "is silenced": "failed on the base and, as it was written there, does not pass against the new code",
    "fails as the user wrote it": "came with the user's own work, and passes only as it was edited since",
}
_IS_IT_MEANT = "Unless the goal calls for that, a fault is now in the code, or could be unseen."


def _problem(key: str, title: str, problem: str, evidence: str) -> Problem:
    return Problem(key=key, title=title, path=None, line=None, problem=problem, evidence=evidence)


def _losses(found: Experiments) -> Iterator[Problem]:
    unnamed = found["loss_count"] - len(found["losses"])
    for how in get_args(HowLost):
        lost = [loss for loss in found["losses"] if loss["how"] == how]
        for group in [[loss] for loss in lost] if len(lost) <= MOST_SEPARATE else [lost]:
            names = sorted(loss["test"] for loss in group)
            evidence = [f"{name} {_LOST[how]}." for name in names]
            evidence += [f"{unnamed} more tests are lost."] if unnamed else []
            outputs = [loss["output"] for loss in group[:MOST_QUOTED] if loss["output"]]
            yield _problem(
                f"{how}:{names[0] if len(names) == 1 else 'many'}",
                f"An old test {how}: {some_of(names, 2)}",
                "\n".join((_IS_IT_MEANT, *outputs)),
                "\n".join(evidence),
            )


def is_shown(found: Experiments) -> bool:
    return bool(found["showing"]) or "proven" in found["criteria"].values()


def _could_be_shown(run: Run, found: Experiments) -> bool:
    """Not while a test fails, which is a finding of its own, nor if the human has done without tests."""
    all_pass = all(result["outcome"] == "passed" or "excused" in result for result in found["results"])
    return all_pass and not run["checks"]["test"]["opt_out"]


def problems(run: Run, found: Experiments) -> Iterator[Problem]:
    yield from _losses(found)
    for command in proof.criteria_commands(run):
        if found["criteria"].get(command) == "ran no test":
            yield _problem(
                f"no test:{command}",
                f"A criterion's check ran no test: {command}",
                "It exits 0, but every test that it names is missing or skipped, so it shows nothing.",
                f"`{command}` passed no test.",
            )
    if (
        run["mode"] != "refactor"
        and found["code_changed"]
        and _could_be_shown(run, found)
        and not is_shown(found)
    ):
        yield _problem(
            "nothing shows",
            "No test shows this change",
            "Every test and every criterion's check passes without the change too. "
            "Add a test that fails on the base and passes now.",
            f"Changed code: {some_of(found['code_changed'], 20)}",
        )
    if found["changed"]:
        yield _problem(
            "rewrites",
            "The tests rewrite tracked files",
            "They may have passed on other content than the commit holds.",
            f"Rewritten: {some_of(found['changed'], 20)}",
        )
    if "ignored" in found:
        yield _problem(
            "ignored",
            "The checks saw files that no commit holds",
            "They run in the work tree, where the writer has left files that git ignores. "
            "Whatever the change needs must have a name that is not ignored.",
            f"Ignored: {some_of(found['ignored'], 20)}",
        )
