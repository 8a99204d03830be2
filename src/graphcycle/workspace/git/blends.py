"""Making git trees that no one committed: one tree with some files of another."""

from collections.abc import Callable, Mapping
from pathlib import PurePosixPath

from graphcycle.workspace.git import (
    FOLDER,
    GITLINK,
    SYMLINK,
    Repo,
    blob,
    entry,
    git,
    line,
    lookup,
    path_bytes,
    submodule,
    tree_of,
)
from graphcycle.workspace.git.changes import FileVersion, Pair, own_pairs
from graphcycle.workspace.git.index import with_entries

FILE = b"100644"
STAND_IN = "tree {}\nauthor {who}\ncommitter {who}\n\nAn experiment\n"

Blend = Callable[[str, bytes | None, bytes | None], bytes | None]
"""From a file's path and its two versions, the content to use. None is no file."""


def blended(
    repo: Repo, tree: str, other: str, wanted: Callable[[str], bool], blend: Blend, prefix: str = ""
) -> str:
    """`tree`, with a blend of each `wanted` file that differs in `other`."""
    entries: dict[str, FileVersion | None] = {}
    for pair in own_pairs(repo, tree, other):
        path = pair.versions[0].path
        if inner := _submodule_trees(pair):
            made = blended(*inner, wanted, blend, f"{prefix}{path}/")
            if made != inner[1]:
                entries[path] = pair.new if made == inner[2] else _stand_in(inner[0], path, made)
        elif not wanted(prefix + path):
            continue
        elif any(side.mode in (GITLINK, SYMLINK) for side in pair.versions):
            entries[path] = pair.new
        else:
            own, theirs = (side and blob(repo, side.oid) for side in (pair.old, pair.new))
            content = blend(prefix + path, own, theirs)
            if content == theirs:
                entries[path] = pair.new
            elif content != own:
                entries[path] = _stored(repo, path, pair.versions[-1].mode, content)
    return _with_entries(repo, tree, entries)


def with_files(repo: Repo, tree: str, files: Mapping[str, bytes | None]) -> str:
    """A file keeps its mode. None removes it."""
    entries: dict[str, FileVersion | None] = {}
    left = dict(files)
    for folder in {str(above) for path in files for above in PurePosixPath(path).parents}:
        found = entry(repo, tree, path_bytes(folder))
        if found and found.mode == GITLINK:
            start = f"{folder}/"
            inside = {path.removeprefix(start): left.pop(path) for path in files if path.startswith(start)}
            if inner := submodule(repo, path_bytes(folder)):
                made = with_files(inner, tree_of(inner, found.oid), inside)
                entries[folder] = _stand_in(inner, folder, made)
    for path, content in left.items():
        found = entry(repo, tree, path_bytes(path))
        entries[path] = _stored(repo, path, found.mode if found and found.mode != FOLDER else FILE, content)
    return _with_entries(repo, tree, entries)


def _submodule_trees(pair: Pair) -> tuple[Repo, str, str] | None:
    if not (pair.old and pair.new and pair.old.mode == pair.new.mode == GITLINK):
        return None
    inner = submodule(pair.repo, path_bytes(pair.old.path))
    if inner is None:
        return None
    old, new = (lookup(inner, f"{side.oid}^{{tree}}") for side in pair.versions)
    return (inner, old, new) if old and new else None


def _stand_in(inner: Repo, path: str, tree: str) -> FileVersion:
    text = STAND_IN.format(tree, who="graphcycle <graphcycle@localhost> 0 +0000")
    commit = line(git(inner, "hash-object", "-w", "-t", "commit", "--stdin", stdin=text.encode()))
    return FileVersion(path, GITLINK, commit)


def _stored(repo: Repo, path: str, mode: bytes, content: bytes | None) -> FileVersion | None:
    if content is None:
        return None
    return FileVersion(path, mode, line(git(repo, "hash-object", "-w", "--stdin", stdin=content)))


def _with_entries(repo: Repo, tree: str, entries: Mapping[str, FileVersion | None]) -> str:
    if not entries:
        return tree
    removal = b"0 " + b"0" * len(tree)
    info = b"".join(
        b"%s\t%s\0" % (side.mode + b" " + side.oid.encode() if side else removal, path_bytes(path))
        for path, side in entries.items()
    )
    return with_entries(repo, tree, info)
