"""What a confined program finds in place of a hidden file."""

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path

from graphcycle.workspace.sandbox.policy import login_in, own_folder, read_text

LOGIN_ELEMENTS = re.compile(
    r"<!--.*?-->|<(servers|proxies|packageSourceCredentials|apikeys)\b.*?</\1\s*>", re.DOTALL
)
XML_SETTINGS = {"settings.xml": "<settings/>", "NuGet.Config": "<configuration/>"}
"""Maven and NuGet stop at an empty file, and know their cached packages by the mirror that it names."""


def for_file(hidden: Path) -> Path:
    """Named by its content, so that nothing piles up. Nearly all are the one empty file."""
    content = os.fsencode(_without_login(hidden)) if hidden.name in XML_SETTINGS else b""
    file = own_folder() / hashlib.sha256(content).hexdigest()
    if not file.exists():
        descriptor, draft = tempfile.mkstemp(dir=file.parent)
        with open(descriptor, "wb") as opened:
            opened.write(content)
        # Not by a rename, which would fail a sandbox that is just mounting the file of that name.
        with suppress(FileExistsError):
            os.link(draft, file)
        os.unlink(draft)
    return file


def _without_login(settings: Path) -> str:
    rest = LOGIN_ELEMENTS.sub("", read_text(settings))
    return XML_SETTINGS[settings.name] if login_in(rest) else rest
