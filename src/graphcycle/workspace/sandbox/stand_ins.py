"""What a confined program finds in place of a hidden file."""

import os
import re
import tempfile
from pathlib import Path

from graphcycle.workspace.sandbox.policy import login_in, read_text

LOGIN_ELEMENTS = re.compile(
    r"<!--.*?-->|<(servers|proxies|packageSourceCredentials|apikeys)\b.*?</\1\s*>", re.DOTALL
)
XML_SETTINGS = {"settings.xml": "<settings/>", "NuGet.Config": "<configuration/>"}
"""Maven and NuGet stop at an empty file, and know their cached packages by the mirror that it names."""


def make(hidden: Path, folder: Path) -> Path:
    descriptor, name = tempfile.mkstemp(dir=folder)
    with open(descriptor, "wb") as file:
        if hidden.name in XML_SETTINGS:
            rest = LOGIN_ELEMENTS.sub("", read_text(hidden))
            file.write(os.fsencode(XML_SETTINGS[hidden.name] if login_in(rest) else rest))
    return Path(name)
