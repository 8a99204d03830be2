"""The `graphcycle` command as the user can really type it. A plugin puts nothing on the PATH."""

import os
import shlex
import sys
from pathlib import Path


def spelled_out(text: str) -> str:
    # Not `shutil.which`, whose module would add a twentieth to the time of `status`.
    is_on_path = any(os.access(f"{folder}/graphcycle", os.X_OK) for folder in os.get_exec_path())
    if is_on_path or "`graphcycle " not in text:
        return text
    script = Path(sys.executable).with_name("graphcycle")
    command = [str(script)] if script.exists() else [sys.executable, "-m", "graphcycle"]
    return text.replace("`graphcycle ", f"`{shlex.join(command)} ")
