import pytest
from playwright.sync_api import expect

from graphcycle.app.project import open_project
from graphcycle.console.guard import BROWSER
from tests.console.driving import chromium, served
from tests.support.github_api import github

__all__ = ["github"]
DESKTOP = {"width": 1300, "height": 800}


# Playwright holds this thread's event loop, which other packages' tests need back.
@pytest.fixture(scope="package")
def shared_page():
    with chromium() as browser:
        yield browser.new_context(viewport=DESKTOP).new_page()


@pytest.fixture
def opened(project):
    return open_project(project)


@pytest.fixture
def console(opened):
    with served(opened) as console:
        yield console


@pytest.fixture
def page(shared_page):
    """A script error or a breach of the content security policy fails the test."""
    faults = []

    def note(message):
        if "Content Security Policy" in str(message) or isinstance(message, Exception):
            faults.append(str(message))

    for event in ("console", "pageerror"):
        shared_page.on(event, note)
    yield shared_page
    shared_page.mouse.up()
    shared_page.goto("about:blank")
    shared_page.set_viewport_size(DESKTOP)
    for event in ("console", "pageerror"):
        shared_page.remove_listener(event, note)
    assert faults == []


@pytest.fixture
def visit(page, console):
    """As after the link, without the cost of its page."""
    keys = console.keys

    def go(path):
        page.goto(f"{console.address}{path}" + f"#key={keys.key}" * (page.url == "about:blank"))
        expect(page.locator("#connection")).to_have_text("Live")

    page.context.add_cookies([{"name": keys.cookie_name, "value": BROWSER, "url": console.address}])
    return go
