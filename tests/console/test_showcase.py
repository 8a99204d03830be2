"""Every screen of the populated demo: accessible, fitting a phone, and loading nothing from elsewhere."""

from playwright.sync_api import expect

from graphcycle.app import commit_task, demo, lookup
from graphcycle.app.board import views
from graphcycle.app.demo.showcase import populate
from graphcycle.rules.board.names import COLUMNS
from tests.console.driving import served
from tests.support.programs import NODE_MODULES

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
            screen.evaluate((NODE_MODULES / "axe-core/axe.min.js").read_text(encoding="utf-8"))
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
