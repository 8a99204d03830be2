"""How fast the console serves its largest pages, and how soon a change is on the screen."""

import statistics
import subprocess
import sys

from playwright.sync_api import expect

from benchmarks.stage import Row, medians, throwaway_home
from graphcycle.app.board import tasks
from graphcycle.app.project import open_project
from graphcycle.app.views import details
from graphcycle.rules.identity import HUMAN
from tests.console.driving import as_human, chromium, served
from tests.support.cast import FILES, Cast
from tests.support.repos import graphcycle, make_repo, write

TASKS, FILE_COUNT, LINES_EACH, CHANGES = 1000, 20, 250, 15
LIMIT_MS = 200
ADDER = """
import sys, time, pathlib
from graphcycle.app.board import tasks
from graphcycle.app.project import open_project
from graphcycle.rules.identity import HUMAN
project = open_project(pathlib.Path.cwd())
for line in sys.stdin:
    began = time.time()
    tasks.add(project, HUMAN, line, priority="urgent")
    print(began, flush=True)
"""
SEEN = """(id) => {
  window.seen = new Promise((resolve) => new MutationObserver((_, observer) => {
    if (!document.getElementById(id)) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve(Date.now() / 1000)));
  }).observe(document.body, { childList: true, subtree: true }));
}"""


def within_limit(name, seconds):
    ms = seconds * 1000
    return Row(name, f"{ms:.0f} ms", "", "", f"< {LIMIT_MS} ms", ms < LIMIT_MS)


def fetch(console, path, mark, times):
    def act():
        details.changed.cache_clear()
        assert as_human(console, path).text.count(mark) == times

    return act


def until_drawn(console, root):
    """From the start of another process's write until the browser has drawn its card."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    times = []
    with chromium() as browser, subprocess.Popen([sys.executable, "-c", ADDER], cwd=root, **pipes) as adder:
        page = browser.new_page(viewport={"width": 1300, "height": 800})
        page.goto(console.link().replace("/?", "/board?"))
        expect(page.locator("#connection")).to_have_text("Live")
        for number in range(TASKS + 1, TASKS + CHANGES + 1):
            page.evaluate(SEEN, f"card-T{number}")
            print("One more", file=adder.stdin, flush=True)
            times.append(page.evaluate("window.seen") - float(adder.stdout.readline()))
    return statistics.median(times)


def rows():
    with throwaway_home() as home:
        Cast(home)
        root = make_repo(home / "project", FILES)
        code = "".join(
            f"def step_{n}(value): return value * {n} + len('<text>')\n" for n in range(LINES_EACH)
        )
        write(root, {f"module_{n}.py": f"# {n}\n{code}" for n in range(FILE_COUNT)})
        graphcycle(root, "review")
        project = open_project(root)
        for number in range(1, TASKS + 1):
            tasks.add(project, HUMAN, f"Task {number}: make one small thing better", "Some detail. " * 30)
            if number % 3:
                tasks.move(project, HUMAN, f"T{number}", ("paused", "abandoned")[number % 3 - 1])
        with served(project) as console:
            board, diff = medians(
                fetch(console, "/board?all=1", 'class="card"', TASKS),
                fetch(console, "/runs/R1?tab=changes", 'class="add"', FILE_COUNT * (LINES_EACH + 1)),
            )
            return [
                within_limit("Console: the board with all of 1,000 tasks", board),
                within_limit("Console: a 5,000-line diff, uncached", diff),
                within_limit("Console: a change on screen, 1,000 tasks", until_drawn(console, root)),
            ]


if __name__ == "__main__":
    for row in rows():
        print(*filter(None, row[:-1]), "met" if row.met else "MISSED", sep=" | ")
