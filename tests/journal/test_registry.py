import pytest

from graphcycle.app.project import open_project
from graphcycle.errors import Refused
from graphcycle.journal import registry
from graphcycle.journal.hook_query import has_any
from tests.journal.notes import fill
from tests.support.repos import write

ANOTHER_STORE = {
    "elsewhere/store.py": "from graphcycle.journal.sqlite.store import SqliteStore\n"
    "def open_store(folder, topics): return SqliteStore(folder / 'elsewhere')\n",
    "elsewhere/hook_query.py": "from graphcycle.journal.sqlite import hook_query\n"
    "def has_any(folder, wanted): return hook_query.has_any(folder + '/elsewhere', wanted)\n",
}


def test_a_project_and_its_hooks_use_the_store_that_its_folder_names(home, repo, monkeypatch):
    write(home, ANOTHER_STORE)
    monkeypatch.syspath_prepend(home)
    monkeypatch.setitem(registry.STORES, "other", "elsewhere")
    folder = open_project(repo).folder
    (folder / registry.CHOICE_FILE).write_text("other\n")
    assert fill(repo).address == str(folder / "elsewhere/journal.db")
    assert has_any(repo, [("note", "all")])


def test_a_store_that_this_version_lacks_is_refused_and_hooks_stay_silent(repo):
    (fill(repo).folder / registry.CHOICE_FILE).write_text("future\n")
    with pytest.raises(Refused, match=r"'future'.*Upgrade"):
        open_project(repo)
    assert has_any(repo, [("note", "all")]) is False
