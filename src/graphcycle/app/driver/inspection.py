"""What the engine looks for after each write, before the gate: weakened tests, and altered checks."""

from typing import cast

from graphcycle.app.inputs import digest
from graphcycle.rules.run import proof
from graphcycle.rules.run.jobs import Job
from graphcycle.rules.run.shapes import Inspection, Problem, Redefinition
from graphcycle.rules.run.state import Run
from graphcycle.workspace import ignored
from graphcycle.workspace.git import Repo
from graphcycle.workspace.git.changes import changes
from graphcycle.workspace.git.snapshot import snapshot

NAMED = 10


def _ignored(repo: Repo, run: Run, unseen: list[str]) -> list[Problem]:
    known = [path for each in run["inspection"]["problems"] for path in each.get("ignored", ())]
    paths = ignored.written_since(repo, unseen, run["checked_at"], known)
    problem: Problem = {
        "path": None,
        "line": None,
        "key": "ignored",
        "title": "Source files were written where git ignores them",
        "problem": (
            "They can decide the checks, but no review sees them and no commit holds them. "
            "Remove them, or have git track them."
        ),
        "evidence": ", ".join(paths[:50]),
        "ignored": paths,
    }
    return [problem] if paths else []


def _installed(repo: Repo, run: Run, unseen: list[str]) -> list[Redefinition]:
    """Nothing says what an installed file held before, so a change stands until the human accepts it."""
    held = [each for each in run["inspection"]["redefined"] if each["key"] not in run["waivers"]]
    since = next((each["since"] for each in held if "since" in each), run["checked_at"])
    changed = sorted(ignored.installed_since(repo, unseen, since).items())
    more = f" and {len(changed) - NAMED:,} more" if changed[NAMED:] else ""
    names = ", ".join(path for path, _ in changed[:NAMED]) + more
    why = (
        "installed tools or dependencies changed, which the checks use but no review sees "
        "and no commit holds. Accept it if that was an install, or once you have installed them afresh"
    )
    key = f"redefined:installed:{digest(repr(changed))}"
    return [{"path": names, "why": why, "key": key, "since": since}] if changed else []


def inspect(repo: Repo, run: Run, job: Job) -> Inspection:
    from graphcycle.rules import risk
    from graphcycle.workspace import integrity
    from graphcycle.workspace.checks import discovery

    known = job["given"]["known"]
    tree, secrets = (known["tree"], known["secrets"]) if known else snapshot(repo)
    base = run["base_tree"]
    changed = changes(repo, base, tree)
    blobs = {path: each.blob for each in changed for path in (each.old_path, each.path) if path}
    commands = proof.chosen_commands(run)
    redefined = discovery.redefined(repo, base, tree, sorted(blobs), commands)
    unseen = ignored.listed(repo)
    return {
        "tree": tree,
        "secrets": secrets,
        "problems": [
            *cast(
                list[Problem],
                integrity.weakened(repo, base, tree, changed, run["spec"]["scope"] if run["spec"] else []),
            ),
            *_ignored(repo, run, unseen),
        ],
        # The human accepts one content of a file, not every later one.
        "redefined": [
            *(
                Redefinition(path=path, why=why, key=f"redefined:{path}:{blobs.get(path) or digest(why)}")
                for path, why in redefined.items()
            ),
            *_installed(repo, run, unseen),
        ],
        "triggers": risk.triggers(changed) if run["settings"]["elevated"] == "ask" else [],
    }
