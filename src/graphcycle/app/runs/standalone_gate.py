"""The gate on its own, outside a run."""

from graphcycle.app import config
from graphcycle.app.driver.engine_jobs import changed_since
from graphcycle.app.project import Project
from graphcycle.app.runs import checks, repos
from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.rules.run.nodes.stops import CHECK_NAMES
from graphcycle.rules.run.project_choices import KEY, REMEMBERED
from graphcycle.workspace import sandbox
from graphcycle.workspace.git.snapshot import snapshot


def explain(project: Project) -> Json:
    """What would run, and why. `question` is what a run would ask first."""
    chosen = checks.resolve(project, config.load(project.root), {}, by_human=False)
    unsure = [what for what, each in chosen.items() if each["commands"] is None]
    question = {
        "text": " ".join(f"Which command is this project's {CHECK_NAMES[what]}?" for what in unsure),
        "options": [
            {"for": what, **candidate} for what in unsure for candidate in chosen[what]["candidates"]
        ],
    }
    why = {what: "the human opted out" if each["opt_out"] else each["why"] for what, each in chosen.items()}
    return {
        **{what: each["commands"] or [] for what, each in chosen.items()},
        "question": question if unsure else None,
        "why": why,
    }


def forget(project: Project) -> None:
    """Drop the human's remembered choices of checks, and any leave to run them without a sandbox."""
    with project.journal.write() as tx:
        if tx.get(REMEMBERED, KEY):
            tx.append(REMEMBERED, KEY, ("forgotten", {}))


def run_gate(project: Project, commands: list[str] | None = None) -> Json:
    """`commands` come only from the human's own command line."""
    settings = config.load(project.root)
    given = {"gate": commands, "test": []} if commands else {}
    if not (gate := checks.resolve(project, settings, given, by_human=True)["gate"]["commands"]):
        raise Refused(
            "No gate is settled for this project. `graphcycle gate --explain` lists the "
            "candidates; name one under [checks] in .graphcycle.toml."
        )
    if (confine := checks.confined(project)) and not sandbox.available(project.root):
        raise Refused(
            "No sandbox works here. "
            "Install bubblewrap or Codex, or start a run, which asks whether to go without."
        )
    repo = repos.untouched(project)
    tree = snapshot(repo).tree
    results = checks.run_all(gate, project.root, settings.project.checks.timeout, confine)
    changed = changed_since(repo, tree)
    passed = not changed and all(each["outcome"] == "passed" for each in results)
    shown = [{**each, "output": "" if each["outcome"] == "passed" else each["output"]} for each in results]
    return {"passed": passed, "tree": tree, "results": shown, "changed": changed}
