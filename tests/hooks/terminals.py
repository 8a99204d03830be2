"""The hosts' real terminal UIs, in a tmux server of the test's own."""

import json
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from tests.support.hosts import DUMMY_KEY
from tests.support.processes import eventually
from tests.support.programs import require
from tests.support.repos import write

CURSOR = "\N{SINGLE RIGHT-POINTING ANGLE QUOTATION MARK}"


class Terminals:
    def __init__(self, hosts):
        self.hosts = hosts
        self.opened = []

    def tmux(self, *args):
        # A relative path, as a socket's address is short.
        argv = [require("tmux"), "-u", "-f", "/dev/null", "-S", "tmux.socket", *map(str, args)]
        return subprocess.run(argv, cwd=self.hosts.home, capture_output=True, text=True, timeout=60).stdout

    def open(self, name, folder, *args):
        """Start a host as a user who has used it in this folder before."""
        home = self.hosts.home
        if name == "claude":
            known = {
                "hasCompletedOnboarding": True,
                "customApiKeyResponses": {"approved": [DUMMY_KEY[-20:]]},
                "projects": {str(folder): {"hasTrustDialogAccepted": True}},
            }
            write(home, {".claude.json": json.dumps(known)})
        else:
            with (home / ".codex/config.toml").open("a") as config:
                config.write(f'\n[projects."{folder}"]\ntrust_level = "trusted"\n')
        self.opened.append(name)
        window = "-d", "-x", 200, "-y", 60, "-s", name, "-c", folder
        # A server that left with its last session could take the next one with it.
        staying = "set-option", "-s", "exit-empty", "off", ";"
        self.tmux(*staying, "new-session", *window, "env", self.hosts.bin / name, *args)

    def screen(self, name):
        return self.tmux("capture-pane", "-p", "-t", name)

    def shows(self, name, text):
        eventually(lambda: text in self.screen(name))

    def type(self, name, text, taken):
        """Pasted, since Codex takes an Enter that follows fast typing for a new line."""
        paste = ";", "set-buffer", text, ";", "paste-buffer", "-p", "-t", name
        self.press(name, ("C-u", *paste), lambda: text in self.screen(name))
        self.press(name, ["Enter"], taken)

    def choose(self, name, number, option, taken):
        self.shows(name, f"{number}. {option}")
        self.press(name, [number], lambda: f"{CURSOR} {number}. {option}" in self.screen(name))
        self.press(name, ["Enter"], taken)

    def press(self, name, keys, taken):
        """Codex drops what is typed just after it draws a screen, so `keys` go again until `taken()`."""

        def arrived():
            self.tmux("send-keys", "-t", name, *keys)
            time.sleep(0.2)
            return taken()

        eventually(arrived)

    def close(self):
        """Codex's daemon outlives its terminal. All that we started have this test's own HOME."""
        for name in self.opened:
            print(self.screen(name))
        ours = [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("HOME") == str(self.hosts.home)
        ]
        for process in ours:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.fixture
def terminals(hosts):
    opened = Terminals(hosts)
    yield opened
    opened.close()
