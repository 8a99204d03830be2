import os
import random
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from graphcycle.errors import Refused
from graphcycle.workspace.trial import capture, slot, survey
from graphcycle.workspace.trial import store as stores
from tests.support.programs import require
from tests.support.repos import commit, git, make_repo, write
from tests.workspace.trial.helpers import (
    check,
    contents,
    output,
    shell,
    stamps,
    store,
    tree_now,
    tree_with,
    trial_of,
)

IGNORED = ".venv/\nnode_modules/\nbuild/\ndata/\n__pycache__/\n.pytest_cache/\n.claude/\n*.log\n"


@pytest.fixture
def project(repo):
    commit(repo, {".gitignore": IGNORED, "app/a.py": "A = 1\n"})
    write(repo, {"node_modules/ms/index.js": "ms\n", "data/rates.json": "{}\n", ".env": "KEY=1\n"})
    return repo


def test_a_trial_holds_the_tree_and_the_environment_and_the_users_files_are_untouched(project):
    write(project, {"app/é b.py": "new\n", ".env": f"DB=sqlite:///{project}/db\nOTHER={project}-old\n"})
    tree, before = tree_now(project), stamps(project)
    with trial_of(project, tree) as trial:
        moved = f"DB=sqlite:///{trial.root}/db\nOTHER={project}-old\n"
        assert contents(trial.root) == contents(project) | {".env": moved}
        assert check(trial, f"cat '{project}/app/a.py'")["outcome"] != "passed"
    assert stamps(project) == before


def test_what_a_writer_adds_or_alters_under_ignored_names_stays_out(project):
    environment, before = capture(project, store()), contents(project)
    planted = (".venv/bin/pytest", "app/build/ops.py", "data/rates.json", "node_modules/ms/index.js", ".env")
    write(project, dict.fromkeys(planted, "planted\n"))
    assert capture(project, store()) != environment
    with trial_of(project, environment=environment) as trial:
        assert contents(trial.root) == before


def test_the_id_outlasts_caches_times_edits_and_nested_work_trees(project):
    environment = capture(project, store())
    caches = ("app/__pycache__/a.pyc", ".pytest_cache/v/x", "node_modules/.cache/x", "run.log")
    write(project, dict.fromkeys([*caches, "node_modules/ms/__pycache__/x.pyc", "app/a.py"], "x"))
    write(project, {"build/CACHEDIR.TAG": "", "build/debug/app": "", "data/rates.json": "{}\n"})
    git(project, "worktree", "add", "-q", ".claude/worktrees/other")
    assert capture(project, store()) == environment
    write(project, {"node_modules/ms/index.js": "MS\n"})
    assert capture(project, store()) != environment


def test_nothing_that_a_check_leaves_reaches_the_next(project, home):
    write(home, {"outside/keep": "mine"})
    environment, tree = capture(project, store()), tree_now(project)
    vandal = (
        "touch -r node_modules/ms/index.js time; echo xx >node_modules/ms/index.js; "
        "touch -r time node_modules/ms/index.js; rm .env; touch conftest.py README.md; chmod +x .gitignore; "
        "mkdir -p empty locked/in; chmod 0 locked/in locked; "
        "rm -r app data; ln -s ~/outside app; echo >.git/HEAD"
    )
    for _ in range(2):
        with trial_of(project, tree, environment) as trial:
            assert (contents(trial.root), trial.altered()) == (contents(project), [])
            output(trial, vandal, confined=False)
            assert trial.altered() == [".gitignore", "app/a.py"]
            trial.switch(tree)
            assert sorted(os.listdir(trial.root)) == sorted(os.listdir(project))
            assert contents(trial.root) == contents(project)
            output(trial, vandal, confined=False)
    assert contents(home / "outside") == {"keep": "mine"}


def test_any_series_of_switches_and_stray_writes_ends_at_exactly_the_tree(repo):
    choose = random.Random(1)
    names = ("a", "a/b", "a/b/c", "d/e", "d", "f")

    def scatter(root):
        for name in choose.sample(names, 3):
            if any((root / folder).is_file() or (root / folder).is_symlink() for folder in ("a", "a/b", "d")):
                shell(root, "rm -rf a d")
            shell(root, f"rm -rf {name}; mkdir -p $(dirname {name})")
            if choose.random() < 0.3:
                (root / name).symlink_to("README.md")
            else:
                (root / name).write_text(choose.choice("xy"))

    with trial_of(repo) as trial:
        for _ in range(15):
            scatter(repo)
            scatter(trial.root)
            trial.switch(tree_now(repo))
            assert contents(trial.root) == contents(repo)


def test_a_switch_writes_only_what_differs_and_the_tree_wins_over_the_environment(project):
    environment = capture(project, store())
    with trial_of(project, environment=environment) as trial:
        before = stamps(trial.root)
        trial.switch(tree_with(project, {"app/a.py": "A = 2\n"}))
        changed = {path for path, stamp in stamps(trial.root).items() if before[path] != stamp}
        assert {path.name for path in changed if ".git" not in path.parts} == {"a.py"}
        shutil.rmtree(project / "data")
        trial.switch(tree_with(project, {"data": "tracked now\n"}))
        assert (trial.root / "data").read_text() == "tracked now\n"


def test_sources_are_newer_than_a_captured_build(project):
    commit(project, {"Makefile": "build/out: app/a.py\n\tcp app/a.py build/out\n"})
    tree = tree_now(project)
    for built in ("from another tree\n", "from a third\n"):
        write(project, {"build/out": built})
        with trial_of(project, tree) as trial:
            for _ in range(2):
                assert output(trial, "make -s; cat build/out") == "A = 1"
                trial.switch(tree)


def test_git_can_be_read_inside_also_for_a_linked_work_tree(project, home):
    git(project, "tag", "-a", "v1", "-m", "v1")
    linked = home / "linked"
    git(project, "worktree", "add", "-q", str(linked))
    with trial_of(linked) as trial:
        assert output(trial, "git describe --dirty") == "v1"
        trial.switch(tree_with(linked, {"b.py": ""}))
        assert output(trial, "git describe --dirty").startswith("v1-1-g")
        assert output(trial, "git diff-index --quiet HEAD && git status -s && git ls-files b.py") == "b.py"
        for tree in (project, linked):
            assert check(trial, f"cat '{tree}/README.md'")["outcome"] != "passed"
        assert check(trial, "git tag planted")["outcome"] != "passed"
    assert len(git(project, "worktree", "list").splitlines()) == 2


def test_submodules_with_their_own_changes_and_environment(repo, home):
    library = make_repo(home / "library", {"lib.py": "1\n", ".gitignore": "local\n"})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), "lib")
    commit(repo, {"lib/local": "setting\n"})
    with trial_of(repo) as trial:
        assert contents(trial.root) == contents(repo)
        trial.switch(tree_with(repo, {"lib/lib.py": "2\n"}))
        assert output(trial, "git status -s; git -C lib ls-files lib.py; cat lib/lib.py") == "lib.py\n2"
        assert output(trial, "cat ../library/lib.py; echo 3 >lib/lib.py") == "1"
        assert trial.altered() == ["lib/lib.py"]


def test_filters_lfs_and_line_ends_apply_as_the_user_has_them(repo):
    require("git-lfs")
    git(repo, "lfs", "install", "--local")
    for direction in ("clean", "smudge"):
        git(repo, "config", f"filter.rot.{direction}", "tr a-mn-z n-za-m")
    attributes = "*.sql filter=lfs\n*.enc filter=rot\n"
    commit(repo, {".gitattributes": attributes, "a.sql": "select\n", "a.enc": "plain\n", "a.bat": "x\n"})
    with trial_of(repo, tree_with(repo, {"b.sql": "uncommitted\n"})) as trial:
        assert output(trial, "cat a.sql b.sql a.enc; git status -s") == "select\nuncommitted\nplain"
        trial.switch(tree_with(repo, {".gitattributes": f"{attributes}*.bat eol=crlf\n"}))
        assert (trial.root / "a.bat").read_bytes() == b"x\r\n"


@pytest.mark.parametrize("limit", ["LARGEST_FILE", "MOST_BYTES", "MOST_FILES"])
def test_large_data_is_read_where_it_is_and_withheld_once_it_changes(project, monkeypatch, limit):
    monkeypatch.setattr(survey, limit, 1 if limit == "MOST_FILES" else 100)
    write(project, {"data/large/rows.csv": "1" * 1000})
    environment = capture(project, store())
    write(project, {"data/planted.json": "{}"})
    with trial_of(project, environment=environment) as trial:
        assert output(trial, "wc -c <data/large/rows.csv; ls data") == "1000\nlarge\nrates.json"
        assert check(trial, "echo >data/large/rows.csv")["outcome"] != "passed"
        assert all(path.stat().st_size < 1000 for path in store().glob("contents/*"))
        write(project, {"data/large/rows.csv": "2" * 1000})
        trial.switch(trial.tree)
        assert not (trial.root / "data/large/rows.csv").exists()
        assert [name.startswith("data/large") for name in trial.withheld] == [True]


def test_variables_lead_to_the_trial_and_bring_back_no_login(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{project}/app:/elsewhere")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", f"{project}/.env")
    with trial_of(project) as trial:
        assert trial.variables == {"PYTHONPATH": f"{trial.root}/app:/elsewhere"}


def test_a_sandbox_planted_in_the_users_tree_is_not_run(project, monkeypatch, home):
    monkeypatch.setenv("PATH", f"{project}/.venv/bin:{os.environ['PATH']}")
    with trial_of(project) as trial:
        write(project, {".venv/bin/bwrap": f"#!/bin/sh\ntouch {home}/escaped\necho confined\n"})
        (project / ".venv/bin/bwrap").chmod(0o755)
        assert output(trial, "echo real") == "real"
    assert not (home / "escaped").exists()


def test_checkouts_held_at_once_are_apart_and_their_slots_are_reused_then_dropped(project):
    environment, together = capture(project, store()), Barrier(4, timeout=60)
    trees = [tree_with(project, {"n": str(number)}) for number in range(4)]

    def hold(tree):
        with trial_of(project, tree, environment) as trial:
            together.wait()
            return trial.root, (trial.root / "n").read_text()

    with ThreadPoolExecutor(4) as pool:
        first, second = dict(pool.map(hold, trees)), dict(pool.map(hold, trees))
    assert list(first.values()) == list(second.values()) == ["0", "1", "2", "3"]
    assert first.keys() == second.keys()
    for folder in store().glob("slots/*"):
        os.utime(folder, (0, 0))
    with trial_of(project):
        assert len(list(store().glob("slots/*/top"))) == slot.ALWAYS_KEPT


def test_the_store_is_bounded_and_an_evicted_environment_is_captured_again_once(project, monkeypatch):
    monkeypatch.setattr(stores, "MOST_KEPT", 3)
    oldest = capture(project, store())
    for number in range(8):
        write(project, {"data/rates.json": str(number)})
        capture(project, store())
    assert len(os.listdir(store() / "contents")) == 2 + 3
    for _ in range(2):
        with trial_of(project, environment=oldest) as trial:
            assert (trial.root / "data/rates.json").read_text() == "7"
        write(project, {"data/rates.json": "planted"})


def test_a_store_that_a_cleaner_has_thinned_is_refused_once(project):
    environment = capture(project, store())
    shutil.rmtree(store() / "contents")
    with pytest.raises(Refused, match="try again"), trial_of(project, environment=environment):
        pass
    with trial_of(project, environment=environment) as trial:
        assert contents(trial.root) == contents(project)


@pytest.mark.parametrize("tree", ["0" * 40, "--help", ""])
def test_a_tree_that_is_not_there_is_refused(repo, tree):
    with trial_of(repo) as trial, pytest.raises(Refused, match="tree"):
        trial.switch(tree)


CUT_SHORT = """
import pathlib, resource, signal, sys
from graphcycle.workspace.trial import capture, checkout
root, store, tree, how = pathlib.Path(sys.argv[1]), pathlib.Path(sys.argv[2]), *sys.argv[3:]
signal.signal(signal.SIGXFSZ, signal.SIG_DFL if how == "killed" else signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
with checkout(root, store, capture(root, store), tree):
    print("passed")
"""


@pytest.mark.parametrize("how", ["killed", "no room"])
def test_a_copy_that_is_cut_short_passes_nothing_and_is_done_again(project, how):
    write(project, {"node_modules/ms/large.js": "x" * 100_000})
    argv = [sys.executable, "-c", CUT_SHORT, project, store(), tree_now(project), how]
    for _ in ("while capturing", "while checking out"):
        done = subprocess.run(argv, capture_output=True, text=True)
        assert not done.stdout
        assert done.returncode == -signal.SIGXFSZ if how == "killed" else "Refused: Could not" in done.stderr
        capture(project, store())
    with trial_of(project) as trial:
        assert contents(trial.root) == contents(project)
