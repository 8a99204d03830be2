"""Keeping a change's lock files in line with its manifests. A writer has no network, so it cannot."""

from collections.abc import Mapping, Sequence

from graphcycle.rules.path_kinds import bears_on_packages, is_lock_file
from graphcycle.workspace.experiments.bench import Lab, trial_bench
from graphcycle.workspace.git.blends import blended
from graphcycle.workspace.git.changes import changed_paths
from graphcycle.workspace.trial.files import refusing
from graphcycle.workspace.trial.installers import can_lock
from graphcycle.workspace.trial.locking import Relocked
from graphcycle.workspace.versions import checkpoints
from graphcycle.workspace.versions.snapshot import snapshot


def relock(lab: Lab, base_tree: str, tree: str, paths: Sequence[str]) -> Relocked:
    """The lock files that `paths` bear on.

    A failure that the base has too, as of a missing tool, is none, unless it leaves a new package unlocked.
    """
    changed = list(filter(bears_on_packages, paths))
    if not changed:
        return Relocked({}, [])
    must_lock = lab.has_new_packages and not lock_files(changed)
    with trial_bench(lab) as bench:
        assert bench.trial is not None
        files, failures = bench.trial.relock(tree, changed)
        on_base = bench.trial.relock(base_tree, changed).failures if failures and not must_lock else []
    already = {result["command"] for result in on_base}
    return Relocked(files, [result for result in failures if result["command"] not in already])


def lock_files(paths: Sequence[str]) -> list[str]:
    """Those that `relock` keeps in line. What a check writes to one is no fault of the change."""
    return [path for path in paths if is_lock_file(path) and can_lock(path)]


def without_lock_files(paths: Sequence[str]) -> list[str]:
    return sorted(set(paths).difference(lock_files(paths)))


def adopt(lab: Lab, tree: str, files: Mapping[str, bytes], owner: str) -> str:
    """Write these lock files in the work tree, and give `tree` with them. One edited since then stays."""
    repo = lab.repo
    checkpoints.keep(repo, tree, owner)
    edited = changed_paths(repo, tree, snapshot(repo).tree)
    with refusing("write the lock file"):
        for name, content in files.items():
            file = repo.root.resolve() / name
            if name not in edited and file.resolve() == file:
                file.write_bytes(content)
    # Through a snapshot, so that git's filters and line ends apply.
    return blended(repo, tree, snapshot(repo).tree, files.__contains__, lambda path, old, new: new)


def equip_work_tree(lab: Lab, tree: str) -> None:
    """For a work tree of our own, so that the writer and the task's next run have the new packages."""
    with trial_bench(lab) as bench:
        assert bench.trial is not None
        bench.prepare(tree)
        bench.trial.share_packages()
