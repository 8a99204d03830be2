"""What a worker may not read or change. Its CLI's own sandbox enforces it, or ours around all of it."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from graphcycle.agents.exchange import Request
from graphcycle.errors import Refused
from graphcycle.journal.locate import cache_folder
from graphcycle.workspace import git, sandbox
from graphcycle.workspace.processes.scratch import private_folder
from graphcycle.workspace.sandbox.environment import NEVER_PASSED, NOT_PASSED_WHEN_CONFINED
from graphcycle.workspace.sandbox.policy import Policy, for_check, git_places
from graphcycle.workspace.secrets import ignored, sources, values
from graphcycle.workspace.versions.branches import worktrees_folder

# Named even when unset here, since a launcher or a shell profile may set them.
MODEL_KEYS = (
    *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"),
    *("CODEX_API_KEY", "OPENAI_API_KEY"),
)
PROFILES = (
    ".bashrc",
    ".bash_profile",
    ".profile",
    ".zshenv",
    ".zshrc",
    ".zprofile",
    ".config/fish/config.fish",
)
NOT_UTF_8 = re.compile(r"[\udc80-\udcff]")
UNSPEAKABLE = re.compile(rf"[][*?{{}}]|{NOT_UTF_8.pattern}")
MAX_SECRETS = 400
"""All of them must fit in one argument of Codex's command line."""


class Confinement(NamedTuple):
    unreadable: list[Path]
    unwritable: list[Path]
    """The git folders, and the ignored files that a writer may only read."""


def around(request: Request, own_folder: Path, own_secrets: Iterable[str]) -> Confinement:
    """Hide what checks cannot see. A CLI's shell needs its own folder, but not the secrets in it."""
    cwd = request.cwd
    policy = for_check(cwd, request.hidden, reach="internet")
    hidden = [path for path, access in policy.items() if access == "deny" and path != own_folder.resolve()]
    hidden += [path.resolve() for name in own_secrets for path in own_folder.glob(name)]
    hidden += _profiles_with_keys()
    hidden = [part for path in hidden for part in _all_but(cwd, path)]
    kept = [path for path, access in policy.items() if access == "read" and cwd in path.parents]
    kept += [folder for tree in _trees(request) for folder in git.folders(git.Repo(tree))]
    own = _users_own(request)
    return Confinement([*hidden, *own.unreadable], [*kept, *own.unwritable])


@contextmanager
def whole_process(
    argv: Sequence[str],
    request: Request,
    own: Sequence[Path] = (),
    emptied: Sequence[Path] = (),
    readable: Sequence[Path] = (),
    covered: Mapping[Path, Path] | None = None,
) -> Iterator[list[str]]:
    """The command line of an agent that brings no sandbox. It has a check's limits, and the internet.

    It writes to the `own` paths that exist. It finds the `emptied` ones empty, and its writes there vanish.
    """
    policy = for_check(request.cwd, [*request.hidden, *_profiles_with_keys()], readable, reach="internet")
    policy |= {path.resolve(): "write" for path in own if path.exists()}
    policy |= _for_project(request, argv)
    policy |= {path.resolve(): "empty" for path in emptied if path.exists()}
    with sandbox.confine(argv, request.cwd, policy, internet=True, covered=covered) as confined:
        yield confined.argv


def for_shell(request: Request) -> Policy:
    """For what we run on an agent's behalf: a check's limits, and none of the user's private files."""
    hidden = [*request.hidden, *_profiles_with_keys(), cache_folder(), private_folder()]
    return for_check(request.cwd, hidden) | _for_project(request, ())


def path_outside(request: Request) -> str:
    """A PATH for what runs outside the shell's sandbox. The user's may lead into the work tree."""
    return sandbox.trusted_path([request.cwd, *_trees(request)])


@contextmanager
def off_the_project(argv: Sequence[str], request: Request) -> Iterator[list[str]]:
    """The command line of an agent that keeps all the user's rights, but for those to the project."""
    policy: Policy = {Path("/"): "write", **_for_project(request, argv)}
    if cache_folder().exists():
        policy[cache_folder().resolve()] = "deny"  # It holds copies of the secret files.
    if request.origin and request.origin.resolve() != request.cwd:
        policy[request.cwd] = "write"  # A copy, which is thrown away.
    with sandbox.confine(argv, request.cwd, policy, internet=True) as confined:
        yield confined.argv


def _for_project(request: Request, argv: Sequence[str]) -> Policy:
    """Only a writer changes anything, and only in its own tree. Nobody reads the user's private files."""
    trees = _trees(request)
    policy: Policy = {
        place.resolve(): "read" for tree in trees for place in (tree, *git_places(tree)) if place.exists()
    }
    policy[request.cwd] = "write" if request.writable else "read"
    own = _users_own(request, argv)
    policy |= dict.fromkeys(own.unwritable, "read")
    return policy | dict.fromkeys(own.unreadable, "deny")


def _users_own(request: Request, argv: Sequence[str] = ()) -> Confinement:
    """The secret and ignored files, but for the agent's own program and the folder that it works in."""
    places = [*argv, *os.get_exec_path(), __file__, ".", *map(str, _trees(request))]
    needed = [Path(os.path.realpath(request.cwd / place)) for place in places]
    hidden: list[Path] = []
    read_only: list[Path] = []
    for tree in sorted({tree for given in _trees(request) for tree in sources.trees(given)}):
        limits = ignored.limits(tree, is_writer=request.writable)
        # The worktrees of other runs and tasks hold copies.
        others = _all_but(request.cwd, worktrees_folder(git.Repo(tree)).resolve())
        private = [*limits.hidden, *filter(Path.exists, others)]
        hidden += (path for path in private if not any(each.is_relative_to(path) for each in needed))
        if tree == request.cwd:
            # Codex takes a glob only for a denial.
            read_only += (
                path for path in limits.read_only if not UNSPEAKABLE.search(str(path.relative_to(tree)))
            )
    # No name that is not UTF-8 can be given to a CLI. Only a secret's is worth a refusal.
    covered = {*(path for path in hidden if not NOT_UTF_8.search(str(path))), *_secrets(request)}
    return Confinement(
        sorted(path for path in covered if covered.isdisjoint(path.parents)),
        [path for path in read_only if covered.isdisjoint((path, *path.parents))],
    )


def _trees(request: Request) -> set[Path]:
    return {tree for tree in (request.cwd, request.origin) if tree and (tree / ".git").exists()}


def _secrets(request: Request) -> list[Path]:
    secrets = {
        file
        for tree in _trees(request)
        for file in sources.within_reach(tree, uncommitted_too=tree.resolve() != request.cwd)
    }
    if len(secrets) > MAX_SECRETS:
        raise Refused(
            f"{len(secrets)} untracked files look like secrets, such as {min(secrets)}, and only "
            f"{MAX_SECRETS} can be hidden from an agent. Move them out of the work tree."
        )
    return sorted(secrets)


def secret_variables(env: Mapping[str, str]) -> list[str]:
    """What an agent's shell prints reaches its model unmasked, so it gets no variable that holds a secret."""
    named = (name for name in env if NEVER_PASSED.fullmatch(name) or NOT_PASSED_WHEN_CONFINED.fullmatch(name))
    return sorted({*MODEL_KEYS, *named, *(name for name in env if values.in_variable(name, env[name]))})


def pattern(path: Path) -> str:
    """The CLIs read a denied path as a glob. Each escapes in its own way, but all take `?`."""
    if NOT_UTF_8.search(str(path)):
        raise Refused(f"{str(path)!a} cannot be hidden from an agent, as its name is not UTF-8. Rename it.")
    return re.sub(r"[][*(){}\\]", "?", str(path))


def _profiles_with_keys() -> list[Path]:
    return [path.resolve() for path in map(Path.home().joinpath, PROFILES) if _exports_key(path)]


def _exports_key(profile: Path) -> bool:
    try:
        return bool(re.search(rb"(_API_?KEY|_TOKEN|_ACCESS_KEY)[= ]", profile.read_bytes()))
    except OSError:
        return False


def _all_but(cwd: Path, hidden: Path) -> list[Path]:
    """Neither CLI can reopen a folder below a hidden one, so hide what lies beside the way down to `cwd`."""
    if not cwd.is_relative_to(hidden):
        return [hidden]
    above = [folder for folder in cwd.parents if folder.is_relative_to(hidden)]
    beside = [path for folder in above for path in folder.iterdir() if not path.is_symlink()]
    return [path for path in beside if not cwd.is_relative_to(path)]


@contextmanager
def tidied(tree: Path) -> Iterator[None]:
    """Both sandboxes put empty stand-ins where a writer may create nothing, and can leave them behind."""
    before = set(_dot_entries(tree))
    yield
    for path in sorted(set(_dot_entries(tree)) - before, reverse=True):
        with suppress(OSError):
            found = path.lstat()
            if stat.S_ISDIR(found.st_mode):
                path.rmdir()
            elif stat.S_ISREG(found.st_mode) and not found.st_size and not found.st_mode & stat.S_IWUSR:
                path.unlink()


def _dot_entries(tree: Path) -> list[Path]:
    entries = list(tree.glob(".*"))
    if not (tree / ".claude").is_symlink():
        entries += tree.glob(".claude/*")
    return entries
