"""Debian's Firefox, through geckodriver. Playwright needs BiDi commands that an ESR does not have yet."""

import json
import re
import subprocess
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from tests.support.processes import eventually
from tests.support.programs import require

OFFLINE = {"network.dns.disabled": True, "network.proxy.type": 0}
ONE_PROCESS = {
    "fission.autostart": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.processPrelaunch.enabled": False,
}
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"
"""WebDriver's name for an element's id."""
SHOWN = """const [selector, words] = arguments;
return [...document.querySelectorAll(selector)].find((it) =>
  it.checkVisibility() && !it.closest("[aria-busy]") && it.textContent.includes(words)) ?? null;"""


def _call(address, body=None, method="POST"):
    request = Request(
        address, json.dumps(body or {}).encode(), {"content-type": "application/json"}, method=method
    )
    try:
        with build_opener(ProxyHandler({})).open(request, timeout=120) as reply:
            return json.load(reply)["value"]
    except HTTPError as error:
        raise AssertionError(json.load(error)["value"]["message"]) from None


class Firefox:
    def __init__(self, session):
        self._session = session

    def go(self, url):
        _call(f"{self._session}/url", {"url": url})
        self.see("#connection", "Live")

    def run(self, script, *args):
        return _call(f"{self._session}/execute/sync", {"script": script, "args": args})

    def see(self, selector, words=""):
        """Waits for such an element to be shown, and not busy."""
        return eventually(lambda: self.run(SHOWN, selector, words))

    def type(self, selector, text):
        _call(f"{self._session}/element/{self.see(selector)[ELEMENT]}/value", {"text": text})

    def click(self, selector, words=""):
        _call(f"{self._session}/element/{self.see(selector, words)[ELEMENT]}/click")


@contextmanager
def firefox(home):
    options = {
        "binary": str(require("firefox-esr").resolve()),
        "args": ["-headless"],
        "prefs": OFFLINE | ONE_PROCESS,
    }
    argv = [
        require("geckodriver", "geckodriver/bin"),
        "--port",
        "0",
        "--websocket-port",
        "0",
        "--profile-root",
        home,
    ]
    log = home / "geckodriver.log"
    with log.open("w") as output, subprocess.Popen(argv, stdout=output, stderr=output) as driver:
        try:
            eventually(lambda: "Listening on" in log.read_text())
            sessions = f"http://{re.search('Listening on (.+)', log.read_text())[1]}/session"
            made = _call(sessions, {"capabilities": {"alwaysMatch": {"moz:firefoxOptions": options}}})
            session = f"{sessions}/{made['sessionId']}"
            try:
                yield Firefox(session)
            finally:
                _call(session, method="DELETE")
        finally:
            driver.terminate()
