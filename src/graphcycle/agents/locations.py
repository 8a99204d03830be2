"""Finding an agent's program, which a desktop app or an editor extension keeps off PATH."""

import glob
import os
import shutil
from pathlib import Path

EXTENSIONS = (".vscode", ".vscode-insiders", ".vscode-server", ".cursor", ".cursor-server", ".windsurf")
ELSEWHERE = {
    "claude": [
        "~/.local/bin",
        "~/.claude/local",
        "~/Library/Application Support/Claude/claude-code/*",
        "~/Library/Application Support/Claude/claude-code/*/claude.app/Contents/MacOS",
        *(f"~/{editor}/extensions/anthropic.claude-code-*/resources/native-binary" for editor in EXTENSIONS),
    ],
    "codex": [
        "~/.local/bin",
        "/Applications/Codex.app/Contents/Resources",
        "~/Applications/Codex.app/Contents/Resources",
        *(f"~/{editor}/extensions/openai.chatgpt-*/bin/*" for editor in EXTENSIONS),
    ],
}
"""By program, the folders that may hold it."""


def search_path() -> str:
    """PATH, and after it the folder of each program that is only elsewhere."""
    others = [_newest_folder(program) for program in ELSEWHERE if not shutil.which(program)]
    return os.pathsep.join([*os.get_exec_path(), *filter(None, others)])


def find(program: str) -> str | None:
    return shutil.which(program) or shutil.which(program, path=search_path())


def _newest_folder(program: str) -> str | None:
    """An update leaves older versions behind for a while."""
    home = glob.escape(str(Path.home()))
    files = [
        file for folder in ELSEWHERE[program] for file in glob.glob(f"{folder.replace('~', home)}/{program}")
    ]
    newest = max(filter(shutil.which, files), key=os.path.getctime, default=None)
    return newest and os.path.dirname(newest)
