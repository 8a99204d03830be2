"""A fold that gives something else must say so by its version.

To record a new version: `python -m tests.faults.test_fold_versions`.
"""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path

import pytest

from graphcycle.app.project import Project
from graphcycle.app.topics import TOPICS
from graphcycle.app.upkeep import journal_admin
from graphcycle.journal.sqlite.store import SqliteStore
from graphcycle.rules.events import Event, Topic
from graphcycle.rules.fold_versions import FOLD_VERSIONS
from graphcycle.rules.run.fold import RUN
from tests.faults.test_first_format import FOLDER

# One file for each topic, so that changes to different topics merge.
RECORDS = Path(__file__).with_name("fold-digests")


def sample_events(scratch):
    folder = shutil.copytree(FOLDER, scratch / "sample")
    return list(journal_admin.export(Project(folder, folder, SqliteStore(folder, folder))))


def digest(topic, events):
    """Of the state and labels after every event, since a later one may hide a difference."""
    states, hasher = {}, hashlib.sha256()
    for event in events:
        if event["topic"] == topic.name:
            state = topic.apply(json.loads(states.get(event["key"], "null")), Event(**copy(event)))
            states[event["key"]] = json.dumps(state)
            hasher.update(json.dumps([state, sorted(set(topic.labels(state)))], sort_keys=True).encode())
    return hasher.hexdigest()


def copy(value):
    return json.loads(json.dumps(value))


def recorded(topic):
    path = RECORDS / topic.name
    version, known = path.read_text().split() if path.exists() else (0, "")
    return int(version), known


def require_new_version_for_new_fold(topic, events):
    version, known = recorded(topic)
    assert topic.version > version or (topic.version, digest(topic, events)) == (version, known), (
        f"The {topic.name} fold gives another state or other labels. Raise it to {version + 1} in "
        "rules/fold_versions.py, then run `python -m tests.faults.test_fold_versions`."
    )


@pytest.mark.parametrize("topic", TOPICS.values(), ids=TOPICS)
def test_a_fold_that_changes_has_a_new_version(topic, tmp_path):
    require_new_version_for_new_fold(topic, sample_events(tmp_path))
    assert topic.version == FOLD_VERSIONS[topic.name], "Take the version from rules/fold_versions.py."
    assert topic.version == recorded(topic)[0], "Run `python -m tests.faults.test_fold_versions`."


@pytest.mark.parametrize(
    ("apply", "labels"),
    [
        (lambda run, event: {**RUN.apply(run, event), "added": 0}, RUN.labels),
        (RUN.apply, lambda run: [*RUN.labels(run), "added"]),
    ],
    ids=["field", "label"],
)
def test_one_new_field_or_label_is_noticed(apply, labels, tmp_path):
    with pytest.raises(AssertionError, match="Raise it"):
        require_new_version_for_new_fold(Topic("run", apply, labels, RUN.version), sample_events(tmp_path))


def record():
    with tempfile.TemporaryDirectory() as scratch:
        events = sample_events(Path(scratch))
    for topic in TOPICS.values():
        require_new_version_for_new_fold(topic, events)
        (RECORDS / topic.name).write_text(f"{topic.version} {digest(topic, events)}\n")


if __name__ == "__main__":
    record()
