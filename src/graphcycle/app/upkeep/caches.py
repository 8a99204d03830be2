"""Keeping the snapshots that reviews leave in the cache within bounds."""

import json
import os
import re
import shutil
import time
from collections.abc import Iterable
from pathlib import Path

from graphcycle.app.project import Project
from graphcycle.app.runs import repos
from graphcycle.journal import locate
from graphcycle.rules.run import labels
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.state import Run
from graphcycle.workspace.git.objects import pruning

SNAPSHOT_BYTES = 32 * 2**20
RUNS_READ = 200
SETTLED_SECONDS = 3600
"""A younger snapshot that no run names may be one whose run is about to be recorded."""
ORPHAN_SECONDS = 30 * 24 * 3600
_OBJECT_ID = re.compile(r'"([0-9a-f]{40}|[0-9a-f]{64})"')


def _named_by(runs: Iterable[Run]) -> set[str]:
    return {name for run in runs for name in _OBJECT_ID.findall(json.dumps(run))}


def bound(project: Project) -> None:
    """Over the limit, only live runs and each work tree's latest review keep their snapshots."""
    _drop_orphans()
    if pruning.size(repo := repos.untouched(project)) <= SNAPSHOT_BYTES:
        return
    recent = project.journal.find(RUN, labels.HERE, limit=RUNS_READ, newest_first=True)
    latest = {run["root"]: run for run in reversed(recent) if run["mode"] == "review"}
    wanted = [run for root, run in latest.items() if os.path.exists(root)]
    wanted += project.journal.find(RUN, labels.LIVE_HERE)
    pruning.prune(repo, _named_by(wanted), _named_by(recent), time.time() - SETTLED_SECONDS)


def drop_unnamed(project: Project) -> None:
    """Every snapshot that no run names."""
    repo, now = repos.untouched(project), time.time()
    if pruning.size(repo):
        pruning.prune(repo, _named_by(project.journal.find(RUN)), (), now)


def _drop_orphans() -> None:
    """The caches of repositories that are long gone."""
    for cache in locate.cache_folder().glob("[0-9]*-????????"):
        state = os.path.join(locate.home(), locate.PROJECTS, cache.name)
        known = locate.stored_fingerprint(state)
        if not (known and os.path.exists(known[0])) and _last_used(cache) < time.time() - ORPHAN_SECONDS:
            shutil.rmtree(cache, ignore_errors=True)


def _last_used(cache: Path) -> float:
    return max(path.stat().st_mtime for path in (cache, *cache.glob("*"), *cache.glob("*/*")))
