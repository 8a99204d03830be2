"""The one way to call git, and reading what it stores."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.workspace.processes import memory, process

GITLINK = b"160000"
SYMLINK = b"120000"
FOLDER = b"040000"
OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
TIMEOUT_SECONDS = 1800

# The rest of GIT_* could point us at another repository or index, as it does inside a git hook.
INHERITED = re.compile(
    r"(?!GIT_)|GIT_(EXEC_PATH|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_\d+|VALUE_\d+)|ALLOW_PROTOCOL"
    r"|(AUTHOR|COMMITTER)_(NAME|EMAIL)|SSH\w*|SSL_\w+|ASKPASS|LFS_SKIP_SMUDGE)$"
)
ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
}
SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "core.quotePath=false",
    "color.ui=false",
    "diff.autoRefreshIndex=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
    "i18n.commitEncoding=UTF-8",
    "i18n.logOutputEncoding=UTF-8",
    "log.showSignature=false",
)
SHOWS_DIFFS = ("diff", "diff-tree", "diff-index", "diff-files", "log", "show")
FIRES_NO_HOOK = (
    *("cat-file", "check-ref-format", "commit-tree", "config", "for-each-ref", "hash-object", "ls-files"),
    *("grep", "ls-tree", "merge-base", "rev-list", "rev-parse", "status", "symbolic-ref", *SHOWS_DIFFS),
)


class Repo(NamedTuple):
    root: Path
    store: Path | None = None
    """A separate object directory. With it, nothing is written under the user's `.git`."""
    foreign: bool = False
    """Its git folder lies where a writer could have made it, so no program that it names may run."""


class Entry(NamedTuple):
    mode: bytes
    oid: str


class Folders(NamedTuple):
    own: Path
    """This work tree's HEAD and index."""
    common: Path
    """What all work trees share: objects, branches and settings."""

    @property
    def main_tree(self) -> Path | None:
        """None if the git folder lies apart, as a bare repository's or a submodule's does."""
        return self.common.parent if self.common.name == ".git" else None


def git(
    repo: Repo,
    *args: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    settings: Sequence[str] = (),
    allow: Sequence[int] = (),
    pass_fds: Sequence[int] = (),
) -> bytes:
    """Git's output. An exit status other than 0 and those in `allow` is refused in git's own words."""
    environment = {name: value for name, value in os.environ.items() if INHERITED.match(name)} | ENVIRONMENT
    # Without a ceiling, a damaged submodule would answer with its parent's data.
    environment["GIT_CEILING_DIRECTORIES"] = str(repo.root.absolute().parent)
    settings = [*SETTINGS, *settings]
    if repo.store:
        repo.store.mkdir(mode=0o700, parents=True, exist_ok=True)
        objects = re.sub(r'["\\]', r"\\\g<0>", str(folders(repo).common / "objects"))
        environment["GIT_OBJECT_DIRECTORY"] = str(repo.store.absolute())
        environment["GIT_ALTERNATE_OBJECT_DIRECTORIES"] = f'"{objects}"'
        settings.append(f"lfs.storage={repo.store.absolute() / 'lfs'}")
    if repo.foreign:
        environment |= {"GIT_WORK_TREE": str(repo.root.absolute()), "GIT_ALLOW_PROTOCOL": ""}
        settings += without_filters(repo, keep=(b"system", b"global"))
    if args[0] not in FIRES_NO_HOOK:
        # Since git 2.54 a hook can be defined in the settings, where `core.hooksPath` does not reach it.
        settings += [f"{name}.enabled=false" for name in _configured(repo, "hook")]
    plain = ("--no-ext-diff", "--no-textconv") if args[0] in SHOWS_DIFFS else ()
    options = [word for assignment in settings for word in ("-c", assignment)]
    done = process.run(
        ["git", *options, args[0], *plain, *args[1:]],
        repo.root,
        env={**environment, **(env or {})},
        stdin=stdin,
        timeout=TIMEOUT_SECONDS,
        pass_fds=pass_fds,
        trusted=True,
    )
    if done.status and done.status not in allow:
        cause = done.stderr.decode(errors="replace").strip()[-1000:] or f"exit status {done.status}"
        advice = "\nCheck that git is installed and that the folder exists." if done.status == 127 else ""
        raise Refused(f"git {args[0]} failed in {path_text(bytes(repo.root))}: {cause}{advice}")
    return done.stdout


def recalled(repo: Repo, *args: str, allow: Sequence[int] = ()) -> bytes:
    """For a question about the work tree or the settings that one job may ask many times."""
    return memory.recall(repo.root, args, lambda: git(repo, *args, allow=allow))


def line(output: bytes) -> str:
    return os.fsdecode(output.removesuffix(b"\n"))


def records(output: bytes) -> list[bytes]:
    return output.split(b"\0")[:-1]


def path_text(raw: bytes) -> str:
    r"""A path as text that JSON and prompts can carry: a byte that is not UTF-8 is written `\xe9`."""
    if b"\\" in raw:
        raw = re.sub(rb"\\(?=x(5c|[89a-f][0-9a-f]))", rb"\\x5c", raw)
    return raw.decode(errors="backslashreplace")


def path_bytes(text: str) -> bytes:
    """The reverse of `path_text`."""
    raw = text.encode(errors="surrogateescape")
    return re.sub(rb"\\x(5c|[89a-f][0-9a-f])", lambda found: bytes([int(found[1], 16)]), raw)


def folders(repo: Repo) -> Folders:
    own = repo.root / ".git"
    try:
        own = own if own.is_dir() else pointed_to(own)
        common = pointed_to(own / "commondir") if (own / "commondir").exists() else own
    except (OSError, ValueError):
        raise Refused(f"{repo.root} is not the top of a git work tree. Run `git init` there.") from None
    return Folders(own.resolve(), common.resolve())


def pointed_to(pointer: Path) -> Path:
    """Where one of git's one-line files leads: `.git`, `commondir` or `gitdir`."""
    if not pointer.is_file():  # Reading a pipe would never end.
        raise FileNotFoundError(pointer)
    return pointer.parent / os.fsdecode(pointer.read_bytes().removeprefix(b"gitdir: ").rstrip(b"\r\n"))


def setting(repo: Repo, name: str) -> str:
    """Empty if it is not set."""
    return line(git(repo, "config", "--get", name, allow=[1]))


def without_filters(repo: Repo, keep: Sequence[bytes] = ()) -> list[str]:
    """Settings that switch off the clean and smudge programs, except those from the scopes in `keep`."""
    resets = ("clean=", "smudge=", "process=", "required=false")
    return [f"{name}.{reset}" for name in _configured(repo, "filter", keep) for reset in resets]


def _configured(repo: Repo, section: str, skip: Sequence[bytes] = ()) -> set[str]:
    """Each `section.name` that has a setting, outside the scopes in `skip`."""
    query = ("config", "-z", "--show-scope", "--name-only", "--get-regexp", r"^(hook|filter)\..*\.")
    listed = records(recalled(Repo(repo.root), *query, allow=[1]))
    keys = [key for scope, key in zip(listed[::2], listed[1::2], strict=True) if scope not in skip]
    keys = [key for key in keys if key.startswith(section.encode())]
    if any(b"=" in key for key in keys):
        raise Refused(f"A git {section} in {repo.root} has '=' in its name. Rename or remove it.")
    return {os.fsdecode(key.rpartition(b".")[0]) for key in keys}


def submodule(repo: Repo, path: bytes) -> Repo | None:
    """The repository that is checked out at this path, if any."""
    if not os.path.exists(b"%s/%s/.git" % (repo.root, path)):
        return None
    root = repo.root.resolve() / os.fsdecode(path)
    if root.resolve() != root:
        return None
    own, common = folders(Repo(root))
    absorbed = own == common and own.is_relative_to(folders(repo).common)
    return Repo(root, repo.store, foreign=repo.foreign or not absorbed)


def lookup(repo: Repo, name: str) -> str | None:
    """The id of the object with this name, or None."""
    if name.startswith(("-", "^")) or "\0" in name:
        return None
    found = line(git(repo, "rev-parse", "--quiet", "--verify", name, allow=[1]))
    # A range fails too, but only after its ends have been printed.
    return found if found.isalnum() else None


def resolve(repo: Repo, revision: str) -> str:
    # In two steps, as a suffix would become part of a search such as `:/fix`.
    found = lookup(repo, revision)
    commit = found and lookup(repo, f"{found}^{{commit}}")
    if not commit:
        raise Refused(f"{revision!r} is not a commit here. Name a branch, tag or commit, or fetch it first.")
    return commit


def tree_of(repo: Repo, commit: str | None) -> str:
    if commit is None:
        return line(recalled(repo, "hash-object", "-t", "tree", "--stdin"))
    return lookup(repo, f"{commit}^{{tree}}") or tree_of(repo, resolve(repo, commit))


def has_commit(repo: Repo, commit: str) -> bool:
    return lookup(repo, f"{commit}^{{commit}}") is not None


def contains(repo: Repo, commit: str, ancestor: str) -> bool:
    return not git(repo, "rev-list", "--max-count=1", ancestor, f"^{commit}", "--")


def merge_base(repo: Repo, a: str, b: str) -> str:
    base = line(git(repo, "merge-base", resolve(repo, a), resolve(repo, b), allow=[1]))
    if not base:
        raise Refused(
            f"{a} and {b} share no history here. Name another base, or in a shallow clone run "
            "`git fetch --unshallow`."
        )
    return base


def listing(repo: Repo, tree: str) -> Mapping[bytes, Entry]:
    """Every file and submodule of a tree or a commit, by path."""
    return _whole_tree(repo, id_of(repo, tree))


def paths_in(repo: Repo, tree: str) -> list[str]:
    return list(map(path_text, listing(repo, tree)))


def entry(repo: Repo, tree: str, path: bytes) -> Entry | None:
    """What a tree holds at this path. It lists only the folders on the way, so the tree may be huge."""
    found: Entry | None = Entry(FOLDER, id_of(repo, tree))
    for name in path.split(b"/"):
        found = _one_folder(repo, found.oid).get(name) if found and found.mode == FOLDER else None
    return found


def read(repo: Repo, tree: str, path: str) -> bytes | None:
    """The content of a file in a tree or in one of its submodules. None if there is no such file."""
    parts = [part for part in path_bytes(path).split(b"/") if part != b"."]
    found = entry(repo, tree, b"/".join(parts))
    if found:
        return None if found.mode in (FOLDER, GITLINK) else blob(repo, found.oid)
    for depth in range(1, len(parts)):
        folder = b"/".join(parts[:depth])
        if (above := entry(repo, tree, folder)) and above.mode == GITLINK:
            inner = submodule(repo, folder)
            if inner and (inner_tree := lookup(inner, f"{above.oid}^{{tree}}")):
                return read(inner, inner_tree, path_text(b"/".join(parts[depth:])))
    return None


def id_of(repo: Repo, tree: str) -> str:
    """What an id names never changes, so its listing can be kept."""
    return tree if OBJECT_ID.fullmatch(tree) else tree_of(repo, tree)


@lru_cache(maxsize=4)
def blob(repo: Repo, oid: str) -> bytes:
    return git(repo, "cat-file", "blob", oid)


@lru_cache(maxsize=3)
def _whole_tree(repo: Repo, oid: str) -> dict[bytes, Entry]:
    return _entries(git(repo, "ls-tree", "-r", "-z", oid))


@lru_cache(maxsize=256)
def _one_folder(repo: Repo, oid: str) -> dict[bytes, Entry]:
    return _entries(git(repo, "ls-tree", "-z", oid))


def _entries(listed: bytes) -> dict[bytes, Entry]:
    rows = re.findall(rb"(\d+) \w+ (\w+)\t([^\0]*)\0", listed)
    return {path: Entry(mode, oid.decode()) for mode, oid, path in rows}
