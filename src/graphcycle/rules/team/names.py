"""Names that a reader cannot mistake for the human's, a host's or each other's."""

import re
import unicodedata

from graphcycle.errors import Refused
from graphcycle.rules.identity import HUMAN_NAME

ROOM = "room"
HOSTS = ("claude", "codex", "cursor", "gemini", "vscode")
MAX_NAME = 32

_RESERVED = "user owner operator admin system developer terminal graph graphcycle room all everyone me you"
_ALIKE = str.maketrans("01i5", "olls", "-")


def spelled(name: str) -> str:
    """Without case or accents, and with hyphens between words."""
    letters = unicodedata.normalize("NFKD", name).casefold()
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.sub(r"[\s_.-]+", "-", bare).strip("-")


def outline(name: str) -> str:
    """The same for any two spelled names that look alike."""
    return name.translate(_ALIKE).replace("rn", "m").replace("vv", "w")


def allowed(wanted: str, host: str) -> str:
    """The name as it will be shown. Keeping to ASCII rules out other alphabets' look-alike letters."""
    name = spelled(wanted)
    if len(name) > MAX_NAME or not re.fullmatch(r"[a-z][a-z0-9-]*", name):
        raise Refused(
            f"{wanted[:80]!a} cannot be a name. Use up to {MAX_NAME} letters a-z, digits and hyphens, "
            "starting with a letter."
        )
    forms = {outline(name), outline(name.removeprefix("the-").rstrip("-0123456789"))}
    if outline(HUMAN_NAME) in outline(name) or forms & set(map(outline, _RESERVED.split())):
        raise Refused(f"{name!r} could be mistaken for the human or for graphcycle. Choose another name.")
    if outline(name) in {outline(other) for other in HOSTS if other != host}:
        raise Refused(f"{name!r} is another host's name. Choose another name.")
    return name
