"""The branch that work starts from and is delivered to, whatever it is called and whichever copy is ahead."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.workspace.git import (
    Repo,
    contains,
    git,
    line,
    lookup,
    merge_base,
    remotes,
    resolve,
    setting,
)
from graphcycle.workspace.git.head import current_branch

USUAL_NAMES = ("main", "master", "trunk", "develop")
LONG_LIVED = re.compile(
    r"develop|(release|stable|maint|maintenance|support)([/-]v?\d.*)?|v?\d+\.(\d+\.)?(\d+|x)|v\d+"
)
"""Like the default branch, these take finished work, and are not merged as a whole."""
MOST_COMPARED = 20
OUR_PREFIXES = ("graph/", "graph-")


class BaseBranch(NamedTuple):
    name: str
    """Without any remote's name."""
    copies: list[str]
    """The commits at which the local branch and the remote's stand, the local one first."""


def find(repo: Repo, named: str | None = None, *, ask_remote: bool = False) -> BaseBranch:
    """The `named` branch, given as `release` or `origin/release`, or else the default one.

    Only with `ask_remote` is the network used, and then a remote that does not answer is left out.
    """
    name = _without_remote(repo, named) if named else default_name(repo)
    if name is None:
        raise Refused("It is not clear which branch is this repository's default. Name one with --base.")
    copies = _copies(repo, name)
    if ask_remote:
        with suppress(Refused):
            copies += filter(None, [remotes.tip(repo, remotes.for_base(repo), name)])
    if not copies:
        raise Refused(f"There is no branch {name[:80]!r} with a commit here. Name another, or fetch it.")
    return BaseBranch(name, list(dict.fromkeys(copies)))


def furthest(repo: Repo, copies: list[str]) -> str:
    """The copy that is ahead. Of two that have diverged, the earlier in the list."""
    ahead = copies[0]
    for copy in copies[1:]:
        if contains(repo, copy, ahead):
            ahead = copy
    return ahead


def fork_point(repo: Repo, tip: str, named: str | None = None) -> str:
    """The last commit that `tip` shares with any copy of the base. `named` may also be any commit."""
    named = named or long_lived(repo, tip)
    copies = _copies(repo, named) if named else find(repo).copies
    if not copies:
        return merge_base(repo, str(named), tip)
    # In a fork, work often starts from the parent, though nobody has chosen that for pull requests.
    parents = _commits(repo, [f"refs/remotes/upstream/{named or default_name(repo)}"])
    shared = line(git(repo, "merge-base", resolve(repo, tip), *copies, *parents, allow=[1]))
    return shared or merge_base(repo, copies[0], tip)


def long_lived(repo: Repo, tip: str = "HEAD") -> str | None:
    """The branch such as `develop` or `1.x` that `tip` builds on, if that is nearer than the default one."""
    newest_first = ("--sort=-committerdate", "--format=%(refname)", "refs/heads", "refs/remotes")
    refs = os.fsdecode(git(repo, "for-each-ref", *newest_first)).split()
    names = dict.fromkeys(re.sub(r"^refs/(heads|remotes/[^/]+)/", "", ref) for ref in refs)
    others = [name for name in names if LONG_LIVED.fullmatch(name) and name != tip]
    if not others or not (default := default_name(repo)):
        return None
    if tip == "HEAD" and (here := current_branch(repo)) in (default, *others):
        return None if here == default else here
    commit = resolve(repo, tip)

    def distance(name: str) -> int:
        return int(line(git(repo, "rev-list", "--count", commit, "--not", *_copies(repo, name), "--")))

    nearest = min([default, *others[:MOST_COMPARED]], key=distance)
    return None if nearest == default else nearest


def default_name(repo: Repo) -> str | None:
    """What the remote calls its default; else a usual name; else the branch that history began on."""
    tracked = _tracked_remotes(repo)
    for remote in tracked:
        prefix = f"refs/remotes/{remote}/"
        head = line(git(repo, "symbolic-ref", "--quiet", f"{prefix}HEAD", allow=[1]))
        if head and lookup(repo, head):  # After a rename on the remote it leads nowhere.
            return head.removeprefix(prefix)
    local = {*names_under(repo, "refs/heads/"), *filter(None, [current_branch(repo)])}
    known = local.union(*(names_under(repo, f"refs/remotes/{remote}/") for remote in tracked))
    for name in (setting(repo, "init.defaultBranch"), *USUAL_NAMES):
        if name in known:
            return name
    users = [name for name in local if not name.startswith(OUR_PREFIXES)]
    return users[0] if len(users) == 1 else _first_branch(repo)


def is_branch_name(repo: Repo, name: str) -> bool:
    if name.startswith("-") or "\0" in name or name == "HEAD":
        return False
    ref = f"refs/heads/{name}"
    return line(git(repo, "check-ref-format", "--normalize", ref, allow=[1])) == ref


def _first_branch(repo: Repo) -> str | None:
    began = ("--grep-reflog=^commit (initial)", "--grep-reflog=^clone:", "--basic-regexp")
    entries = git(repo, "log", "--walk-reflogs", "--branches", "--format=%gd", *began, allow=[128])
    names = {entry.rpartition("@{")[0] for entry in os.fsdecode(entries).splitlines()}
    return names.pop() if len(names) == 1 else None


def _tracked_remotes(repo: Repo) -> list[str]:
    """Those whose copy of the base counts, the one for pull requests first."""
    try:
        return list(dict.fromkeys([remotes.for_base(repo).name, remotes.for_branches(repo).name]))
    except Refused:
        return ["origin"]


def names_under(repo: Repo, prefix: str) -> list[str]:
    listed = os.fsdecode(git(repo, "for-each-ref", "--format=%(refname)", prefix))
    return [ref.removeprefix(prefix) for ref in listed.splitlines()]


def _without_remote(repo: Repo, named: str) -> str:
    if named in names_under(repo, "refs/heads/"):
        return named
    remote = next((remote for remote in remotes.names(repo) if named.startswith(f"{remote}/")), None)
    return named.removeprefix(f"{remote}/") if remote else named


def _copies(repo: Repo, name: str) -> list[str]:
    if not is_branch_name(repo, name):
        return []
    own = f"refs/heads/{name}"
    upstream = line(git(repo, "for-each-ref", "--format=%(upstream)", own))
    # A branch that was cut from origin/main follows that, but is no copy of it.
    followed = [upstream] if upstream.endswith(f"/{name}") else []
    tracked = [f"refs/remotes/{remote}/{name}" for remote in _tracked_remotes(repo)]
    return _commits(repo, [own, *followed, *tracked])


def _commits(repo: Repo, refs: list[str]) -> list[str]:
    return [commit for ref in dict.fromkeys(refs) if (commit := lookup(repo, ref))]


def is_only_a_checkpoint(repo: Repo, commit: str | None) -> bool:
    """Whether it is an agent's work, which no branch or tag of the user's has taken in."""
    if not (commit and lookup(repo, commit)):
        return False
    if not line(git(repo, "log", "-1", "--format=%(trailers:key=Cycle-State)", commit)):
        return False
    kinds = ("refs/heads", "refs/remotes", "refs/tags")
    holders = os.fsdecode(git(repo, "for-each-ref", "--format=%(refname)", "--contains", commit, *kinds))
    return all(any(f"/{prefix}" in name for prefix in OUR_PREFIXES) for name in holders.split())
