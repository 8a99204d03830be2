from graphcycle.workspace import trial as trials
from graphcycle.workspace.git import Repo
from graphcycle.workspace.git.snapshot import snapshot


def test_a_trial_holds_the_tree_and_the_environment(repo, home):
    (repo / ".env").write_text("KEY=1\n")
    (repo / "a.py").write_text("a\n")
    environment = trials.capture(repo, home / "store")
    with trials.checkout(repo, home / "store", environment, snapshot(Repo(repo)).tree) as trial:
        assert sorted(path.name for path in trial.root.iterdir()) == [".env", ".git", "README.md", "a.py"]
        assert trial._run("git status --short; git log --oneline | wc -l", 30)["output"].split() == [
            "??",
            ".env",
            "2",
        ]
