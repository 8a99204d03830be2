"""The git side of a checkout: a tree's files, its submodules, and a `.git` to read in each."""

import os
import shutil
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.rules.path_kinds import bears_on_packages, is_implementation
from graphcycle.workspace.git import (
    GITLINK,
    Repo,
    folders,
    git,
    line,
    listing,
    lookup,
    private,
    records,
    submodule,
)
from graphcycle.workspace.trial import files

SETTINGS = ("core.sparseCheckout=false", "index.sparse=false", "core.untrackedCache=false")
AUTHOR = "graphcycle <graphcycle@localhost> 946684800 +0000"


class Layer(NamedTuple):
    """The project's own tree, or a submodule's."""

    repo: Repo
    prefix: str
    """Its path from the top, with a closing slash. Empty for the project itself."""
    commit: str
    versions: dict[str, str]
    """By path from the top: all that decides a file's content."""
    submodules: list[str]


def layers(repo: Repo, tree: str) -> list[Layer]:
    if not tree.isalnum():
        raise Refused(f"{tree!r} is not the id of a git tree. Give one that `git rev-parse` prints.")
    return _layers(repo, "", _commit_for(repo, tree), tree)


def without_local_settings(layers: list[Layer], captured: Collection[str]) -> list[Layer]:
    """Less the settings whose edits the user keeps out of commits, so that their own copy is used."""
    local = {
        name: oid
        for name, oid in private.pins(layers[0].repo).skipped.items()
        if name in captured and not (is_implementation(name) or bears_on_packages(name))
    }

    def is_local(name: str, version: str) -> bool:
        return name in local and local[name] in version.split()

    return [
        layer._replace(versions={name: at for name, at in layer.versions.items() if not is_local(name, at)})
        for layer in layers
    ]


def _commit_for(repo: Repo, tree: str) -> str:
    """HEAD, or a child of it that holds the tree, so that `git status` in the checkout is clean."""
    names = f"{tree}^{{tree}}\nHEAD^{{tree}}\nHEAD\n".encode()
    tree_id, head_tree, head = line(git(repo, "cat-file", "--batch-check=%(objectname)", stdin=names)).split(
        "\n"
    )
    if not tree_id.isalnum():
        raise Refused(f"Git no longer has the tree {tree} in {repo.root}. Start the run again.")
    if tree_id == head_tree:
        return head
    parent = f"parent {head}\n" if head.isalnum() else ""
    text = f"tree {tree_id}\n{parent}author {AUTHOR}\ncommitter {AUTHOR}\n\nTrial\n"
    return line(git(repo, "hash-object", "-w", "-t", "commit", "--stdin", stdin=text.encode()))


def _layers(repo: Repo, prefix: str, commit: str, tree: str) -> list[Layer]:
    listed = listing(repo, tree)
    attributes = files.digest_of([pair for pair in listed.items() if pair[0].endswith(b".gitattributes")])
    own = Layer(repo, prefix, commit, {}, [])
    found = [own]
    for path, (mode, oid) in listed.items():
        name = prefix + os.fsdecode(path)
        if mode != GITLINK:
            own.versions[name] = f"{mode.decode()} {oid} {attributes}"
            continue
        own.submodules.append(name)
        if inner := submodule(repo, path):
            if not lookup(inner, f"{oid}^{{tree}}"):
                raise Refused(f"The submodule {name} lacks commit {oid}. Run `git fetch` in it.")
            found += _layers(inner, f"{name}/", oid, oid)
    return found


def write(layer: Layer, top: Path, index: Path, missing: Collection[str], touched: bool) -> None:
    """Git runs in the user's repository, so that filters and LFS find their settings, keys and objects."""
    tree = top / layer.prefix
    env = {"GIT_INDEX_FILE": str(index), "GIT_WORK_TREE": str(tree)}
    repo = layer.repo
    index.with_name(f"{index.name}.lock").unlink(missing_ok=True)
    git(repo, "read-tree", "--reset", layer.commit, env=env, settings=SETTINGS)
    names = [name.removeprefix(layer.prefix) for name in layer.versions if name in missing]
    if names:
        paths = b"".join(os.fsencode(name) + b"\0" for name in names)
        git(repo, "checkout-index", "-f", "-u", "-z", "--stdin", stdin=paths, env=env, settings=SETTINGS)
    if touched:
        git(repo, "update-index", "-q", "--ignore-submodules", "--refresh", env=env, settings=SETTINGS)
    if (folders(repo).common / "lfs/objects").is_dir():
        stored = git(repo, "ls-files", "-z", ":(attr:filter=lfs)", env=env | {"GIT_LITERAL_PATHSPECS": "0"})
        _outdate([tree / os.fsdecode(name) for name in records(stored)], index)
    _write_git_folder(layer, tree / ".git", index)


def _outdate(stored: list[Path], index: Path) -> None:
    """Git reads again a file of the same second as its index. LFS then writes where a check cannot."""
    while any(int(file.lstat().st_mtime) == int(index.stat().st_mtime) for file in stored):
        time.sleep(0.05)
        os.utime(index)


def _write_git_folder(layer: Layer, folder: Path, index: Path) -> None:
    """As git makes for a linked work tree, but the user's repository is not told of this one."""
    common = folders(layer.repo).common
    folder.mkdir()
    (folder / "commondir").write_bytes(bytes(common) + b"\n")
    (folder / "gitdir").write_bytes(bytes(folder) + b"\n")
    (folder / "HEAD").write_text(f"{layer.commit}\n")
    shutil.copy2(index, folder / "index")
    if (common / "reftable").is_dir():  # There, HEAD is a row of a table that only git can write.
        (folder / "reftable").mkdir()
        git(Repo(folder.parent), "update-ref", "--no-deref", "HEAD", layer.commit)
