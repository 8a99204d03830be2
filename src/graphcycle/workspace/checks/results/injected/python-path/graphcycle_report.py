"""One invocation's report. This folder runs on the project's own Python, 3.8 or later, with no packages."""

from __future__ import annotations

import os
import re
import time
from json import dumps, load

VARIABLE = "GRAPHCYCLE_RESULTS"
MESSAGE = 1000


def wanted() -> bool:
    """False inside a test, where a runner is the thing under test and must be left as it is."""
    folder = os.environ.get(VARIABLE)
    if not folder or os.environ.get("PYTEST_CURRENT_TEST"):
        return False
    return os.access(os.path.join(folder, "reports"), os.W_OK)


class Request:
    def __init__(self, folder: str) -> None:
        with open(os.path.join(folder, "request.json"), encoding="utf-8") as file:
            request = load(file)
        only = request["only"] or {"files": [], "ids": []}
        self.root: str = request["root"]
        self.stop: bool = request["stop"]
        self.selects: bool = request["only"] is not None
        self.whole_files = {self._absolute(file) for file in only["files"]}
        self.titles: dict[str, set[str]] = {}
        for test_id in only["ids"]:
            file, _, title = test_id.partition("::")
            # Tests that share a title are told apart by a number, and can only be run together.
            self.titles.setdefault(self._absolute(file), set()).update({title, re.sub(r" #\d+$", "", title)})
        self.files = self.whole_files | set(self.titles)

    def _absolute(self, file: str) -> str:
        return os.path.realpath(os.path.join(self.root, file))

    def includes(self, file: str, title: str) -> bool:
        file = os.path.realpath(file)
        return file in self.whole_files or title.replace(self.root, ".") in self.titles.get(file, ())


class Report:
    """From its start until `close`, runners that this process starts are not reported."""

    def __init__(self) -> None:
        self.folder = os.environ.pop(VARIABLE)
        self.request = Request(self.folder)
        self.has_failures = False
        self._process = os.getpid()
        name = f"{time.time_ns()}-{os.urandom(4).hex()}.jsonl"
        self._file = open(os.path.join(self.folder, "reports", name), "xb", buffering=0)  # noqa: SIM115

    def test(self, file: str | None, title: str, name: str, status: str, message: str = "") -> None:
        self.has_failures = self.has_failures or status == "failed"
        self._write(event="test", file=file, title=title, name=name, status=status, message=message[:MESSAGE])

    def broken(self, file: str) -> None:
        self.has_failures = True
        self._write(event="broken", file=file)

    def end(self, status: int | None, *, selected: bool, only_tests_failed: bool) -> bool:
        """Whether to exit 0 instead, so that the rest of the command runs and shows its own status."""
        withheld = bool(status) and only_tests_failed and not (self.request.stop and self.has_failures)
        if self.request.stop and self.has_failures and only_tests_failed:
            status = None
        self._write(event="end", selected=selected, status=status, withheld=withheld)
        return withheld

    def discard(self) -> None:
        os.remove(self._file.name)

    def close(self) -> None:
        self._file.close()
        os.environ[VARIABLE] = self.folder

    def _write(self, **fields: object) -> None:
        if os.getpid() == self._process:  # Not a test's fork that ran on.
            self._file.write(dumps(fields, ensure_ascii=False).encode("utf-8", "replace") + b"\n")
