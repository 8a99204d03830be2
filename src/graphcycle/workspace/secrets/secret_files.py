"""Which new files are secrets as a whole, and which others may hold one."""

import fnmatch
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from graphcycle.rules.path_kinds import TOOL_FOLDERS, folder_kind

NAMES = (
    *(".env", ".env.*", ".env-*", ".env_*", ".env~", "*.env", ".envrc", ".dev.vars"),
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"),
    *("*.key", "*key.pem", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore", "*.kdbx"),
    *(".netrc", "_netrc", ".pgpass", ".pypirc", ".git-credentials", ".htpasswd", ".s3cfg", ".vault-token"),
    *("credentials", "credentials.json", ".credentials.json", "credentials.toml", "client_secret*.json"),
    *("secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", ".secrets", "kubeconfig"),
    *("*.tfstate", "*.tfstate.backup"),
)
"""Glob patterns for a file's own name, in any letter case."""

EXCEPTIONS = (
    *("*example*", "*sample*", "*template*", "*.dist", "*.defaults", "*.schema", "*.tpl", "*.tmpl"),
    *("*.py", "*.js", "*.cjs", "*.mjs", "*.ts", "*.rb", "*.md"),
)
"""Names that match `NAMES` but are meant to be shared, or are code that must be reviewed."""

HEAD_BYTES = 16 * 1024
# Other people's code, whose test keys and `credentials` modules must stay readable.
NOT_SEARCHED = {".git", "__pycache__", *TOOL_FOLDERS["packages"]}
TOOL_SIGNS = {"CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", "autoload.php", "build_info", "Manifest.lock"}
"""A build tool, Python, Composer, RubyGems or CocoaPods fills such a folder. Only its top is searched."""
MAX_OPENED = 2_000
"""Files whose content is examined, nearest the top first. The rest are judged by name."""

# Anchored at the start, so that code which merely mentions a key is still reviewed.
_KEY_FILE = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*+(?:"
    rb"(?:(?:-----BEGIN |Bag Attributes).*?)?-----BEGIN [A-Z0-9 ]*PRIVATE KEY"
    rb"|---- BEGIN SSH2 ENCRYPTED PRIVATE KEY|PuTTY-User-Key-File-"
    rb"|(?:# (?:created|public key): [^\n]*\n)*+AGE-SECRET-KEY-"
    rb'|\{\s*+".*?private_key"\s*:\s*"-----BEGIN '
    rb")",
    re.DOTALL,
)
# These also hold ordinary settings, so only one with a literal login is a secret.
_LOGINS = {
    ".npmrc": re.compile(rb"_(?:authToken|auth|password)\s*=\s*\"?[^\s$\"]"),
    ".yarnrc.yml": re.compile(rb"npmAuth(?:Token|Ident):\s*\"?[^\s$\"]"),
    "auth.json": re.compile(rb'"(?:http-basic|github-oauth|refresh_token|OPENAI_API_KEY)"\s*:\s*[{"]'),
    "config.json": re.compile(rb'"auths"\s*:\s*\{\s*"'),
}
_NAMES, _EXCEPTIONS = (re.compile("|".join(map(fnmatch.translate, globs))) for globs in (NAMES, EXCEPTIONS))


def has_secret_name(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    return bool(_NAMES.match(name)) and not has_shared_name(name)


def has_shared_name(name: str) -> bool:
    return bool(_EXCEPTIONS.match(name.lower()))


def is_secret(file: Path) -> bool:
    if has_secret_name(file.name):
        return True
    # A link is stored as its target's name.
    return not file.is_symlink() and holds_secret(file.name, start_of(file, HEAD_BYTES))


def holds_secret(path: str, content: bytes) -> bool:
    """Whether it is a key, or a tool's settings with a login in them."""
    head, login = content[:HEAD_BYTES], _LOGINS.get(path.rpartition("/")[2].lower())
    return bool(_KEY_FILE.match(head) or (login and login.search(head)))


def start_of(file: Path, size: int) -> bytes:
    """Empty if it cannot be read. A pipe is not waited for."""
    try:
        with open(file, "rb", 0, opener=lambda path, _: os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as opened:
            return opened.read(size) or b""
    except OSError:
        return b""


def worth_reading(root: Path, names: list[str]) -> Iterator[str]:
    """Among these files and folders, breadth first: all with a secret's name, and the first of the rest."""
    waiting = [name for name in names if NOT_SEARCHED.isdisjoint(name.split("/"))]
    waiting.sort(key=lambda name: name.count("/"))
    room = MAX_OPENED
    for name in waiting:
        if name.endswith("/"):
            with suppress(OSError):
                # A second change within one tick of the file system's clock would leave this time as it is.
                changed = os.stat(folder := f"{root}/{name}").st_ctime
                inner, named, others = _listing(folder, changed if changed < time.time() - 2 else time.time())
                is_built = any(map(folder_kind, name.split("/")))
                waiting += (name + entry for entry in (*named, *others[: 0 if is_built else room], *inner))
        elif has_secret_name(name):
            yield name
        elif room:
            room -= 1
            yield name


@lru_cache(maxsize=100_000)
def _listing(folder: str, changed: float) -> tuple[list[str], list[str], list[str]]:
    """The folders to search next, the secrets' names, and other files. Read again only after a change."""
    is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in os.scandir(folder)}
    inner = set(filter(is_folder.get, is_folder)) if TOOL_SIGNS.isdisjoint(is_folder) else set()
    files = sorted(name for name in is_folder if not is_folder[name])
    others = [name for name in files if not has_secret_name(name)][:MAX_OPENED]
    return [f"{name}/" for name in sorted(inner - NOT_SEARCHED)], list(filter(has_secret_name, files)), others
