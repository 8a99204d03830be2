"""What no check or worker may read or write."""

from pathlib import Path

from graphcycle.app import config
from graphcycle.journal.locate import cache_folder, home
from graphcycle.workspace.processes.scratch import private_folder


def hidden() -> list[Path]:
    """The task folder is among them, since an edit there counts as the human's."""
    tasks = Path(config.load_board().folder or "").expanduser()
    own = [Path(home()), cache_folder()]
    return [*own, tasks] if tasks.is_absolute() else own


def hidden_from_checks() -> list[Path]:
    return [*hidden(), private_folder()]
