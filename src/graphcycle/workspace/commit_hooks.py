"""The user's commit hooks, run as a check is, since they run the project's code.

They see a trial tree with a git folder of its own, in which the change is staged. They can stash, stage
and write objects there, and none of it reaches the user's repository.
"""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from graphcycle.errors import Refused
from graphcycle.workspace.checks import run_check
from graphcycle.workspace.git import Repo, folders, git, records, without_filters
from graphcycle.workspace.git.objects import borrowing
from graphcycle.workspace.sandbox.environment import PROJECT_PROGRAMS
from graphcycle.workspace.sandbox.policy import Reach
from graphcycle.workspace.secrets.masking import masked
from graphcycle.workspace.trial import Trial, survey

MESSAGE = ".git/COMMIT_EDITMSG"
MESSAGE_LIMIT = 100_000
HOOKS = {"pre-commit": "", "prepare-commit-msg": f"{MESSAGE} message", "commit-msg": MESSAGE}
"""In git's order, each with the arguments that `git commit -m` gives it."""
CALL = 'git hook run --ignore-missing {name} -- {arguments} || {{ echo "The {name} hook refused."; exit 1; }}'
SCRIPT = """\
cd {folder} || exit
{hooks}
git diff --cached --quiet {tree} && exit
echo "A hook changed these files, and no receipt covers that:"
git diff --cached --name-only {tree}
exit 1"""


class Draft(NamedTuple):
    """A commit that is about to be made."""

    branch: str
    parent: str
    tree: str
    message: str


def _folder(repo: Repo) -> Path:
    """The user's own hooks, even where the change edits them. Our setting of the path is left out."""
    query = ("config", "-z", "--show-scope", "--type=path", "--get-all", "core.hooksPath")
    listed = records(git(repo, *query, allow=[1]))[:-2]
    return repo.root / os.fsdecode(listed[-1]) if listed else folders(repo).common / "hooks"


def exist(repo: Repo) -> bool:
    """As files, or in the settings, which git allows since 2.54."""
    configured = git(repo, "config", "--get-regexp", r"^hook\..*\.event$", allow=[1]).decode().split()
    folder = _folder(repo)
    return any(name in configured or os.access(folder / name, os.X_OK) for name in HOOKS)


def _stage(repo: Repo, root: Path, draft: Draft) -> None:
    copy = Repo(root)
    shutil.rmtree(root / ".git")
    borrowing.init(copy, repo)
    refs = git(repo, "for-each-ref", "--format=update %(refname) %(objectname)", "refs/heads", "refs/remotes")
    git(copy, "update-ref", "--stdin", stdin=refs)
    git(copy, "update-ref", f"refs/heads/{draft.branch}", draft.parent)
    git(copy, "symbolic-ref", "HEAD", f"refs/heads/{draft.branch}")
    git(copy, "read-tree", draft.tree)
    (root / MESSAGE).write_bytes(draft.message.encode(errors="backslashreplace"))
    git(copy, "config", "include.path", str(folders(repo).common / "config"))


def _variables(repo: Repo, trial: Trial) -> dict[str, str]:
    # A filter would look for its keys or its store in the git folder, which has neither.
    settings = [f"core.hooksPath={_folder(repo)}", "core.bare=false", *without_filters(repo)]
    variables = {"GIT_EDITOR": ":", "GIT_CONFIG_COUNT": str(len(settings))}
    for number, assignment in enumerate(settings):
        key, _, value = assignment.partition("=")
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    programs = [str(trial.root / folder) for folder in PROJECT_PROGRAMS]
    path = os.pathsep.join([*programs, *os.get_exec_path({**os.environ, **trial.variables})])
    return {**trial.variables, **variables, "PATH": path}


def run(
    repo: Repo,
    trial: Trial,
    draft: Draft,
    *,
    timeout: float,
    confined: bool,
    hidden: Sequence[Path],
    reach: Reach,
) -> str:
    """The message as the hooks leave it. Refused if one fails, or stages a change. `trial` has the tree."""
    _stage(repo, trial.root, draft)
    calls = [CALL.format(name=name, arguments=arguments) for name, arguments in HOOKS.items()]
    script = SCRIPT.format(
        folder=shlex.quote(f"./{trial.root.name}"), hooks="\n".join(calls), tree=draft.tree
    )
    # From the folder above, because the `.git` at the top of a check's own tree is read-only.
    above = trial.root.parent
    # A hook is often a link into the user's tree, and git passes over one that it cannot reach.
    readable = [*survey.user_trees(repo.root), _folder(repo), *trial.readable]
    result = run_check(
        script,
        above,
        timeout=timeout,
        confined=confined,
        hidden=[*hidden, *trial.hidden],
        readable=[path for path in readable if path != above],
        variables=_variables(repo, trial),
        reach=reach,
    )
    if result["outcome"] != "passed":
        late = f"They took over {timeout:g} s.\n" if result["outcome"] == "timeout" else ""
        raise Refused(
            "The commit hooks did not pass, so nothing was shipped.\n"
            f"{masked(result['output'], repo.root)}\n{late}"
            "Have that mended, or ship with --message or --no-verify."
        )
    return _message(trial.root.resolve() / MESSAGE)


def _message(file: Path) -> str:
    """A link there could lead to a file that the hook itself may not read."""
    if file.resolve() == file and file.is_file():
        with file.open("rb") as opened:
            if text := opened.read(MESSAGE_LIMIT).decode(errors="replace").replace("\0", "").strip():
                return f"{text}\n"
    raise Refused("A commit hook left no commit message, so nothing was shipped. Mend the hook.")
