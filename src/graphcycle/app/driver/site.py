"""Where a run's checks take place: its work tree, its environment and its trial trees."""

import threading
from pathlib import Path
from typing import NamedTuple

from graphcycle.app.private_paths import hidden_from_checks
from graphcycle.app.runs import checks
from graphcycle.rules.run import proof
from graphcycle.rules.run.state import Run
from graphcycle.workspace import trial
from graphcycle.workspace.experiments import Lab
from graphcycle.workspace.git import Repo, folders


class Site(NamedTuple):
    repo: Repo
    store: Path
    unwanted: threading.Event
    """Set once the run no longer waits for this job."""


def captured(site: Site, run: Run) -> str:
    """Asked to mend the environment, a user does so in their own work tree, wherever the run is."""
    users_tree = folders(site.repo).main_tree if run["task"] else Path(run["origin"])
    if (
        run["questions"]
        and users_tree
        and users_tree.exists()
        and (run["task"] or run["origin"] != run["root"])
    ):
        trial.top_up(site.repo.root, users_tree)
    return trial.capture(site.repo.root, site.store)


def lab_for(site: Site, run: Run) -> Lab:
    environment = run["environment"] or captured(site, run)
    settings = run["settings"]
    return Lab(
        site.repo,
        site.store,
        environment,
        settings["check_timeout"],
        settings["confined"],
        hidden_from_checks(),
        in_place=run["in_place"] is not None,
        reach=checks.reach(settings["internet"]),
        has_new_packages=bool(proof.new_packages(run)),
    )
