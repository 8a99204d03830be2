"""What a new run begins with."""

from collections.abc import Mapping, Sequence

from graphcycle.errors import Refused
from graphcycle.rules.identity import Caller
from graphcycle.rules.permissions import require_human
from graphcycle.rules.run import findings, plan_criteria, proof
from graphcycle.rules.run.facts import Opening, RunFact
from graphcycle.rules.run.replies import Criterion
from graphcycle.rules.run.seats import SESSION
from graphcycle.rules.run.shapes import SettingsChange, Spec
from graphcycle.rules.run.state import Run, last_written
from graphcycle.rules.run.table import Mode

MODES_OF: dict[str, tuple[Mode, ...]] = {
    **dict.fromkeys(("criteria", "plan", "gate", "test", "worktree", "base"), ("full", "refactor")),
    **dict.fromkeys(("scope", "elevated"), ("full", "refactor", "review")),
    **dict.fromkeys(("draft", "context"), ("plan",)),
    "name": ("full", "refactor", "plan"),
}


def require_of_mode(mode: Mode, **options: object) -> None:
    stray = [name for name, given in options.items() if given and mode not in MODES_OF[name]]
    if stray:
        belongs = "; ".join(f"`{name}` is for mode {' or '.join(MODES_OF[name])}" for name in stray)
        raise Refused(f"The mode is {mode}, but {belongs}. Leave that out, or change `mode`.")


def require_may_set(caller: Caller, settings: SettingsChange) -> None:
    """An agent may ask for more assurance, and never for less."""
    if "passes" in settings or ("elevated" in settings and settings["elevated"] == "off"):
        require_human(caller, "change a run's limits")


def has_options(run: Run, asked: Mapping[str, object]) -> bool:
    """A repeated request means a live run only if that has every option that is asked for."""
    return asked.items() <= run["asked"].items()


def first_spec(opening: Opening, criteria: list[Criterion], scope: Sequence[str]) -> Spec | None:
    """None leaves it to the arbiter. A session has had its turn: it wrote the arguments."""
    plan = opening["plan"]["text"] if opening["plan"] else None
    spec = Spec(goal=opening["goal"], criteria=criteria, scope=list(scope))
    if plan:
        spec = plan_criteria.kept_in(spec, plan)
    if opening["mode"] == "fix":
        return spec
    session_rules = opening["seats"]["arbiter"]["agent"] == SESSION
    has_checks = any(criterion["check"] for criterion in spec["criteria"])
    if not (criteria or has_checks or scope or session_rules or opening["mode"] == "refactor"):
        return None
    implied = "The approved plan is carried out" if plan else opening["goal"].splitlines()[0]
    return {**spec, "criteria": spec["criteria"] or [Criterion(text=implied, check=None)]}


def on_unapproved(opening: Opening, earlier: Run, base_tree: str) -> Opening:
    """Checkpoints that never passed are no base: a run that builds on them is held to theirs."""
    return {
        **opening,
        "base": earlier["base"],
        "base_tree": base_tree,
        "environment": earlier["environment"],
        "target": {**opening["target"], "follows": earlier["id"], "writers": proof.writers(earlier)},
        "holders": [*opening["holders"], *earlier["holders"]],
        "edited": earlier["edited"] or opening["tree"] != last_written(earlier),
    }


def findings_of(review: Run, tree: str) -> list[RunFact]:
    """A review's open findings, for the run that fixes them. Rulings hold only for the tree that was read."""
    return [
        findings.raised(
            findings.as_reported(finding),
            finding["source"],
            "fix" if finding["stage"] == "fix" and review["tree"] == tree else "triage",
        )
        for finding in findings.still_open(review["findings"])
    ]
