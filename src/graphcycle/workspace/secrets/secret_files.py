"""Which new files are secrets, to be kept out of every tree, copy and prompt."""

import fnmatch
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from graphcycle.rules.path_kinds import TOOL_FOLDERS
from graphcycle.workspace.git import GITLINK, Repo, folders, git, records, submodule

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
"""Untracked files whose content is examined, nearest the top first. The rest are judged by name."""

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
_WITHOUT_WAITING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_NAMES, _EXCEPTIONS = (re.compile("|".join(map(fnmatch.translate, globs))) for globs in (NAMES, EXCEPTIONS))


def has_secret_name(path: str) -> bool:
    name = path.rpartition("/")[2].lower()
    return bool(_NAMES.match(name)) and not has_shared_name(name)


def has_shared_name(name: str) -> bool:
    return bool(_EXCEPTIONS.match(name.lower()))


def is_secret(file: Path) -> bool:
    return has_secret_name(file.name) or _starts_as_secret(str(file))


def _starts_as_secret(file: str) -> bool:
    try:
        with open(file, "rb", 0, opener=lambda path, _: os.open(path, _WITHOUT_WAITING)) as opened:
            head = opened.read(HEAD_BYTES) or b""
    except OSError:
        # A link is stored as its target's name, and git reports a file that cannot be read.
        return False
    login = _LOGINS.get(file.rpartition("/")[2].lower())
    return bool(_KEY_FILE.match(head) or (login and login.search(head)))


class Listed(NamedTuple):
    """What git says of a work tree."""

    new: list[bytes]
    """The files and folders that are untracked, ignored or only staged."""
    entries: bytes
    """The output of `ls-files -z --stage`, with tags."""


def within_reach(tree: Path, listed: Listed | None = None) -> set[Path]:
    """The real paths of the untracked secret files in a work tree, and in its repository's main one."""
    if not (tree / ".git").exists():
        return set()
    trees = {folders(Repo(tree)).main_tree or tree.resolve(): None} | {tree.resolve(): listed}
    return {file for root, known in trees.items() for file in _untracked(Repo(root), known)}


def _ask_git(repo: Repo) -> Listed:
    added = ("diff", "--cached", "--ita-visible-in-index", "--name-only", "--no-renames", "--diff-filter=A")
    index = git(repo, "ls-files", "-z", "-t", "--stage", "--others", "--directory")
    return Listed(records(git(repo, *added, "-z")) + re.findall(rb"\0\? ([^\0]+)", b"\0" + index), index)


def _untracked(repo: Repo, listed: Listed | None = None) -> Iterator[Path]:
    listed = listed or _ask_git(repo)
    names = [*listed.new]
    for path in re.findall(rb"\0\w %s \w+ \d\t([^\0]+)" % GITLINK, b"\0" + listed.entries):
        if nested := submodule(repo, path):
            yield from _untracked(nested)
        else:
            names.append(path + b"/")
    top_first = sorted(map(os.fsdecode, names), key=lambda name: name.count("/"))
    paths = [f"{repo.root}/{name}" for name in top_first if NOT_SEARCHED.isdisjoint(name.split("/"))]
    yield from (Path(file).resolve() for file in _search(paths) if os.path.isfile(file))


def _search(paths: list[str]) -> Iterator[str]:
    """Breadth first. A folder's path ends in a slash."""
    waiting = [path for path in paths if path.endswith("/")]
    files = [path for path in paths if not path.endswith("/")]
    yield from filter(has_secret_name, files)
    for folder in waiting:
        with suppress(OSError):
            # A second change within one tick of the file system's clock would leave this time as it is.
            changed = os.stat(folder).st_ctime
            inner, named = _listing(folder, changed if changed < time.time() - 2 else time.time())
            waiting += (f"{folder}{name}/" for name in inner)
            yield from (folder + name for name in named)
            if len(files) < MAX_OPENED:
                with os.scandir(folder) as entries:
                    files += (entry.path for entry in islice(entries, MAX_OPENED) if entry.is_file())
    yield from filter(_starts_as_secret, files[:MAX_OPENED])


@lru_cache(maxsize=100_000)
def _listing(folder: str, changed: float) -> tuple[list[str], list[str]]:
    """The folders to search next, and the names of secrets. Read again only after a change."""
    is_folder = {entry.name: entry.is_dir(follow_symlinks=False) for entry in os.scandir(folder)}
    inner = set(filter(is_folder.get, is_folder)) if TOOL_SIGNS.isdisjoint(is_folder) else set()
    return sorted(inner - NOT_SEARCHED), list(filter(has_secret_name, is_folder))
