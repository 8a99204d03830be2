from contextlib import ExitStack
from functools import cache

import pytest
from playwright.sync_api import expect, sync_playwright

from graphcycle.app.project import open_project
from graphcycle.console.guard import BROWSER
from tests.console.driving import launched, served
from tests.support.github_api import github

__all__ = ["github"]
DESKTOP = {"width": 1300, "height": 800}


# Playwright holds this thread's event loop, which other packages' tests need back.
@pytest.fixture(scope="package")
def page_in():
    """One page for each browser, which is started when a test first asks for it."""
    with sync_playwright() as playwright, ExitStack() as browsers:
        yield cache(
            lambda name: (
                browsers.enter_context(launched(playwright, name)).new_context(viewport=DESKTOP).new_page()
            )
        )


@pytest.fixture
def opened(project):
    return open_project(project)


@pytest.fixture
def console(opened):
    with served(opened) as console:
        yield console


@pytest.fixture
def page(page_in, request):
    """A script error or a breach of the content security policy fails the test."""
    shared_page, faults = page_in(getattr(request, "param", "chromium")), []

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
