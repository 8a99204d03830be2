import os
import subprocess
import sys

from graphcycle.journal.hook_query import has_any
from tests.journal.notes import contents, fill, note
from tests.support.programs import CHECKOUT


def has_label(cwd, topic, *labels):
    return has_any(cwd, [(topic, label) for label in labels])


def test_labels_are_seen_in_the_file_and_in_its_log(home, repo):
    os.environ["GRAPHCYCLE_HOME"] = str(home / "odd ?#%41 é")
    journal = fill(repo)
    before = contents(home)
    assert has_label(repo, "note", "absent", "all")
    assert not has_any(repo, [("note", "absent"), ("other", "all")])
    assert contents(home) == before
    note(journal, "A", tags=["fresh"])
    assert has_label(repo, "note", "fresh")
    note(journal, "A", tags=[])
    assert not has_label(repo, "note", "fresh")


def test_with_no_journal_or_no_repository_the_answer_is_no_and_nothing_is_created(home, repo):
    assert not any(has_label(folder, "note", "all") for folder in (repo, "/", home / "absent", "a\0b"))
    assert not (home / "graphcycle").exists()


def test_a_writer_does_not_hold_it_up_and_damage_does_not_raise(repo):
    journal = fill(repo)
    with journal.write():
        assert has_label(repo, "note", "all")
    journal.close()
    journal.path.write_bytes(b"junk" * 2000)
    assert not has_label(repo, "note", "all")


def test_it_loads_only_a_little_of_the_standard_library(repo):
    fill(repo)
    script = (
        f"import sys; sys.path.insert(0, {str(CHECKOUT / 'src')!r})\n"
        "from graphcycle.journal.hook_query import has_any\n"
        "print(has_any('.', [('note', 'all')]), *sys.modules)"
    )
    answer, *loaded = subprocess.check_output(
        [sys.executable, "-I", "-S", "-c", script], cwd=repo, text=True
    ).split()
    assert answer == "True"
    assert not {"typing", "pathlib", "graphcycle.rules.events"} & set(loaded)
