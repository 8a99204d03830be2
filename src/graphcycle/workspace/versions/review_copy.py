"""A temporary copy of a tree's files, for a critic to read while the user keeps editing."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphcycle.workspace.git import (
    SYMLINK,
    Repo,
    git,
    lfs,
    lookup,
    path_bytes,
    submodule,
    tree_of,
    without_filters,
)
from graphcycle.workspace.git.changes import TEXT_LIMIT, pairs
from graphcycle.workspace.git.objects import borrowing
from graphcycle.workspace.git.patches import as_text
from graphcycle.workspace.processes.scratch import scratch
from graphcycle.workspace.secrets.masking import Masker

SETTINGS = (
    "core.symlinks=false",
    "core.autocrlf=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
    "checkout.workers=0",
)
LINKS = re.compile(rb"\0(1[26]0000) (\w+) 0\t([^\0]+)")


@contextmanager
def frozen(repo: Repo, tree: str, base: str | None = None) -> Iterator[Path]:
    """A symlink that would lead out of the copy, or nowhere, is a plain file that holds its target.

    With a `base` commit the copy has a `.git`, in which the files are uncommitted work on that commit.
    """
    with scratch() as folder:
        copy = folder / "tree"
        links = _check_out(repo, tree, copy, folder / "index")
        _link_inside(copy, links)
        if base:
            _add_history(repo, Repo(copy), folder / "index", base)
        _make_readable(repo, tree, base or "HEAD", copy)
        yield copy


def _make_readable(repo: Repo, tree: str, base: str, copy: Path) -> None:
    """In the files of the change, put text in the place of LFS pointers, and mask secrets."""
    masker = Masker(repo.root)
    for pair in pairs(repo, tree_of(repo, lookup(repo, f"{base}^{{commit}}")), tree):
        file = copy / os.fsdecode(path_bytes(pair.versions[-1].path))
        if not pair.new or file.is_symlink() or not file.is_file() or file.stat().st_size > TEXT_LIMIT:
            continue
        content = file.read_bytes()
        if (stored := lfs.stored(pair.repo, content)) and stored.stat().st_size <= TEXT_LIMIT:
            content = stored.read_bytes()
            file.write_bytes(content)
        text = as_text(content, file.name)
        if text and (shown := masker.text(text)) != text:
            file.write_bytes(shown.encode())


def _add_history(repo: Repo, copy: Repo, index: Path, base: str) -> None:
    borrowing.init(copy, repo)
    own = copy.root / ".git"
    (own / "info").mkdir(exist_ok=True)
    (own / "info/attributes").write_text("* -filter\n")
    if commit := lookup(Repo(repo.root), f"{base}^{{commit}}"):
        (own / "HEAD").write_text(f"{commit}\n")
    # The checkout's own index knows which files are unchanged, so that git need not read them again.
    index.rename(own / "index")
    git(copy, "reset", "--quiet", "--no-refresh", "--intent-to-add")


def _check_out(repo: Repo, tree: str, target: Path, index: Path) -> list[Path]:
    """Write the files, each symlink as a plain file. Returns those symlinks."""
    target.mkdir(exist_ok=True)
    index.unlink(missing_ok=True)
    env = {"GIT_INDEX_FILE": str(index), "GIT_WORK_TREE": str(target)}
    # A smudge filter could fetch from the network, or decrypt what the repository keeps encrypted.
    git(repo, "read-tree", "--reset", "-u", tree, env=env, settings=[*SETTINGS, *without_filters(repo)])
    links = []
    for mode, oid, path in LINKS.findall(b"\0" + git(repo, "ls-files", "-z", "--stage", env=env)):
        if mode == SYMLINK:
            links.append(target / os.fsdecode(path))
        elif (inner := submodule(repo, path)) and (inner_tree := lookup(inner, f"{oid.decode()}^{{tree}}")):
            links += _check_out(inner, inner_tree, target / os.fsdecode(path), index.with_name("inner"))
    return links


def _link_inside(copy: Path, links: list[Path]) -> None:
    # All are made before any is judged, because where one leads depends on the others.
    targets = {link: link.read_bytes() for link in links}
    for link, target in targets.items():
        link.unlink()
        try:
            os.symlink(target, bytes(link))
        except (OSError, ValueError):
            link.write_bytes(target)
    for link in [link for link in links if not _stays_inside(copy, link)]:
        link.unlink()
        link.write_bytes(targets[link])


def _stays_inside(copy: Path, link: Path) -> bool:
    try:
        return Path(os.path.realpath(link, strict=True)).is_relative_to(copy)
    except OSError:
        return False
