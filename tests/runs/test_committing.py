"""A slip in a rule must cost one transaction, and never the journal."""

import pytest

from graphcycle.app import commit_run
from graphcycle.app.project import open_project
from graphcycle.rules.events import UnexpectedEvent
from graphcycle.rules.run import engine
from graphcycle.rules.run.nodes.decision import EDITED_OUTSIDE, stay
from tests.runs.helpers import run

pytestmark = pytest.mark.quick


@pytest.fixture
def journal(project):
    """Its run waits at `spec`."""
    run(project, "--approve-spec", status=3)
    return open_project(project).journal


def test_a_fact_of_an_unknown_kind_is_not_sealed(journal):
    head = journal.head()
    with pytest.raises(UnexpectedEvent, match="'canceled'"), journal.write() as tx:
        commit_run.append(tx, "R1", [EDITED_OUTSIDE, ("canceled", {})])
    assert journal.head() == head


def test_a_rule_that_never_comes_to_rest_is_stopped(journal, monkeypatch):
    head = journal.head()
    monkeypatch.setitem(engine.RULES, "spec", lambda run: stay(EDITED_OUTSIDE))
    with pytest.raises(RuntimeError, match="keep giving 'edited_outside'"), journal.write() as tx:
        commit_run.append(tx, "R1", [])
    assert journal.head() == head
