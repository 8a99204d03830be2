import os
import random
import shutil
import subprocess
import sys
import time

import pytest
import yaml

from graphcycle.app.board import tasks
from graphcycle.app.board.task_files import disk, sync
from graphcycle.app.board.task_files.disk import FOLDERS
from graphcycle.errors import Refused
from graphcycle.rules.board.fold import TASK
from tests.board.boards import AGENT, Board, prepared
from tests.support.processes import eventually
from tests.support.repos import graphcycle, make_repo, write


class Desk(Board):
    """A board, and a person at its folder."""

    def __init__(self, root, top):
        super().__init__(root)
        self.top, self.folder = top, top / root.name

    def sync(self):
        return " ".join(sync.sync(self.project, self.top))

    def file(self, id):
        [only] = [each for each in self.folder.glob("[1-9]-*/*.md") if f"id: {id}\n" in each.read_text()]
        return only

    def type(self, id, old, new):
        text = self.file(id).read_text()
        assert old in text
        self.file(id).write_text(text.replace(old, new))

    def drag(self, id, column):
        return self.file(id).rename(self.folder / FOLDERS[column] / self.file(id).name)

    def kept(self):
        return sorted(
            each.read_bytes() for each in self.folder.glob("not-imported/*") if ".why" not in each.name
        )

    def refuses(self, path, why):
        content, head = path.read_bytes(), self.project.journal.head()
        assert why in self.sync()
        assert content in self.kept() and self.project.journal.head() == head
        assert any(why in each.read_text() for each in self.folder.glob("not-imported/*.why.md"))
        assert self.sync() == ""


@pytest.fixture
def desk(repo, home, monkeypatch):
    monkeypatch.setattr(sync, "QUIET_SECONDS", 0)
    made = Desk(repo, home / "tasks")
    made.add("First", text="Some text.")
    made.sync()
    return made


def test_adding_editing_answering_and_moving_reach_the_journal(desk):
    new = "---\ntags:\n  - work\nPriority: High\nafter: t1\n---\n# Café menu\n\nTwo lines,\nthen this.\n"
    write(desk.folder, {"1-outstanding/idea.md": new, "8-paused/Someday maybe.md": "Only text"})
    desk.sync()
    assert [desk["T2"][name] for name in ("title", "text", "priority", "after")] == [
        *("Café menu", "Two lines,\nthen this.", "high", ["T1"])
    ]
    assert (desk["T3"]["title"], desk["T3"]["column"]) == ("Someday maybe", "paused")

    desk.type("T2", "Two lines", "Three lines")
    desk.type("T2", "Note:", "Note: Mind the\naccents")
    desk.edit("T2", priority="low")
    desk.ask("T2")
    desk.sync()
    assert (desk["T2"]["text"], desk["T2"]["priority"]) == ("Three lines,\nthen this.", "low")
    assert [each["text"] for each in desk["T2"]["notes"]] == ["Mind the\naccents"]
    assert desk.file("T2") == desk.folder / "7-blocked/idea.md"

    desk.type("T2", "Answer to T2-Q1:", "Answer to T2-Q1:\n\n2: but slowly")
    desk.drag("T2", "outstanding")
    desk.sync()
    answer = desk["T2"]["questions"][0]["answer"]
    assert (answer["option"], answer["text"], answer["by"]) == ("option-2", "but slowly", "human (task file)")
    assert "tags:\n  - work\n" in desk.file("T2").read_text()

    desk.pretend("T1", "ready")
    desk.sync()
    desk.type("T1", "Feedback:", "Feedback: Make it blue")
    desk.sync()
    tasks.note(desk.project, AGENT, "T1", "The file is written anew")
    desk.sync()
    assert desk.columns("T1") == ["ready"]
    desk.drag("T1", "outstanding")
    desk.sync()
    assert [each["text"] for each in desk["T1"]["rework"]] == ["Make it blue"]
    assert "Feedback:" not in desk.file("T1").read_text() and desk.kept() == []


def test_refused_and_unclear_edits_are_kept_and_explained(desk):
    for column, why in [("in-review", "cannot move to in-review"), ("branched", "only the loop")]:
        desk.refuses(desk.drag("T1", column), why)
    desk.ask("T1")
    desk.sync()
    desk.refuses(desk.drag("T1", "outstanding"), "T1-Q1 must be answered first")
    for old, new, why in [
        ("priority: normal", "priority: soon", "no priority 'soon'"),
        ("priority: normal", "priorty: high", "Write `priority`"),
        ("priority: normal", "priority: low\nPRIORITY: high", "twice"),
        ("after: []", "after: [T9]", "no task 'T9'"),
        ("after: []", "after: [T1", "not valid YAML"),
        ("version: v", "version: v9", "never had the version"),
        ("# First", "First", "title has gone"),
        ("## From graphcycle", "", "must be there once"),
        ("## From graphcycle", "## From graphcycle\nleft, please", "not clear what 'left, please' is for"),
        ("2. Right", "2. Right <- this one", "cannot be edited"),
        ("T1-Q1:", "T1-Q1: 2 per second", "not clear whether"),
        ("T1-Q1:", "T1-Q1: 7: this", "no option '7'"),
        ("to T1-Q1:", "to T2-Q1: 1", "no question T2-Q1"),
    ]:
        path = desk.file("T1")
        desk.type("T1", old, new)
        desk.refuses(path, why)
    for name, content, why in [
        ("4-ready/new.md", "# Done already", "cannot begin in ready"),
        ("1-outstanding/old.md", "# Café".encode("cp1252"), "not UTF-8"),
        ("1-outstanding/huge.md", "x" * 2_000_000, "over 200,000 characters"),
        (
            "1-outstanding/copy.md",
            desk.file("T1").read_text().replace("First", "Other"),
            "second file for T1",
        ),
    ]:
        write(desk.folder, {name: content})
        desk.refuses(desk.folder / name, why)
    assert desk.file("T1").parent.name == "7-blocked"


def test_an_old_copy_in_an_editor_overwrites_nothing_and_moves_nothing(desk):
    path = desk.file("T1")
    opened = path.read_text()
    desk.edit("T1", text="Newer text.")
    desk.sync()
    path.write_text(opened.replace("Some text", "My text"))
    desk.refuses(path, "also changed elsewhere")

    desk.pretend("T1", "ready")
    desk.sync()
    path.write_text(opened)
    desk.refuses(path, "second file for T1")

    dragged = desk.drag("T1", "in-review")
    desk.move("T1", "outstanding", feedback="Again")
    desk.report("T1", prepared(1))
    desk.pretend("T1", "ready")
    desk.refuses(dragged, "in the meantime")


def test_a_new_task_saved_again_is_still_one_task(desk):
    for text in ("# Idea\nOne", "# Idea\nOne, two"):
        write(desk.folder, {"1-outstanding/Untitled.md": text})
        desk.sync()
    assert (desk.project.journal.count(TASK), desk["T2"]["text"]) == (2, "One, two")
    desk.ask("T2")
    desk.sync()
    write(desk.folder, {"1-outstanding/Untitled.md": "# Idea\nOne, two, three"})
    desk.refuses(desk.folder / "1-outstanding/Untitled.md", "old copy of T2")
    write(desk.folder, {"1-outstanding/Untitled.md": "# Another idea"})
    desk.sync()
    desk.ask("T3")
    desk.sync()
    assert [desk.file(id).name for id in ("T2", "T3")] == ["Untitled.md", "Untitled 2.md"]


def test_deleting_files_deletes_no_task_and_other_files_are_left_alone(desk, home):
    write(home, {"linked.md": "# From elsewhere"})
    (desk.folder / "1-outstanding/link.md").symlink_to(home / "linked.md")
    others = {
        f"1-outstanding/{name}": "# No" for name in (".a.md.swp", "a.md~", "#a.md#", ".#a.md", "~$a.md")
    }
    others |= {"1-outstanding/Untitled.md": "", "README.md": "# Mine"}
    write(desk.folder, others)
    head = desk.project.journal.head()
    for remove in (lambda: desk.file("T1").unlink(), lambda: shutil.rmtree(desk.folder / ".graphcycle")):
        remove()
        assert desk.sync() == "" and desk.file("T1").name == "T1 First.md"
    assert {name: (desk.folder / name).read_text() for name in others} == others
    assert desk.project.journal.head() == head


def test_an_edit_made_while_the_file_is_rewritten_is_not_lost(desk, monkeypatch):
    write_file = disk.write

    def save_first(*arguments):
        desk.type("T1", "Some text", "Just in time")
        return write_file(*arguments)

    desk.edit("T1", priority="high")
    with monkeypatch.context() as patch:
        patch.setattr(disk, "write", save_first)
        desk.sync()
    desk.sync()
    assert (desk["T1"]["text"], desk["T1"]["priority"]) == ("Just in time.", "high")

    with desk.file("T1").open("a") as still_open:
        desk.edit("T1", priority="low")
        desk.sync()
        still_open.write("Written to the replaced file")
    desk.sync()
    [kept] = desk.kept()
    assert kept.endswith(b"Written to the replaced file")


def test_an_edit_counts_only_once_the_typing_has_stopped(desk, monkeypatch):
    monkeypatch.setattr(sync, "QUIET_SECONDS", 600)
    desk.type("T1", "Some text", "Half a tho")
    os.utime(desk.file("T1"), (time.time(), time.time()))
    assert desk.sync() == "" and desk["T1"]["text"] == "Some text."
    os.utime(desk.file("T1"), (0, time.time() - 601))
    assert "edited its text" in desk.sync()


def test_a_kill_after_any_step_repeats_nothing(desk, cast):
    cast.configure('[board]\nfolder = "~/tasks"')
    desk.ask("T1")
    desk.sync()
    desk.type("T1", "Note:", "Note: Once")
    desk.type("T1", "T1-Q1:", "T1-Q1: Right")
    desk.drag("T1", "paused")
    write(desk.folder, {"8-paused/Café.md": "Saved under an ASCII locale"})
    crashing = {**os.environ, "GRAPHCYCLE_CRASH_AT": "after-anchor:1", "LC_ALL": "C", "PYTHONUTF8": "0"}
    statuses = [
        graphcycle(desk.root, "loop", "--once", env=crashing, status=None).returncode for _ in range(6)
    ]
    assert statuses == [-9] * 5 + [0]
    assert [each["column"] for each in desk.project.journal.find(TASK)] == ["paused", "paused"]
    assert (len(desk["T1"]["notes"]), desk["T2"]["title"], desk.kept()) == (1, "Café", [])


def test_the_folder_must_be_out_of_agents_reach_and_each_project_has_its_own(desk, home):
    other = Desk(make_repo(home / "elsewhere/my project", {}), desk.top)
    (home / "link").symlink_to(desk.root)
    for place, why in [
        (desk.root / "tasks", "inside the git work tree"),
        (other.root / "tasks", "inside the git work tree"),
        (home / "link/tasks", "inside the git work tree"),
        (home, "holds the repository"),
        ("tasks", "full path"),
    ]:
        with pytest.raises(Refused, match=why):
            sync.sync(desk.project, place)
    other.add("Theirs")
    other.sync()
    other.folder = desk.top / "my project 2"
    other.file("T1").write_text(desk.file("T1").read_text())
    other.refuses(other.file("T1"), "another project")


def test_no_typed_word_is_lost_whatever_happens_meanwhile(desk):
    dice, words = random.Random(7), []
    desk.add("Second")
    desk.sync()

    def fresh():
        words.append(f"word{len(words)}x")
        return words[-1]

    def type_somewhere(id):
        lines = desk.file(id).read_text().split("\n")
        lines[dice.randrange(len(lines))] += f" {fresh()}"
        desk.file(id).write_text("\n".join(lines))

    by_hand = [type_somewhere, type_somewhere, lambda id: desk.drag(id, dice.choice(list(FOLDERS)))]
    meanwhile = [
        lambda id: desk.edit(id, text=f"Edited {len(words)}"),
        lambda id: desk.move(id, "paused"),
        lambda id: desk[id]["column"] == "outstanding" and desk.ask(id),
        *[lambda id: None] * 3,
    ]
    for _ in range(120):
        dice.choice(by_hand)(id := dice.choice(["T1", "T2"]))
        dice.choice(meanwhile)(id)
        desk.sync()
        assert all(desk.file(each).parent.name == FOLDERS[desk[each]["column"]] for each in ("T1", "T2"))
    recorded = repr([desk.project.journal.events(TASK, id) for id in ("T1", "T2")])
    assert [each for each in words if each not in recorded + repr(desk.kept())] == []
    assert any(each in recorded for each in words) and desk.project.journal.count(TASK) == 2


def test_a_running_loop_takes_in_a_file_and_shows_a_commands_change(desk, cast, home):
    cast.configure('[board]\nfolder = "~/tasks"')
    desk.move("T1", "paused")
    with subprocess.Popen([sys.executable, "-m", "graphcycle", "loop"], cwd=desk.root) as loop:
        try:
            eventually((desk.folder / "8-paused/T1 First.md").exists)
            write(home, {"later.md": "# Later"})
            os.utime(home / "later.md", (0, 0))
            (home / "later.md").rename(desk.folder / "8-paused/later.md")
            eventually(lambda: desk.project.journal.count(TASK, "column:paused") == 2)
            desk.move("T2", "abandoned")
            eventually((desk.folder / "9-abandoned/later.md").exists)
        finally:
            loop.kill()
    assert desk["T2"]["title"] == "Later"


@pytest.mark.parametrize(
    ("front", "priority"),
    [
        ("id: task-12\nstatus: To Do\npriority: Critical\ndependencies:\n  - task-3\n", "urgent"),
        ("ID: 202401011200\nversion: 2\npriority: 3\nafter: {date: 2024-01-01}\n", "normal"),
        ("priority: high\nalter: ego\nnotes: |\n  One.\n\n  Two.\n", "high"),
    ],
)
def test_a_file_with_another_tools_front_matter_is_taken_in_and_keeps_its_keys(desk, front, priority):
    front += "title: 'Export: CSV'\n"
    path = desk.folder / FOLDERS["outstanding"] / "task-12.md"
    path.write_text(f"---\n{front}---\n## Description\n\nOne row each.\n")
    assert "added T2" in desk.sync()
    assert [desk["T2"][name] for name in ("title", "priority", "after")] == ["Export: CSV", priority, []]
    desk.type("T2", "One row each.", "Two rows each.")
    desk.drag("T2", "paused")
    desk.sync()
    assert (desk["T2"]["column"], desk["T2"]["text"], desk.kept()) == (
        "paused",
        "## Description\n\nTwo rows each.",
        [],
    )
    assert (
        yaml.safe_load(front).items() <= yaml.safe_load(desk.file("T2").read_text().split("---\n")[1]).items()
    )
