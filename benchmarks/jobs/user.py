"""A user who does each job, and counts what it takes."""

import subprocess
from collections import Counter

from tests.support.cast import changes, finding
from tests.support.repos import commit, git, graphcycle, graphcycle_json, write

COMMAND_SECONDS = 1800
MOST_QUESTIONS = 2
MOST_LOOPS = 8
TASKS = ("T1", "T2", "T3")


def shell(root, command):
    done = subprocess.run(command, shell=True, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


class User:
    """One for each job. A job gives the files that `main` must hold in the end."""

    def __init__(self, root, layout, cast):
        self.root, self.layout, self.cast = root, layout, cast
        self.questions, self.counts = [], Counter()

    def fix_from_a_dirty_tree(self):
        commit(self.root, self.layout.function("shout", "."))
        write(self.root, self.layout.function("shout", "?") | {"NOTES.txt": "Mine.\n"})
        self.cast.will("write", files=(files := self.layout.tested("shout")))
        self._run_and_ship("run", "Finish my fix of shout")
        assert git(self.root, "status", "--short") == "?? NOTES.txt"
        write(self.root, {"NOTES.txt": None})
        return files

    def feature_with_a_new_dependency(self):
        files = self.layout.tested("cheer", package=0) | self.layout.asking_for(self.root, 0)
        self.cast.will("write", files=files)
        self._run_and_ship("run", "Add cheer")
        return files

    def review_fix_of_a_branch(self):
        git(self.root, "switch", "--quiet", "--create", "greet")
        commit(self.root, self.layout.function("greet", "?"), "Add greet")
        self.cast.will("critique", reply=changes(finding("It asks", path=self.layout.module.format("greet"))))
        self.cast.will("write", files=(files := self.layout.tested("greet")))
        self._run_and_ship("review", "--branch", "greet", "--fix")
        return files

    def three_chained_tasks(self):
        """The first adds a package, and the others use that and the one from the earlier job."""
        changed = [
            self.layout.tested("first", package=1) | self.layout.asking_for(self.root, 1),
            self.layout.tested("second", package=1),
            self.layout.tested("third", package=0),
        ]
        for number, files in enumerate(changed):
            self.cast.will("write", files=files)
            self._type(
                "task", "add", f"Step {number + 1}", *(["--after", TASKS[number - 1]] if number else [])
            )
        for _ in range(MOST_LOOPS):
            # One loop would be left running. Each pass here stands for a while of it.
            graphcycle(self.root, "loop", "--once", timeout=COMMAND_SECONDS)
            tasks = [graphcycle_json(self.root, "task", "show", task) for task in TASKS]
            if all(task["column"] == "complete" for task in tasks):
                break
            for id, task in zip(TASKS, tasks, strict=True):
                for question in task["questions"]:
                    self._answer(question)
                if all(other["column"] in ("ready", "in-review", "complete") for other in tasks):
                    self._approve(id, task)
        self.counts["commands"] += 1
        return {path: text for files in changed for path, text in files.items()}

    def _approve(self, id, task):
        if task["column"] == "ready":
            self._type("task", "move", id, "in-review")

    def _type(self, *arguments, status=0):
        self.counts["commands"] += 1
        return graphcycle(self.root, *arguments, status=status, timeout=COMMAND_SECONDS)

    def _run_and_ship(self, *arguments):
        self._type(*arguments, status=None)
        while questions := graphcycle_json(self.root, "status")["questions"]:
            self._answer(questions[0])
            self._type("resume", status=None)
        self._type("ship", "--local")
        git(self.root, "switch", "--quiet", "main")

    def _answer(self, question):
        """With the recommended option. Where that says that the cause is mended, after an install."""
        self.questions.append(question)
        assert len(self.questions) <= MOST_QUESTIONS, self.questions
        if question["recommended"] == "retry":
            self.counts["installs"] += 1
            shell(self.root, self.layout.install)
        self._type("answer", question["id"], question["recommended"])


JOBS = {
    "A fix from a dirty tree": User.fix_from_a_dirty_tree,
    "A feature with a new dependency": User.feature_with_a_new_dependency,
    "`review --fix` of a branch": User.review_fix_of_a_branch,
    "Three chained tasks": User.three_chained_tasks,
}
