"""Starting a run's driver.

A driver takes as long to load as the command that starts a run. So that command starts a spare one first,
under a lock of its own. If a run comes of it, that lock gets the run's name, and the spare is told which.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from graphcycle.errors import Refused
from graphcycle.journal import locate
from graphcycle.workspace.processes import descendants, detached

DRIVER = descendants.python("graphcycle.app.driver")
SPARE = "--spare"
_spares: list["_Spare"] = []


def launch(root: Path, folder: Path, run_id: str, lock: Path) -> None:
    """Unless a driver holds the lock already. `folder` is the project's state folder."""
    if not (_spares and _spares.pop().takes(root, folder, run_id, lock)):
        detached.launch([*DRIVER, str(folder), run_id], root, lock)


@contextmanager
def with_a_spare() -> Iterator[None]:
    """Whatever keeps it from starting, the command will meet too, and report."""
    with suppress(Refused, OSError):
        root, fingerprint = locate.repository(os.getcwd())
        _spares.append(_Spare(Path(root), Path(locate.state_folder(fingerprint))))
    try:
        yield
    finally:
        while _spares:
            _spares.pop().dismiss()


def run_of(argument: str, *more: str) -> str:
    """In a driver, from its arguments. Empty for a spare that is not needed."""
    if argument != SPARE:
        return argument
    with open(int(more[0]), encoding="utf-8") as orders:
        return orders.read()


class _Spare:
    def __init__(self, root: Path, folder: Path) -> None:
        self._root, self._folder, self._lock = root, folder, folder / f"spare-{os.urandom(6).hex()}"
        self._hears, self._tells = os.pipe()
        self._starting = threading.Thread(target=self._start)
        self._starting.start()

    def _start(self) -> None:
        argv = [*DRIVER, str(self._folder), SPARE, str(self._hears)]
        with suppress(Refused, OSError):
            detached.launch(argv, self._root, self._lock, pass_fds=[self._hears])
            # Those of killed commands. Were one just about to be locked, its run would start a new driver.
            for left in self._folder.glob("spare-*"):
                if not detached.is_held(left):
                    left.unlink()
        os.close(self._hears)

    def takes(self, root: Path, folder: Path, run_id: str, lock: Path) -> bool:
        """False if the run has had a driver before, or the spare did not start."""
        self._starting.join()
        try:
            if (root, folder) != (self._root, self._folder):
                return False
            lock.parent.mkdir(mode=0o700, exist_ok=True)
            os.link(self._lock, lock)
            os.write(self._tells, run_id.encode())
        except OSError:
            return False
        finally:
            self.dismiss()
        return True

    def dismiss(self) -> None:
        self._starting.join()
        os.close(self._tells)
        with suppress(OSError):
            self._lock.unlink()
