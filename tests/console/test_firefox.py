"""The main flows in a second browser, over a bad connection. One test, since Firefox is slow to start."""

from graphcycle.app.team import mail, roster
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.team.mail import MESSAGE
from tests.board.boards import AGENT, Board
from tests.console.driving import CLICK_TWICE
from tests.console.firefox import firefox
from tests.console.proxy import Proxy


def test_tasks_questions_conflicts_and_mail_work_in_firefox(project, console, home):
    board = Board(project)
    with firefox(home) as browser, Proxy(console.port) as proxy:
        proxy.will("GET /events", "502")
        browser.go(console.link(proxy.address).replace("/?", "/board?"))
        proxy.will("POST /tasks", "drop reply", "502")
        browser.click("button", "New task")
        browser.type("#add [name=title]", "#42 crash in __init__.py")
        browser.click("button", "Add task")
        browser.see("main:not(:has(#adding[open])) #card-T1", "#42 crash in __init__.py")
        browser.click("#move-T1")
        browser.click("#mover button", "Paused")
        browser.see("#column-paused #card-T1")
        assert board.add() == "T2"

        browser.go(f"{proxy.address}/tasks/T1")
        browser.click("summary", "Edit")
        browser.type("#edit textarea", "Mine")
        board.edit("T1", text="Theirs")
        browser.see("#description > .pad", "Theirs")
        browser.run(f"return ({CLICK_TWICE})(arguments[0])", browser.see("button", "Save task"))
        browser.see(".conflict td", "Theirs")
        assert board["T1"]["text"] == "Theirs"
        browser.click("button", "Use mine")
        browser.see("#description > .pad", "Mine")

        browser.go(f"{proxy.address}/")
        board.ask("T2")
        browser.click(".option", "Right")
        browser.click("button", "Answer and unblock")
        browser.see(".empty", "Nothing needs you")
        assert board["T2"]["questions"][0]["answer"]["option"] == "option-2"

        roster.join(board.project, AGENT, "builder")
        mail.send(board.project, AGENT, "2*3*4?", "human")
        browser.see(".verbatim", "2*3*4?")
        proxy.will("POST /messages", "refuse", "drop reply")
        browser.type("[name=text]", "24")
        browser.click("button", "Reply")
        browser.see(".replied", "24")
        browser.click("button", "Acknowledge")
        browser.see(".empty", "Nothing needs you")
    assert [message["text"] for message in board.project.journal.find(MESSAGE)] == ["2*3*4?", "24"]
    assert (mail.unread(board.project.journal, HUMAN), proxy.planned) == ([], [])
