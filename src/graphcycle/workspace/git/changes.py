"""What differs between two trees, file by file, submodules included."""

import posixpath
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import Literal, NamedTuple

from graphcycle.errors import Refused
from graphcycle.rules.path_kinds import is_source
from graphcycle.workspace.git import (
    GITLINK,
    Repo,
    git,
    id_of,
    lfs,
    lookup,
    patches,
    path_bytes,
    path_text,
    records,
    submodule,
    tree_of,
)

TEXT_LIMIT = 32 * 1024 * 1024
"""A larger file is listed like a binary one, by size and id."""
BATCH_BYTES = 64 * 1024 * 1024
"""How much content is read at a time."""
ENCRYPTED = b"\0GITCRYPT\0"

ChangeStatus = Literal["added", "modified", "deleted", "renamed"]


class Change(NamedTuple):
    path: str
    old_path: str | None
    """Set for a rename."""
    status: ChangeStatus
    added: int
    deleted: int
    binary: bool
    size: int
    """Of the new content, or of the old for a deleted file. The same goes for `blob`."""
    blob: str
    patch: str
    encrypted: bool = False
    """With git-crypt. It then counts as binary, since no model is to see it in clear."""


class FileVersion(NamedTuple):
    path: str
    mode: bytes
    oid: str


class Pair(NamedTuple):
    """One file before and after, with the repository that holds its content."""

    repo: Repo
    old: FileVersion | None
    new: FileVersion | None

    @property
    def versions(self) -> list[FileVersion]:
        return [version for version in (self.old, self.new) if version]


def changed_paths(repo: Repo, old_tree: str, new_tree: str) -> list[str]:
    """A renamed file is listed under both of its names."""
    return sorted({version.path for pair in pairs(repo, old_tree, new_tree) for version in pair.versions})


def changes(repo: Repo, old_tree: str, new_tree: str, paths: Sequence[str] = ()) -> list[Change]:
    """`paths` keeps only those files and folders."""
    wanted = tuple(posixpath.normpath(path) + "/" for path in paths)
    by_repo: dict[Repo, list[Pair]] = {}
    for pair in _through_submodules(repo, old_tree, new_tree, "", "--find-renames"):
        if (
            not wanted
            or "./" in wanted
            or any(f"{version.path}/".startswith(wanted) for version in pair.versions)
        ):
            by_repo.setdefault(pair.repo, []).append(pair)
    found = [change for owner, owned in by_repo.items() for change in _describe_all(owner, owned)]
    return sorted(found, key=lambda change: change.path)


def pairs(repo: Repo, old_tree: str, new_tree: str) -> list[Pair]:
    return list(_through_submodules(repo, old_tree, new_tree, "", "--no-renames"))


def own_pairs(repo: Repo, old_tree: str, new_tree: str, renames: str = "--no-renames") -> Iterator[Pair]:
    """In this repository alone: a submodule is one entry."""
    fields = iter(records(_difference(repo, id_of(repo, old_tree), id_of(repo, new_tree), renames)))
    for header in fields:
        old_mode, new_mode, old_oid, new_oid, status = header[1:].split()
        old_path = path_text(next(fields))
        new_path = path_text(next(fields)) if status.startswith(b"R") else old_path
        old = FileVersion(old_path, old_mode, old_oid.decode()) if status != b"A" else None
        new = FileVersion(new_path, new_mode, new_oid.decode()) if status != b"D" else None
        yield Pair(repo, old, new)


@lru_cache(maxsize=8)
def _difference(repo: Repo, old_id: str, new_id: str, renames: str) -> bytes:
    options = ("-r", "-z", "--raw", "--no-abbrev", "--ignore-submodules=none", renames)
    return git(repo, "diff-tree", *options, old_id, new_id, "--") if old_id != new_id else b""


def _through_submodules(
    repo: Repo, old_tree: str, new_tree: str, prefix: str, renames: str
) -> Iterator[Pair]:
    for pair in own_pairs(repo, old_tree, new_tree, renames):
        old, new = (
            version and version._replace(path=prefix + version.path) for version in (pair.old, pair.new)
        )
        inside = (
            _inside(pair, prefix, renames)
            if any(version.mode == GITLINK for version in pair.versions)
            else []
        )
        if inside:
            yield from inside
            # What took the place of a submodule, or gave way to one, is a change of its own.
            old, new = (version if version and version.mode != GITLINK else None for version in (old, new))
        if old or new:
            yield Pair(repo, old, new)


def _inside(pair: Pair, prefix: str, renames: str) -> list[Pair]:
    """The changes in a submodule. Empty if it is not checked out, or lacks one of the commits."""
    path = pair.versions[-1].path
    inner = submodule(pair.repo, path_bytes(path))
    if inner is None:
        return []
    old, new = (
        lookup(inner, f"{version.oid}^{{tree}}")
        if version and version.mode == GITLINK
        else tree_of(inner, None)
        for version in (pair.old, pair.new)
    )
    if new is None:
        return []
    # Without the old commit, as in a shallow clone, all that it holds now is shown as new.
    return list(_through_submodules(inner, old or tree_of(inner, None), new, f"{prefix}{path}/", renames))


def _describe_all(repo: Repo, owned: list[Pair]) -> Iterator[Change]:
    oids = list({version.oid for pair in owned for version in pair.versions if version.mode != GITLINK})
    listed = git(repo, "cat-file", "--batch-check=%(objectsize)", stdin=_lines(oids)).splitlines()
    if missing := [entry for entry in listed if not entry.isdigit()]:
        raise Refused(f"Git says of a changed file: {missing[0].decode()}. Run `git fsck` in {repo.root}.")
    sizes = dict(zip(oids, map(int, listed), strict=True))
    batch: list[Pair] = []
    weight = 0
    for pair in owned:
        batch.append(pair)
        weight += sum(sizes.get(version.oid, 0) for version in pair.versions)
        if weight > BATCH_BYTES or pair is owned[-1]:
            yield from _describe(repo, batch, sizes)
            batch, weight = [], 0


def _describe(repo: Repo, batch: list[Pair], sizes: dict[str, int]) -> Iterator[Change]:
    oids = list({version.oid for pair in batch for version in pair.versions if version.mode != GITLINK})
    oids = [oid for oid in oids if sizes[oid] <= TEXT_LIMIT]
    output = git(repo, "cat-file", "--batch=", "--buffer", stdin=_lines(oids))
    contents = {}
    start = 1
    for oid in oids:
        contents[oid] = output[start : start + sizes[oid]]
        start += sizes[oid] + 2

    @cache
    def text(version: FileVersion | None) -> str | None:
        if version is None:
            return ""
        if version.mode == GITLINK:
            return f"Subproject commit {version.oid}\n"
        return _text(repo, contents[version.oid], version.path) if version.oid in contents else None

    for version in (pair.new for pair in batch if pair.new):
        _require_present(repo, contents.get(version.oid, b""), version.path)
    # Text that replaces a binary file is still text to review.
    texts = [(text(pair.old) or "", text(pair.new) or "") for pair in batch]
    binaries = [text(pair.versions[-1]) is None for pair in batch]
    hunks = patches.hunks(
        [("", "") if binary else both for both, binary in zip(texts, binaries, strict=True)]
    )
    for pair, binary, body in zip(batch, binaries, hunks, strict=True):
        last = pair.versions[-1]
        moved_from = pair.old.path if pair.old and pair.old.path != last.path else None
        old, new = (version and (version.path, version.mode.decode()) for version in (pair.old, pair.new))
        yield Change(
            path=last.path,
            old_path=moved_from,
            status=_status(pair),
            added=body.count("\n+"),
            deleted=body.count("\n-"),
            binary=binary,
            size=lfs.size(contents.get(last.oid, b"")) or sizes.get(last.oid, 0),
            blob=last.oid,
            patch=patches.patch(old, new, None if binary else body),
            encrypted=contents.get(last.oid, b"").startswith(ENCRYPTED),
        )


def _require_present(repo: Repo, content: bytes, path: str) -> None:
    if lfs.is_pointer(content) and is_source(path) and not lfs.stored(repo, content):
        raise Refused(f"{path} is under Git LFS, and its content is not here. Run `git lfs fetch --all`.")


def _text(repo: Repo, content: bytes, path: str) -> str | None:
    if content.startswith(ENCRYPTED):
        return None
    if not lfs.is_pointer(content):
        return patches.as_text(content, path)
    file = lfs.stored(repo, content)
    return patches.as_text(file.read_bytes(), path) if file and file.stat().st_size <= TEXT_LIMIT else None


def _status(pair: Pair) -> ChangeStatus:
    if not pair.new:
        return "deleted"
    if not pair.old:
        return "added"
    return "modified" if pair.old.path == pair.new.path else "renamed"


def _lines(oids: list[str]) -> bytes:
    return "".join(f"{oid}\n" for oid in oids).encode()
