"""Two clones on one shared journal, through the commands. `test_machines` gives each a network too."""

import json
import os
import shutil
import socket

import pytest

from graphcycle.app import bundles as carrying
from graphcycle.app.project import open_project
from graphcycle.app.team import handoffs, mail, roster
from graphcycle.app.upkeep import forgetting
from graphcycle.errors import Refused
from graphcycle.journal.hook_query import has_any
from graphcycle.journal.postgres import link
from graphcycle.rules.identity import HUMAN, Caller
from graphcycle.rules.run import project_choices
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.team import labels
from graphcycle.workspace.git.objects import bundles
from tests.console.driving import as_human, served
from tests.hooks.firing import fire
from tests.support.cast import changes, finding
from tests.support.in_process import Session
from tests.support.processes import eventually
from tests.support.programs import require
from tests.support.repos import commit, git, graphcycle, graphcycle_json, make_repo, write

pytestmark = pytest.mark.quick
ANN, BEN = Caller("claude", "session-1"), Caller("codex", "session-2")


@pytest.fixture(autouse=True)
def settled(monkeypatch):
    monkeypatch.setattr(link, "COMEBACK_SECONDS", 0)
    monkeypatch.setattr(socket, "gethostname", lambda: "Box.example.com")


def enter(how, root, postgres, *more, **options):
    return graphcycle(root, "journal", how, postgres.url, "--key-file", root.parent / "key", *more, **options)


@pytest.fixture
def ann(project, postgres):
    enter("share", project, postgres, "--name", "Ánn")
    return project


@pytest.fixture
def ben(home, ann, postgres):
    git(home, "clone", "-q", ann, "ben")
    enter("join", home / "ben", postgres, "--name", "ben")
    return home / "ben"


def task(root, id="T1"):
    return graphcycle_json(root, "task", "show", id)


def test_what_cannot_be_shared_or_joined_is_refused_and_changes_nothing(home, project, postgres):
    def refusal(how, root, key, url=postgres.url):
        return graphcycle(root, "journal", how, url, "--key-file", key, status=2).stderr

    graphcycle(project, "task", "add", "Before")
    write(home, {"taken": "mine", "wrong": "ab" * 32})
    assert "which agents read" in refusal("share", project, "team.key")
    assert "Name a new file" in refusal("share", project, home / "taken")
    assert "Cannot reach" in refusal("share", project, home / "key", f"postgresql:///x?host={home}")
    assert "holds no key" in refusal("join", project, home / "taken")
    assert "has no journal" in refusal("join", project, home / "wrong")
    assert ((home / "taken").read_text(), task(project)["title"]) == ("mine", "Before")
    enter("share", project, postgres)
    assert "shared already" in refusal("share", project, home / "second")
    assert "another repository" in refusal("join", make_repo(home / "other", {"a": "b"}), home / "key")
    git(home, "clone", "-q", project, "clone")
    graphcycle(home / "clone", "task", "add", "Its own")
    git(home / "clone", "update-ref", "refs/graphcycle/kept/T1", "HEAD")
    joined = json.loads(enter("join", home / "clone", postgres, "--json").stdout)
    assert (joined["machine"], task(home / "clone")["title"]) == ("test@box-2", "Before")
    assert "before-joining" in git(home / "clone", "for-each-ref", "refs/graphcycle*/kept/T1")
    graphcycle(home / "clone", "journal", "restore", joined["kept"], "--local")
    assert (task(home / "clone")["title"], task(project)["title"]) == ("Its own", "Before")
    os.environ["CLAUDECODE"] = "1"
    assert "Only a human" in refusal("join", home / "clone", home / "key")


def test_a_task_built_on_one_machine_is_read_stacked_on_and_shipped_on_another(ann, ben, cast):
    unpushed = commit(ann, {"other.py": "OTHER = 1\n"})
    graphcycle(ben, "task", "add", "Add sub")
    graphcycle(ann, "loop", "--once")
    built = task(ben)
    assert (built["column"], built["worktree"]) == ("ready", f"ann@box:{task(ann)['worktree']}")
    assert graphcycle_json(ben, "receipt", "R1")["fresh"]
    assert git(ben, "show", f"{built['branch']}:app.py") == "VALUE = 1"
    graphcycle(ann, "task", "add", "Add mul", "--after", "T1")
    graphcycle(ben, "loop", "--once")
    assert (task(ann, "T2")["machine"], task(ann, "T2")["base"]["commit"]) == ("ben@box", built["commit"])
    git(ben, "merge", "-q", unpushed)
    graphcycle(ben, "ship", "T1", "--local")
    assert (git(ben, "show", "main:app.py"), git(ann, "show", "main:app.py")) == ("VALUE = 1", "VALUE = 0")
    assert task(ann)["approved_by"] == "ben@box"
    graphcycle(ann, "loop", "--once")
    assert not os.path.exists(built["worktree"].removeprefix("ann@box:"))


def test_every_page_and_command_shows_another_machines_work(ann, ben, cast):
    graphcycle(ann, "task", "add", "Add sub")
    graphcycle(ann, "loop", "--once")
    write(ann, {"app.py": "VALUE = 7\n"})
    cast.will("critique", reply=changes(finding()))
    graphcycle(ann, "review", status=None)
    git(ann, "checkout", "-q", "-f", "-b", "pricing")
    graphcycle(ann, "run", "Do it")
    with served(open_project(ben)) as console:
        assert "other machines" in as_human(console, "/runs/R2?tab=changes").text
        for page in ("/tasks/T1?tab=changes", "/runs/R3?tab=changes"):
            assert "VALUE" in as_human(console, page).text
        tabs = [f"/tasks/T1?tab={tab}" for tab in ("overview", "evidence")]
        tabs += [f"/runs/R{number}?tab={tab}" for number in (1, 2, 3) for tab in ("overview", "receipt")]
        assert {page: as_human(console, page).status for page in tabs} == dict.fromkeys(tabs, 200)
    assert git(ben, "branch", "--list", "pricing") == ""
    for words in (
        "show R1",
        "show R2",
        "status R3",
        "logs R3",
        "task show T1",
        "receipt R3",
        "ship R3 --local",
    ):
        graphcycle(ben, *words.split())
    assert git(ben, "show", "main:app.py") == "VALUE = 2"


def test_rework_stays_with_its_machine_while_that_has_a_loop_and_else_moves(ann, ben, cast):
    graphcycle(ann, "task", "add", "Add sub")
    graphcycle(ann, "loop", "--once")
    worktree = type(ann)(task(ann)["worktree"])
    write(worktree, {"mine.txt": "unsaved"})
    graphcycle(ben, "task", "move", "T1", "outstanding", "--feedback", "More")
    with open_project(ann).journal.watch("loop ann@box"):
        eventually(lambda: open_project(ben).journal.is_present("loop ann@box"))
        graphcycle(ben, "loop", "--once")
        assert task(ben)["column"] == "outstanding"
    eventually(lambda: not open_project(ben).journal.is_present("loop ann@box"))
    for number, root in enumerate((ben, ann), 2):
        graphcycle(root, "loop", "--once")
        done = task(root)
        assert (done["column"], done["branch"], done["run"]) == ("ready", "graph/t1-add-sub", f"R{number}")
        assert git(root, "show", f"{done['branch']}~:app.py") == f"VALUE = {number - 1}"
        graphcycle(root, "task", "move", "T1", "outstanding", "--feedback", "Yet more")
    assert (worktree / "mine.txt").read_text() == "unsaved"


def test_a_teammate_answers_and_rules_by_name_but_cannot_choose_what_runs(ann, ben, cast):
    commit(ann, {".graphcycle.toml": None})
    graphcycle(ann, "run", "Do it", status=None)
    assert "decide what runs" in graphcycle(ben, "answer", "R1", "command", "--text", "true", status=2).stderr
    assert "name it" in graphcycle(ben, "cancel", status=2).stderr
    graphcycle(ben, "cancel", "R1")
    write(ben, {"app.py": "VALUE = 2\n"})
    cast.will("critique", reply=changes(finding()))
    graphcycle(ben, "review", status=None)
    graphcycle(ann, "override", "F001", "withdrawn", "--reason", "Intended", "--run", "R2")
    assert "human (ann@box)" in graphcycle(ben, "show", "R2").stdout
    graphcycle(ann, "task", "add", "Add sub")
    asks = {"text": "Which?", "context": "", "options": ["This", "That"]}
    cast.will("expand", reply={"questions": [asks]})
    graphcycle(ann, "loop", "--once")
    graphcycle(ben, "answer", "T1", "1")
    assert task(ann)["answers"] == ["Which? → This — human (terminal, ben@box)"]


def test_no_sandbox_is_one_machines_answer_and_covers_no_shared_task(home, project, cast, postgres):
    with open_project(project).journal.write() as tx:
        tx.append(project_choices.CHOICES, project_choices.key(""), ("unconfined", {"by": "human"}))
    enter("share", project, postgres)
    git(home, "clone", "-q", project, "ben")
    enter("join", home / "ben", postgres)
    graphcycle(home / "ben", "task", "add", "Add sub")
    graphcycle(project, "loop", "--once")
    for root in (project, home / "ben"):
        graphcycle(root, "run", "Do it", "--worktree")
    runs = open_project(project).journal.find(RUN)
    assert [run["settings"]["confined"] for run in runs] == [True, False, True]


def test_two_machines_with_the_same_path_do_not_take_each_others_runs(home, ann, ben, cast):
    commit(ann, {".graphcycle.toml": None})
    assert graphcycle_json(ann, "run", "Do it", status=None)["state"] == "needs_human"
    state = open_project(ann).folder
    shutil.rmtree(ann)
    state.rename(home / "aside")
    assert graphcycle_json(ben.rename(ann), "run", "Do it")["run"] == "R2"


def test_a_forgotten_task_leaves_the_other_machine_and_the_server(ann, ben, cast, postgres):
    graphcycle(ann, "task", "add", "Add sub", "--text", "swordfish")
    graphcycle(ann, "loop", "--once")
    graphcycle(ben, "journal", "forget", "T1")
    assert "swordfish" not in graphcycle(ann, "journal", "export").stdout
    forgetting.follow_others(open_project(ann))
    assert git(ann, "for-each-ref", "refs/graphcycle/shared/T1") == ""
    assert graphcycle_json(ann, "journal", "verify", "--refold")["ok"]


def test_a_hook_hears_of_mail_from_afar_and_is_silent_while_the_server_is_down(ann, ben, postgres):
    here, there = open_project(ann), open_project(ben)
    roster.join(here, ANN, "ann")
    roster.join(there, BEN, "ben")
    mail.send(there, BEN, "Hello", "ann")
    assert "1 unread" in str(fire(ANN, "UserPromptSubmit", ann))
    with here.journal.watch():
        handoffs.offer(there, HUMAN, "ann", "Over to you")
        eventually(lambda: has_any(ann, [("handoff", labels.on_offer_to(ANN.id))]))
        eventually(lambda: has_any(ann, [("message", labels.unread_by(BEN.id))]) is False)
    with postgres.down():
        assert [fire(ANN, event, ann) for event in ("UserPromptSubmit", "SessionStart", "SessionEnd")] == [
            None
        ] * 3
        assert has_any(ann, [("message", labels.unread_by(ANN.id))]) is False
        assert "Cannot reach the journal's server" in graphcycle(ann, "task", "list", status=2).stderr
    assert handoffs.receive(here, ANN)["note"] == "Over to you"


def test_each_person_has_an_inbox_of_their_own(home, project, postgres):
    def inbox(root):
        return [(each["sender"], each["text"]) for each in graphcycle_json(root, "team")["inbox"]]

    roster.join(open_project(project), ANN, "coder")
    mail.send(open_project(project), ANN, "Before", "human")
    enter("share", project, postgres, "--name", "ann")
    git(home, "clone", "-q", project, ben := home / "ben")
    enter("join", ben, postgres, "--name", "Ben")
    graphcycle(ben, "team", "send", "Who?", "--to", "coder", "--key", "1")
    graphcycle(project, "team", "send", "Hello", "--to", "BEN", "--key", "1")
    assert mail.unread(open_project(project).journal, ANN)[0]["sender_name"] == "human (ben)"
    mail.send(open_project(project), ANN, "Me", reply_to="M2")
    assert (inbox(project), inbox(ben)) == (
        [("coder", "Before")],
        [("human (ann)", "Hello"), ("coder", "Me")],
    )
    assert "not sent to you" in graphcycle(ben, "team", "acknowledge", "M1", status=2).stderr
    graphcycle(ben, "team", "send", "Hi", "--reply-to", "M3")
    graphcycle(ben, "team", "acknowledge", "M3", "M4")
    assert (inbox(project), inbox(ben)) == ([("coder", "Before"), ("human (ben)", "Hi")], [])
    graphcycle(project, "journal", "backup", home / "backup")
    graphcycle(project, "journal", "restore", home / "backup", "--local")
    graphcycle(project, "team", "acknowledge", "M1")
    assert inbox(project) == [("human (ben)", "Hi")]


def test_a_handoff_takes_the_seat_and_the_unsaved_files_to_another_machine(ann, ben, cast):
    with open_project(ben).journal.write() as tx:
        tx.append(project_choices.CHOICES, project_choices.key("ben@box"), ("unconfined", {"by": "human"}))
    with Session(ann) as one, Session(ben, "codex", "session-2") as other:
        git(ann, "branch", "pricing")
        one.call("run_start", goal="Do it", writer="session", base="pricing")
        write(ann, {"app.py": "VALUE = 1\n", ".env": "TOKEN=swordfish-swordfish\n"})
        one.call("handoff_offer", to="codex", note="Yours")
        for _ in range(2):
            assert other.call("handoff_receive", id="H1", take_over=True)["run"] == "R2"
        old, new = open_project(ben).journal.find(RUN)
        assert (old["ended"], new["holder"], new["settings"]["confined"]) == ("cancelled", BEN.id, True)
        assert (new["target"]["base"], os.path.exists(f"{new['root']}/.env")) == ("pricing", False)
        assert other.call("run_status", wait_seconds=50)["state"] in ("waiting", "done")
    assert git(ben, "show", f"{new['branch']}:app.py") == (ann / "app.py").read_text().strip() == "VALUE = 1"


def test_large_files_travel_and_work_whose_files_did_not_is_not_shipped(ann, ben, cast, monkeypatch):
    require("git-lfs")
    git(ann, "lfs", "install", "--local")
    commit(ann, {".gitattributes": "*.bin filter=lfs -text\n"})
    git(ben, "pull", "-q")
    monkeypatch.setattr(bundles, "LARGE_BYTES", 10)
    for name, content in (("small.bin", "small"), ("huge.bin", "huge" * 10)):
        cast.will("write", files={"app.py": "VALUE = 1\n", name: content})
        graphcycle(ann, "run", f"Add {name}", "--worktree")
    assert "`git lfs install`" in graphcycle(ben, "ship", "R1", "--local", status=2).stderr
    git(ben, "lfs", "install", "--local")
    graphcycle(ben, "ship", "R1", "--local")
    assert (ben / "small.bin").read_text() == "small"
    assert "content of huge.bin" in graphcycle(ben, "ship", "R2", "--local", status=2).stderr


def test_work_on_a_submodule_s_unpushed_commit_is_not_whole_until_that_is_pushed(home, ann, ben):
    upstream, local = make_repo(home / "lib", {"a": "1"}), ("-c", "protocol.file.allow=always")
    git(ann, *local, "submodule", "add", "-q", upstream, "lib")
    commit(ann, {})
    git(ben, "pull", "-q")
    commit(ann / "lib", {"a": "2"})
    git(ann, "switch", "-q", "-c", "graph/work")
    carrying.send(open_project(ann), "T1", "graph/work", tip := commit(ann, {}))
    for cure in ("submodule update --init", "push that"):
        with pytest.raises(Refused, match=cure):
            carrying.bring_whole(open_project(ben), "T1")
        git(ben, *local, "submodule", "update", "-q", "--init")
    git(ann / "lib", "push", "-q", "origin", "HEAD:refs/heads/work")
    assert carrying.bring_whole(open_project(ben), "T1") == tip
