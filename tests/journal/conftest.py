import pytest

from graphcycle.app import topics
from graphcycle.app.project import open_project
from tests.journal.notes import NOTE, shared


@pytest.fixture
def known_notes(monkeypatch):
    """A shared journal folds whatever it fetches, so it must know the topic."""
    monkeypatch.setitem(topics.TOPICS, NOTE.name, NOTE)


@pytest.fixture(params=["sqlite", "postgres"])
def journal(request, repo, known_notes):
    """Each kind of store."""
    if request.param == "postgres":
        shared(repo, request.getfixturevalue("postgres").url)
    store = open_project(repo).journal
    yield store
    store.close()
