"""Five tasks from capture to complete: real commands, real git and the real `gh`."""

from tests.board.boards import Board
from tests.support.repos import git, graphcycle, graphcycle_json, write

QUESTION = {"text": "Which separator?", "context": "Both are common.", "options": ["Commas", "Tabs"]}


def test_five_tasks_go_from_capture_to_complete(project, cast, github, home):
    cast.configure('[board]\nfolder = "~/tasks"\nparallel = 5')
    folder = home / "tasks/my project"
    cast.will("expand", when="Export prices", reply={"questions": [QUESTION]})
    for title, path, *versions in [
        ("Show prices", "show.py", "plain"),
        ("Store prices", "store.py", "cents"),
        ("Export prices", "export.py", "tabs"),
        ("Greet users", "greet.py", "hi", "hello"),
        ("Add a footer", "footer.py", "footer"),
    ]:
        for text in versions:
            cast.will("spec", when=title, reply={"goal": title})
            cast.will("write", when=title, files={path: f"{text!r}\n"})

    def run(*words):
        return graphcycle(project, *words)

    def tick():
        run("loop", "--once")
        return Board(project).columns("T1", "T2", "T3", "T4", "T5")

    def number(title):
        return [each["title"] for each in github.pulls].index(title) + 1

    run("task", "add", "Store prices")
    run("task", "add", "Show prices", "--after", "T1")
    run("task", "add", "Export prices")
    run("task", "add", "Greet users")
    write(folder, {"1-outstanding/Add a footer.md": "One line, on every page.\n"})
    assert tick() == ["ready", "outstanding", "blocked", "ready", "ready"]

    [asking] = folder.glob("7-blocked/*.md")
    asking.write_text(asking.read_text().replace("Answer to T3-Q1:", "Answer to T3-Q1: 2"))
    assert tick() == ["ready"] * 5
    assert "Which separator? → Tabs" in "".join(each["prompt"] for each in cast.calls("spec"))
    assert (github.branches(), github.writes) == (["main"], [])

    for id in ("T1", "T2", "T3", "T4"):
        run("task", "move", id, "in-review")
    (folder / "4-ready/Add a footer.md").rename(folder / "5-in-review/Add a footer.md")
    assert tick() == ["in-review"] * 5
    assert [each["base"] for each in github.pulls] == [
        "main",
        "graph/t1-store-prices",
        "main",
        "main",
        "main",
    ]

    github.review(number("Greet users"), "maintainer", "Say hello, not hi.")
    for title in ("Store prices", "Export prices", "Add a footer"):
        github.merge(number(title), squash=True)
    pushed = github.tip("graph/t4-greet-users")
    assert tick() == ["complete", "in-review", "complete", "ready", "complete"]
    assert github.tip("graph/t4-greet-users") == pushed

    run("task", "move", "T4", "in-review")
    assert tick() == ["complete", "in-review", "complete", "in-review", "complete"]
    assert git(github.bare, "diff", "--name-only", "main...graph/t2-show-prices", "--", "*.py") == "show.py"
    github.merge(number("Show prices"))
    github.merge(number("Greet users"))
    assert tick() == ["complete"] * 5
    assert [each["column"] for each in graphcycle_json(project, "task", "list")["tasks"]] == ["complete"] * 5

    shipped = {
        name: git(github.bare, "show", f"main:{name}.py") for name in ("store", "show", "export", "greet")
    }
    assert shipped == {"store": "'cents'", "show": "'plain'", "export": "'tabs'", "greet": "'hello'"}
    assert len(github.pulls) == graphcycle_json(project, "task", "stats")["shipped"] == 5
    assert [each.parent.name for each in folder.glob("*/*.md")] == ["6-complete"] * 5
    assert len(git(project, "worktree", "list").splitlines()) == 1
    assert git(project, "status", "--porcelain") == ""
    run("journal", "verify", "--refold")
