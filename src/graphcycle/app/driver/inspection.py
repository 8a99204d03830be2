"""What the engine looks for after each write, before the gate: writes out of scope, and altered checks."""

import os

from graphcycle.app.inputs import digest
from graphcycle.app.runs import given_work, safekeeping
from graphcycle.rules.path_kinds import bears_on_packages
from graphcycle.rules.run import proof
from graphcycle.rules.run.jobs import Job
from graphcycle.rules.run.shapes import ENCRYPTED, Inspection, Redefinition
from graphcycle.rules.run.state import Run, users_files
from graphcycle.workspace.git import Repo, path_text, private, read
from graphcycle.workspace.git.changes import Change, changed_paths, changes
from graphcycle.workspace.packages import declared
from graphcycle.workspace.versions.snapshot import snapshot

LINKED = "a symlink leads to it, out of the work tree, where no review sees a change and no commit holds it"


def inspect(repo: Repo, run: Run, job: Job) -> Inspection:
    from graphcycle.rules import risk
    from graphcycle.workspace import integrity, parts
    from graphcycle.workspace.checks import discovery

    known = job["given"]["known"]
    tree, secrets = (known["tree"], known["secrets"]) if known else snapshot(repo)
    base = run["base_tree"]
    changed = changes(repo, base, tree)
    blobs = {path: change.blob for change in changed for path in (change.old_path, change.path) if path}
    commands = proof.chosen_commands(run)
    redefined = discovery.redefined(repo, base, tree, sorted(blobs), commands)
    scope = run["spec"]["scope"] if run["spec"] else []
    users = {*users_files(run), *safekeeping.users_edits(repo, run, tree)}
    if given := run["target"]["given"]:
        own = set(changed_paths(repo, base, given))
        users |= own
        if not run["holders"]:
            # The human needs no asking about their own edit to the checks, while it stands as they made it.
            own -= set(changed_paths(repo, given, tree))
            redefined = {path: why for path, why in redefined.items() if path not in own}
    locked = _locked(run)
    writers = [change for change in changed if change.path not in users and change.path not in locked]
    redefined |= {change.path: f"{ENCRYPTED}. Read it yourself" for change in writers if change.encrypted}
    for target, content in private.edited_outside(repo, tree).items():
        name = path_text(os.fsencode(target))
        redefined[name], blobs[name] = LINKED, content
    return {
        "tree": tree,
        "secrets": secrets,
        "problems": integrity.weakened(repo, base, tree, writers, scope),
        # The human accepts one content of a file, not every later one.
        "redefined": [
            Redefinition(path=path, why=why, key=f"redefined:{path}:{blobs.get(path) or digest(why)}")
            for path, why in redefined.items()
        ],
        "triggers": risk.triggers(changed) if run["settings"]["elevated"] == "ask" else [],
        "packages": _new_packages(repo, base, tree, changed),
        "locked": locked,
        "remarks": given_work.remarks_on_untracked(repo, set(blobs) - users),
        "idle": parts.idle(repo, tree, list(blobs), commands) if changed else [],
    }


def _locked(run: Run) -> list[str]:
    records = (run["inspection"], run["written"])
    return sorted({path for record in records if record and "locked" in record for path in record["locked"]})


def _new_packages(repo: Repo, base: str, tree: str, changed: list[Change]) -> list[str]:
    new: set[str] = set()
    for change in changed:
        if bears_on_packages(change.path):
            before = declared(change.path, read(repo, base, change.old_path or change.path) or b"")
            new |= declared(change.path, read(repo, tree, change.path) or b"") - before
    return sorted(new)
