"""A console served from a thread, and the system's Chromium."""

import http.client
import threading
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlencode

from playwright.sync_api import expect, sync_playwright

from graphcycle.console.server import Console
from tests.support.programs import require

# This list replaces Playwright's, so it repeats what matters of that. The rest saves processes.
UNUSED = (
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "HttpsUpgrades"),
    *("MediaRouter", "OptimizationHints", "PaintHolding", "RenderDocument", "Translate"),
    *("AimEnabled", "HttpsFirstBalancedModeAutoEnable", "NetworkTimeServiceQuerying", "PreconnectToSearch"),
    *("InitialWebUI", "PreloadTopChromeWebUI", "SpareRendererForSitePerProcess"),
    *("WebUIOmniboxAimPopup", "WebUIOmniboxPopup", "WebUIReloadButton"),
)
QUIET = [
    f"--disable-features={','.join(UNUSED)}",
    "--disable-site-isolation-trials",
    "--process-per-site",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--no-proxy-server",
    "--host-resolver-rules=MAP phone.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# On one spot, whatever is there by then. The page times the gap, so that load cannot stretch it.
CLICK_TWICE = """async (button) => {
  button.scrollIntoView({ block: "center" });
  const { x, y } = button.getBoundingClientRect();
  const press = () => document.elementFromPoint(x + 9, y + 9)
    .dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true, detail: 1 }));
  const gap = new Promise((over) => setTimeout(over, 300));
  press();
  await gap;
  press();
}"""
expect.set_options(timeout=30_000)


@contextmanager
def chromium():
    program = require("chromium")
    with TemporaryDirectory(ignore_cleanup_errors=True) as home, sync_playwright() as playwright:
        environment = {"HOME": home, "PATH": "/usr/bin:/bin"}
        browser = playwright.chromium.launch(executable_path=program, args=QUIET, env=environment)
        yield browser
        browser.close()


@contextmanager
def served(project, **options):
    console = Console(project, 0, **options)
    thread = threading.Thread(target=console.serve, daemon=True)
    thread.start()
    try:
        yield console
    finally:
        console.stop()
        thread.join(30)


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str


def ask(port, path, form=None, **headers):
    """One bare request, with no redirect followed. A header's `_` stands for `-`; None leaves it out."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    named = {name.replace("_", "-"): value for name, value in headers.items() if value is not None}
    body = None if form is None else urlencode(form)
    connection.request("GET" if form is None else "POST", path, body, named)
    reply = connection.getresponse()
    text = reply.read().decode(errors="replace")
    connection.close()
    return Reply(reply.status, reply.headers, text)


def as_human(console, path, form=None, **changed):
    """A request with all that the page's own would have."""
    own = {"origin": console.address, "x_key": console.keys.key}
    return ask(console.port, path, form, **own | changed)
