"""Taking commits between the machines of a shared journal, with nothing pushed to any remote."""

from contextlib import suppress

from graphcycle.app.project import Project
from graphcycle.errors import Refused
from graphcycle.journal.store import Transaction
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.state import Run
from graphcycle.rules.sharing.bundles import BUNDLES, MAINLINE, Bundled, Bundles
from graphcycle.workspace.git import Repo, base_branch, contains, git, has_commit, lookup, tree_of
from graphcycle.workspace.git.objects import bundles
from graphcycle.workspace.versions import branches

PART_BYTES = 4 * 2**20
SHARED_REFS = "refs/graphcycle/shared"
"""Under it, each task or run has a ref to the last commit that this clone has sent or taken."""


def owner_of(run: Run) -> str:
    return run["task"] or run["id"]


def send(project: Project, owner: str, branch: str, commit: str, by_run: str | None = None) -> None:
    """Safe to repeat. What a run has made is not sent once it has ended, as it does when it is taken over."""
    if not project.journal.machine:
        return
    if fork := _fork_point(Repo(project.root), commit):
        _send(project, MAINLINE, "", fork, None)
    _send(project, owner, branch, commit, by_run)


def _fork_point(repo: Repo, commit: str) -> str | None:
    with suppress(Refused):
        return base_branch.fork_point(repo, commit)
    return None


def _sent(project: Project, owner: str) -> list[str]:
    known = project.journal.get(BUNDLES, owner)
    return [bundled["commit"] for bundled in known["sent"]] if known else []


def _send(project: Project, owner: str, branch: str, commit: str, by_run: str | None) -> None:
    repo, own, ref = Repo(project.root), _sent(project, owner), f"{SHARED_REFS}/{owner}"
    if commit in own:
        return
    packed = bundles.pack(repo, commit, [*own, *_sent(project, MAINLINE)])
    if owner == MAINLINE and not packed.bundle:
        return
    parts, large = _kept(project, packed.bundle), _kept(project, packed.large)
    bundled = Bundled(commit=commit, branch=branch, parts=parts, pointers=list(packed.pointers), large=large)
    with project.journal.write() as tx:
        if not _has_ended(tx, by_run):
            git(repo, "update-ref", ref, commit)
            tx.append(BUNDLES, owner, ("bundled", bundled))


def _kept(project: Project, content: bytes) -> list[str]:
    starts = range(0, len(content), PART_BYTES)
    return [project.journal.keep(content[start : start + PART_BYTES]) for start in starts]


def _joined(project: Project, parts: list[str]) -> bytes:
    return b"".join(map(project.journal.kept, parts))


def _has_ended(tx: Transaction, run_id: str | None) -> bool:
    run = tx.get(RUN, run_id) if run_id else None
    return bool(run and run["ended"] == "cancelled")


def bring(project: Project, owner: str) -> str | None:
    """Take what other machines have sent of a task or a run, and return its last commit."""
    journal, repo, ref = project.journal, Repo(project.root), f"{SHARED_REFS}/{owner}"
    if (known := journal.get(BUNDLES, owner)) is None:
        return None
    last = known["sent"][-1]
    if known["machine"] != journal.machine and lookup(repo, ref) != last["commit"]:
        _unpack(project, owner, known)
        _move_branch(repo, owner, last)
        git(repo, "update-ref", ref, last["commit"])
    return last["commit"]


def bring_whole(project: Project, owner: str) -> str | None:
    """For those who build on it or ship it, and so cannot do with a pointer."""
    commit, known = bring(project, owner), project.journal.get(BUNDLES, owner)
    if commit and known and known["machine"] != project.journal.machine:
        for path in {path for bundled in _with_mainline(project, known) for path in bundled["pointers"]}:
            if lack := bundles.lack(Repo(project.root), commit, path):
                raise Refused(f"The work of {owner} needs {lack}. Or do this on {known['machine']}.")
    return commit


def _with_mainline(project: Project, known: Bundles) -> list[Bundled]:
    mainline = project.journal.get(BUNDLES, MAINLINE)
    return [*(mainline["sent"] if mainline else ()), *known["sent"]]


def bring_run(project: Project, run: Run) -> str | None:
    """For those who only look, and so can do without. None unless it is another machine's."""
    with suppress(Refused):
        return bring(project, owner_of(run)) if run["far"] else None
    return None


def _unpack(project: Project, owner: str, known: Bundles) -> None:
    repo, commit = Repo(project.root), known["sent"][-1]["commit"]
    for is_last_try in (False, True):
        for bundled in _with_mainline(project, known):
            if bundled["parts"] and not has_commit(repo, bundled["commit"]):
                bundle, large = _joined(project, bundled["parts"]), _joined(project, bundled["large"])
                with suppress(Refused):
                    bundles.unpack(repo, bundle, large)
        if has_commit(repo, commit):
            return
        if not is_last_try:
            git(repo, "fetch", "--quiet", "--all", "--no-tags", allow=[1, 128])
    raise Refused(
        f"The work of {owner} rests on commits that this clone lacks. Fetch from the remotes that "
        f"{known['machine']} uses, then try again."
    )


def _move_branch(repo: Repo, owner: str, last: Bundled) -> None:
    """No file is touched and no commit is lost. A branch that the user has named, or is on, stays put."""
    ref, commit = f"refs/heads/{last['branch']}", last["commit"]
    if not last["branch"].startswith(base_branch.OUR_PREFIXES):
        return
    if (tip := lookup(repo, ref)) is None:
        git(repo, "update-ref", ref, commit, "")
        return
    # A task's branch has its id in its name. A run's name may be that of another run here.
    if not (owner.startswith("T") or lookup(repo, f"{SHARED_REFS}/{owner}") == tip):
        return
    checkout = branches.checked_out_at(repo, last["branch"])
    if checkout and tree_of(repo, tip) != tree_of(repo, commit):
        if checkout.root.parent != branches.worktrees_folder(repo):
            return
        git(checkout, "switch", "--quiet", "--detach")
    if not contains(repo, commit, tip):
        git(repo, "update-ref", f"refs/graphcycle/superseded/{owner}-{tip[:12]}", tip)
    git(repo, "update-ref", "-m", "graphcycle: from another machine", ref, commit, tip)
