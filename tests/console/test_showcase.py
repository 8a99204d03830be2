"""Every screen of the populated demo: accessible, fitting a phone, and loading nothing from elsewhere."""

from playwright.sync_api import expect

from graphcycle.app import commit_task, demo, lookup
from graphcycle.app.board import views
from graphcycle.app.demo.showcase import populate
from graphcycle.app.team import mail, roster
from graphcycle.rules.board.names import COLUMNS
from graphcycle.rules.identity import HUMAN
from tests.board.boards import AGENT, Board
from tests.console.driving import served
from tests.support.programs import NODE_MODULES

AXE = NODE_MODULES / "axe-core/axe.min.js"
AUDIT = """async () => [
  ...(await axe.run({ resultTypes: ["violations"], preload: false })).violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`),
  ...(document.documentElement.scrollWidth > innerWidth ? ["it scrolls sideways"] : []),
  ...performance.getEntriesByType("resource").map(({ name }) => name)
    .filter((name) => !name.startsWith(location.origin)),
]"""

# In place, since a new page would have to compile axe again. No refresh may change it under the audit.
SHOW = """async (path) => {
  window.live = await import("/static/live.js");
  live.hold(true);
  history.replaceState(null, "", path);
  const { ask, parse } = await import("/static/requests.js");
  const reply = await ask(path);
  const page = parse(reply.text);
  for (const part of ["#top", "main"]) document.querySelector(part).replaceWith(page.querySelector(part));
  return reply.status === 200;
}"""


def test_the_showcase_fills_every_column_and_every_screen_passes_axe(home, page):
    project = demo.prepare(home)
    populate(project)
    assert {task["column"] for task in views.listed(project)} == set(COLUMNS)
    done, stuck = (commit_task.named(project.journal, id)["run"] for id in ("T3", "T6"))
    plan = lookup.named(project.journal, "two-factor")["id"]
    paths = (
        *("/", "/runs", "/team", "/analytics", f"/runs/{stuck}", f"/runs/{done}?tab=checks"),
        *(f"/runs/{plan}?tab=plan", "/tasks/T2", "/tasks/T3?tab=changes", "/tasks/T3?tab=evidence", "/board"),
    )
    phone = page.context.browser.new_page(viewport={"width": 390, "height": 800}, color_scheme="dark")
    wide = page.context.browser.new_page(viewport={"width": 1300, "height": 800})
    with served(project) as console:
        # Both share their markup and differ in colours, so the second needs only the most colourful.
        for screen, shown in ((phone, paths), (wide, (f"/runs/{stuck}", "/tasks/T3?tab=changes", "/board"))):
            screen.goto(console.link())
            screen.evaluate(AXE.read_text(encoding="utf-8"))
            for path in shown:
                assert screen.evaluate(SHOW, path)
                assert screen.evaluate(AUDIT) == [], path
            screen.get_by_label("Move T3").click()
            expect(screen.locator("#mover")).to_be_visible()
            assert screen.evaluate(AUDIT) == []
            screen.evaluate("live.hold(false)")

        wide.get_by_role("button", name="In review").click()
        expect(wide.get_by_role("button", name="Approve and push")).to_be_visible()
        phone.get_by_role("button", name="Outstanding").click()
        phone.get_by_label("What should change?").fill("Limit by address too.")
        phone.get_by_role("button", name="Send back").click()
        expect(wide.locator("#column-outstanding #card-T3")).to_contain_text("rework")
        phone.close()
        wide.close()
    assert commit_task.named(project.journal, "T3")["rework"][-1]["text"] == "Limit by address too."


def test_a_conflict_a_late_edit_and_replies_pass_axe_on_a_phone(project, console, page):
    board = Board(project)
    board.pretend(board.add("Raise the value", text="Make `VALUE` 2*3*4."), "ready")
    roster.join(board.project, AGENT, "builder")
    mail.send(board.project, AGENT, "Who has src/app/__init__.py?")
    mail.send(board.project, HUMAN, "I have.", "room", "M1")
    with page.context.browser.new_page(viewport={"width": 390, "height": 800}) as phone:
        phone.goto(console.link().replace("/?", "/tasks/T1?"))
        phone.evaluate(AXE.read_text(encoding="utf-8"))
        phone.get_by_text("Edit", exact=True).click()
        phone.get_by_label("What is wanted").fill("Make it 24.")
        board.edit("T1", text="Make it two dozen.")
        phone.get_by_text("Earlier texts").click()
        phone.get_by_role("button", name="Save task").click()
        expect(phone.get_by_role("button", name="Use mine")).to_be_enabled()
        for path in (None, "/team", "/tasks/T1?tab=brief"):
            assert not path or phone.evaluate(SHOW, path)
            phone.locator("details").evaluate_all("(all) => all.forEach((it) => (it.open = true))")
            for scheme in ("light", "dark"):
                phone.emulate_media(color_scheme=scheme)
                assert phone.evaluate(AUDIT) == [], (path, scheme)
