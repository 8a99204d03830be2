import os
import shutil
import subprocess
from pathlib import Path

import pytest

from graphcycle.app.project import open_project
from graphcycle.errors import Refused
from graphcycle.journal import locate
from tests.journal.notes import contents, fill
from tests.support.repos import commit, git, make_repo


def head(folder):
    return open_project(folder).journal.head()


def test_nothing_is_stored_in_the_repository(repo):
    before = contents(repo)
    fill(repo)
    assert contents(repo) == before


def test_subfolders_links_and_worktrees_share_the_journal(home, repo):
    fill(repo, 1)
    commit(repo, {"deep/er/file": ""})
    git(repo, "worktree", "add", "-q", home / "linked")
    (home / "shortcut").symlink_to(repo / "deep")
    for folder, root in (
        (repo / "deep/er", repo),
        (home / "shortcut", repo),
        (home / "linked/deep", home / "linked"),
    ):
        assert (open_project(folder).root, head(folder)) == (root.resolve(), 1)


def test_a_submodule_is_its_own_project(home, repo):
    fill(repo, 1)
    git(
        repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", make_repo(home / "lib", {}), "lib"
    )
    assert (open_project(repo / "lib").root, head(repo / "lib")) == (repo.resolve() / "lib", 0)


def test_a_renamed_repository_keeps_its_journal_and_a_new_one_at_its_old_path_gets_none(home, repo):
    fill(repo, 1)
    repo.rename(home / "renamed")
    assert head(make_repo(repo, {})) == 0
    assert head(home / "renamed") == 1


def test_a_state_folder_that_is_moved_aside_under_a_running_process_is_not_used_again(home, repo):
    folder = fill(repo, 1).folder
    folder.rename(home / "aside")
    assert open_project(repo).folder != folder
    assert head(repo) == 0


def test_a_repository_moved_by_copying_keeps_its_journal(home, repo):
    fill(repo, 1)
    shutil.copytree(repo, home / "other disk")
    shutil.rmtree(repo)
    assert head(home / "other disk") == 1


def test_a_repository_put_back_from_a_copy_keeps_its_journal(home, repo):
    fill(repo, 1)
    shutil.copytree(repo, home / "copy")
    shutil.rmtree(repo)
    assert head((home / "copy").rename(repo)) == 1


@pytest.mark.parametrize("place", [".", "elsewhere"])
def test_a_repository_that_goes_through_tar_keeps_its_journal(home, repo, place):
    fill(repo, 1)
    subprocess.run(["tar", "--format=ustar", "-cf", "packed.tar", repo.name], cwd=home, check=True)
    (home / "beside").mkdir()
    subprocess.run(["tar", "-xf", "packed.tar", "-C", "beside"], cwd=home, check=True)
    shutil.rmtree(repo)
    (home / place).mkdir(exist_ok=True)
    assert head((home / "beside" / repo.name).rename(home / place / repo.name)) == 1


def test_copies_and_clones_are_new_projects(home, repo):
    fill(repo, 1)
    git(home, "clone", "-q", repo, "clone")
    assert [head(shutil.copytree(repo, home / "copy")), head(home / "clone"), head(repo)] == [0, 0, 1]


def test_a_new_repository_that_reuses_both_path_and_inode_gets_no_journal(repo):
    fill(repo, 1)
    for entry in (repo / ".git").iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    git(repo, "init", "-q")
    assert head(repo) == 0


def test_ordinary_use_of_git_never_loses_the_journal(repo):
    fill(repo, 1)
    (repo / ".git/description").write_text("Mine\n")
    (repo / ".git/info/exclude").write_text("*.log\n")
    for command in ("tag one", "gc -q", "init -q", "config core.hooksPath hooks"):
        git(repo, *command.split())
    assert head(repo) == 1
    shutil.rmtree(repo / ".git/hooks")
    assert head(repo) == 1


def test_a_folder_that_is_no_repository_is_refused_with_the_cause(home, repo):
    git(repo, "worktree", "add", "-q", home / "linked")
    repo.rename(home / "renamed")
    for folder, message in ("/", "git init"), (repo, "does not exist"), (home / "linked", "worktree repair"):
        with pytest.raises(Refused, match=message):
            open_project(folder)


def test_one_variable_holds_state_and_configuration_but_not_the_cache(home):
    assert locate.config_file() == Path(locate.home(), "config.toml") == home / "graphcycle/config.toml"
    assert not locate.cache_folder().is_relative_to(Path(locate.home()))


def test_the_default_state_folder_is_the_platforms(home):
    from platformdirs import user_state_path

    del os.environ["GRAPHCYCLE_HOME"]
    assert Path(locate.home()) == user_state_path("graphcycle")
    os.environ["XDG_STATE_HOME"] = str(home / "state")
    assert Path(locate.home()) == home / "state/graphcycle"
