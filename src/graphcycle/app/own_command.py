"""The `graphcycle` command as the user can really type it. A plugin puts nothing on the PATH."""

import shlex
import shutil
import sys
from pathlib import Path


def spelled_out(text: str) -> str:
    if "`graphcycle " not in text or shutil.which("graphcycle"):
        return text
    script = Path(sys.executable).with_name("graphcycle")
    command = [str(script)] if script.exists() else [sys.executable, "-m", "graphcycle"]
    return text.replace("`graphcycle ", f"`{shlex.join(command)} ")
