"""Makes the journal in `format-1/`, with every kind of event: `python -m tests.faults.first_format`.

Once a release has written this format the journal must stay as it is, and a change to it needs a migration.
It is made in a fixed folder and an environment built from nothing, so that it holds no one's paths.
"""

import json
import os
import shlex
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from graphcycle.app import journal_admin, questions
from graphcycle.app.board import chat, tasks
from graphcycle.app.hosts import hook_messages, waking
from graphcycle.app.project import open_project
from graphcycle.app.runs import session_steps
from graphcycle.app.team import handoffs, mail, roster
from graphcycle.hooks.main import WORK
from graphcycle.rules.identity import HUMAN, Caller
from graphcycle.rules.run.state import RUN
from graphcycle.rules.team.wake_limits import WAKE_LIMITS
from tests.support import github_api
from tests.support.cast import AGENT, FILES, Cast, changes, finding, stopped
from tests.support.mcp import Client
from tests.support.processes import eventually
from tests.support.repos import commit, git, graphcycle, make_repo, write

FOLDER = Path(__file__).with_name("format-1")
HOME = Path("/tmp/example")
ANN, BOB = Caller("codex", "ann"), Caller("claude", "bob")
CHAT_REPLY = {"reply": "A shorter title would do.", "answers": [], "title": "Greet", "text": None}


def configure(arbiter="judge"):
    agents = {name: ["agent", name] for name in ("author", "reviewer", "judge", "second")}
    agents |= {"talker": ["echo", json.dumps(CHAT_REPLY)], "mute": ["false"]}
    tables = "".join(f"[agents.{name}]\ncommand = {json.dumps(argv)}\n" for name, argv in agents.items())
    seats = f'[seats]\nwriter = "author"\ncritic = "reviewer"\narbiter = "{arbiter}"\n'
    write(HOME, {"graphcycle/config.toml": tables + seats})


class Story:
    def __init__(self):
        self.cast = Cast(HOME)
        unchecked = {**FILES, ".graphcycle.toml": '[checks]\ntest = ["sh checks/test.sh"]\n'}
        self.root = make_repo(HOME / "shop", unchecked)
        self.project = open_project(self.root)
        configure()

    def type(self, line, status=0):
        graphcycle(self.root, *shlex.split(line), status=status)

    def answer(self, words):
        self.type(f"answer {words}")
        return stopped(self.root)["state"]

    def a_run_that_stops_at_every_turn(self):
        self.cast.will(
            "write", files={"app.py": "VALUE = 'WRONG'\n", "checks/test.sh": "! grep WRONG app.py\n"}
        )
        self.cast.will("critique", status=1, stdout="You've hit your usage limit. Try again at 3:45 PM.")
        self.cast.will("critique", reply=changes(finding("Café is misspelt")))
        self.type("run 'Raise the value' --approve-spec", status=3)
        for words in ("command --text 'touch .git/probe'", "unconfined", "approve"):
            assert self.answer(words) == "needs_human"
        assert self.answer("accept") == "paused"
        self.type("resume --critic second")
        self.type("gate --forget", status=None)
        git(self.root, "switch", "-q", "main")
        commit(self.root, FILES)

    def a_plan(self):
        self.type("plan prices --text 'Show prices in €'")
        commit(self.root, {})

    def a_team(self):
        project = self.project
        for member in (ANN, BOB):
            roster.join(project, member, member.session)
        roster.report(project, ANN, "working", "Prices", "Reading")
        sent = mail.send(project, ANN, "Ready?", "bob", key="first")
        mail.acknowledge(project, BOB, [sent["id"], mail.send(project, HUMAN, "Good morning.")["id"]])
        handoffs.withdraw(project, ANN, handoffs.offer(project, ANN, "claude", "Anyone?")["id"])
        for _ in range(min(WAKE_LIMITS.values()) + 1):
            mail.send(project, ANN, "Still there?", "bob")
            waking.claim(project, BOB)
        for kind, *fields in WORK.values():
            hook_messages.record_work(project, BOB, kind, dict.fromkeys(fields, "explorer"))
        hook_messages.end(project, BOB)
        hook_messages.resume(project, BOB)

    def sessions_in_seats(self):
        with Client(self.root, ANN.host, ANN.session) as ann:
            run = ann.call("run_start", goal="Add a footer", worktree=True, writer="session")["run"]
            assert hook_messages.remind(self.project, ANN)
            offered = ann.call("handoff_offer", to="bob", note="Over to you.")
            handoffs.receive(self.project, BOB, offered["id"], take_over=True)
            questions.ask(self.project, run, "Which year?", "", ["This one"])
            self.type(f"cancel {run}")
            reviewing = ann.start("critique", paths=["app.py"], critic="session")
            eventually(lambda: session_steps.find_step(self.project, BOB, None))
            run = session_steps.find_step(self.project, BOB, None)["id"]
            session_steps.claim(self.project, BOB, run)
            verdict = {"verdict": "approved", "summary": "Sound.", "findings": [], "previous": []}
            session_steps.submit(self.project, BOB, self.project.journal.get(RUN, run), None, verdict)
            assert reviewing.result()["verdict"] == "approved"

    def a_board(self):
        with contextmanager(github_api.github.__wrapped__)(HOME, self.root) as github:
            self.type("task add 'Store prices'")
            self.type("task add 'Show prices' --after T1")
            for line in ("loop --once", "loop --once", "task move T1 in-review"):
                self.type(line)
            github.failing = "POST /repos"
            self.type("loop --once")
            github.failing = None
            for line in ("task move T1 in-review", "task move T2 in-review", "loop --once"):
                self.type(line)
            github.merge(2)
            self.type("loop --once")
            github.merge(1)
            for line in ("loop --once", "task add 'Greet users'", "loop --once", "task move T3 in-review"):
                self.type(line)
            self.type("loop --once")
            github.close(3)
            self.type("loop --once")
            self.type("answer T3 rework --text 'Say hello.'")
            for line in ("loop --once", "task move T3 in-review", "loop --once"):
                self.type(line)
            github.review(3, "maintainer", "Say good day.")
            self.type("loop --once")

    def tasks_that_wait(self):
        project = self.project
        first = tasks.add(project, HUMAN, "Choose a font")["id"]
        second = tasks.add(project, ANN, "Greet people warmly", after=[first])["id"]
        tasks.note(project, ANN, second, "See the style guide.")
        tasks.edit(project, HUMAN, first, after=[second])
        self.type(f"answer {second} 1")
        asked = questions.ask(project, second, "Which language?", "", ["English", "Français"])["questions"][
            -1
        ]
        tasks.save_answer(project, HUMAN, asked["id"], "2", "")
        for agent in ("mute", "talker"):
            configure(agent)
            chat.say(project, HUMAN, second, "Is the title right?")
            eventually(
                lambda: chat.conversation(project, second)["state"] == "idle" and not self._replying(second)
            )
        chat.settle(project, HUMAN, second, 1, True, "console")

    def _replying(self, task):
        return chat.detached.is_held(self.project.folder / "locks" / f"chat-{task}")


def main():
    HOME.mkdir()
    try:
        agent = shlex.join([sys.executable, "-I", "-S", str(AGENT), str(HOME / "cast")])
        write(HOME, {"bin/agent": f'#!/bin/sh\nexec {agent} "$@"\n', "graphcycle/key": "01" * 32 + "\n"})
        write(HOME, {".gitconfig": "[user]\nname = Test\nemail = test@example.invalid\n"})
        (HOME / "bin/agent").chmod(0o755)
        os.environ.clear()
        os.environ.update(HOME=str(HOME), GRAPHCYCLE_HOME=f"{HOME}/graphcycle", LANG="C.UTF-8")
        os.environ["PATH"] = f"{HOME}/bin:/usr/bin:/bin"
        story = Story()
        story.a_run_that_stops_at_every_turn()
        story.a_plan()
        story.a_team()
        story.sessions_in_seats()
        story.a_board()
        story.tasks_that_wait()
        journal_admin.back_up(story.project, HOME / "made")
        shutil.copy(HOME / "graphcycle/key", HOME / "made")
        shutil.rmtree(FOLDER, ignore_errors=True)
        shutil.move(HOME / "made", FOLDER)
    finally:
        shutil.rmtree(HOME)


if __name__ == "__main__":
    main()
