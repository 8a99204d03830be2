"""The gate on its own, outside a run."""

from graphcycle.app import config
from graphcycle.app.private_paths import hidden_from_checks
from graphcycle.app.project import Project
from graphcycle.app.runs import checks, repos
from graphcycle.app.runs.shapes import GateExplained, GateQuestion, GateReport
from graphcycle.errors import Refused
from graphcycle.rules.checks import CheckKind, CheckResult
from graphcycle.rules.events import Nothing
from graphcycle.rules.identity import Caller
from graphcycle.rules.permissions import require_human
from graphcycle.rules.run import project_choices
from graphcycle.rules.run.nodes.check_stops import CHECK_NAMES
from graphcycle.rules.run.project_choices import CHOICES
from graphcycle.workspace import experiments, sandbox, trial
from graphcycle.workspace.experiments import Lab, needs
from graphcycle.workspace.git import lookup, tree_of
from graphcycle.workspace.git.base_branch import is_only_a_checkpoint
from graphcycle.workspace.versions.snapshot import snapshot


def explain(project: Project) -> GateExplained:
    """What would run, and why."""
    chosen = checks.resolve(project, config.load(project.root), {}, by_human=False)
    unsure = [what for what in chosen if chosen[what]["commands"] is None]
    question: GateQuestion = {
        "text": " ".join(f"Which command is this project's {CHECK_NAMES[what]}?" for what in unsure),
        "options": [
            {"for": what, **candidate} for what in unsure for candidate in chosen[what]["candidates"]
        ],
    }
    return {
        "gate": chosen["gate"]["commands"] or [],
        "test": chosen["test"]["commands"] or [],
        "question": question if unsure else None,
        "why": {
            what: "the human opted out" if choice["opt_out"] else choice["why"]
            for what, choice in chosen.items()
        },
    }


def forget(project: Project, caller: Caller) -> None:
    """Drop the human's remembered choices of checks, and any answer about their sandbox."""
    require_human(caller, "forget these answers")
    with project.journal.write() as tx:
        key = project_choices.key(tx.machine)
        if tx.get(CHOICES, key) not in (None, project_choices.none()):
            tx.append(CHOICES, key, ("forgotten", Nothing()))


def _with_warm_caches(lab: Lab, tree: str, results: list[CheckResult]) -> list[CheckResult]:
    """What fails on the last commit too may only lack a package. It is tried there as on a run's base."""
    failing = [result["command"] for result in results if result["outcome"] != "passed"]
    head = lookup(lab.repo, "HEAD")
    if not failing or not head or is_only_a_checkpoint(lab.repo, head):
        return results
    committed = tree_of(lab.repo, head)
    there = results if committed == tree else experiments.run_gate(lab, committed, failing)[0]
    if not (red := [result for result in there if result["outcome"] != "passed"]):
        return results
    if need := needs.of_gate(lab, committed, red):
        note = f"\ngraphcycle: it needs {need['what']}. A run asks for that, or set [sandbox] in config.toml."
        return [
            {**result, "output": result["output"] + note} if result["command"] in need["tests"] else result
            for result in results
        ]
    return experiments.calibrate_gate(lab, tree, [result["command"] for result in results])[0]


def run_gate(project: Project, commands: list[str] | None = None) -> GateReport:
    """`commands` come only from the human's own command line."""
    settings = config.load(project.root)
    given: dict[CheckKind, list[str]] = {"gate": commands, "test": []} if commands else {}
    if not (gate := checks.resolve(project, settings, given, by_human=True)["gate"]["commands"]):
        raise Refused(
            "No gate is settled for this project. `graphcycle gate --explain` lists the "
            "candidates; name one under [checks] in .graphcycle.toml."
        )
    confine = checks.confined(project)
    if confine and not sandbox.available(project.root):
        raise Refused(f"{sandbox.problem(project.root)}\nOr start a run, which asks whether to go without.")
    repo = repos.untouched(project)
    tree = snapshot(repo, with_unrelated=True).tree
    store = repos.trial_store(project)
    environment = trial.capture(project.root, store)
    lab = Lab(repo, store, environment, settings.project.checks.timeout, confine, hidden_from_checks())
    lab = lab._replace(reach=checks.reach(checks.has_internet(project)))
    results, changed, _ = experiments.calibrate_gate(lab, tree, gate)
    # A failed install stands in the place of the gate's results.
    has_run = [result["command"] for result in results] == gate
    if has_run and confine and not checks.remembered(project)["kept_confined"]:
        results = _with_warm_caches(lab, tree, results)
    passed = not changed and all(result["outcome"] == "passed" for result in results)
    shown: list[CheckResult] = [
        {**result, "output": "" if result["outcome"] == "passed" else result["output"]} for result in results
    ]
    return {"passed": passed, "tree": tree, "results": shown, "changed": changed}
