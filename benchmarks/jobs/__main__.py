"""`python -m benchmarks.jobs --help`."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from benchmarks.jobs.projects import LAYOUTS
from benchmarks.jobs.user import JOBS, User, shell
from tests.support.cast import Cast
from tests.support.networks import in_own_network
from tests.support.postgres import Postgres
from tests.support.programs import NODE_MODULES, REAL_PATH, TOOLS, VENV_BIN
from tests.support.repos import git, write

HEADINGS = ("Project", "Job", "Questions", "Manual installs", "Commands typed", "Paid calls", "Merged")
CERTIFICATES = re.compile(r"SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS")
OFFLINE = {"UV_OFFLINE": "1", "npm_config_offline": "true"}


def move_in(home):
    """From here on, this process has an environment built from nothing."""
    kept = {name: value for name, value in os.environ.items() if CERTIFICATES.fullmatch(name)}
    path = os.pathsep.join([REAL_PATH, str(VENV_BIN), str(NODE_MODULES / ".bin")])
    os.environ.clear()
    os.environ.update(
        kept, HOME=str(home), PATH=path, LANG="C.UTF-8", GRAPHCYCLE_HOME=str(home / "graphcycle")
    )
    write(home, {".gitconfig": "[user]\nname = User\nemail = user@example.invalid\n[gc]\nauto = 0\n"})


def set_up(clone, layout, root):
    """The user's copy, installed. Another copy brings the new packages into the manager's cache."""
    spare = root.with_name("spare")
    for folder in (root, spare):
        git(clone, "clone", "--quiet", ".", folder)
        git(folder, "checkout", "--quiet", "-B", "main")
        git(folder, "remote", "remove", "origin")
    shell(root, layout.install)
    write(spare, layout.asking_for(spare, 0, 1))
    shell(spare, layout.install)
    if (root / ".venv/bin/uv").exists():
        # Checks find the project's own uv first, and another version keeps another cache.
        shutil.rmtree(spare / ".venv")
        shell(spare, f"PATH={root}/.venv/bin:$PATH {layout.install}")
    shutil.rmtree(spare)


def on_main(root, path):
    return subprocess.run(["git", "show", f"main:{path}"], cwd=root, capture_output=True, text=True).stdout


@in_own_network
def measure(root, layout):
    """The jobs follow one another in one copy, with no install between them."""
    os.environ.update(OFFLINE)
    cast, missed = Cast(Path.home()), []
    with ExitStack() as stack:
        if layout.migrate:
            port = stack.enter_context(Postgres()).port
            os.environ.update(POSTGRES_PORT=str(port), POSTGRES_USER="team", POSTGRES_DB="postgres")
            shell(root, layout.migrate)
        for name, job in JOBS.items():
            user, calls_before = User(root, layout, cast), len(cast.calls())
            files = job(user)
            is_merged = all(on_main(root, path) == text for path, text in files.items())
            counts = (len(user.questions), user.counts["installs"], user.counts["commands"])
            row = (layout.name, name, *counts, len(cast.calls()) - calls_before, "yes" if is_merged else "NO")
            click.echo(f"| {' | '.join(map(str, row))} |")
            needless = [each for each in user.questions if not each["text"].startswith("Which command")]
            if needless or len(user.questions) > 1 or not is_merged:
                missed.append((name, [f"{each['text']}\n{each['context']}" for each in user.questions]))
    assert not missed, missed


@click.command()
@click.argument(
    "clones", nargs=-1, required=True, type=click.Path(exists=True, resolve_path=True, path_type=Path)
)
@click.option("--keep", is_flag=True, help="Leave the working copies and their journals.")
def main(clones, keep):
    """Do four jobs with scripted agents in a copy of each clone. Fails if one asks more than which checks.

    The clones are of pallets/itsdangerous, unjs/scule or fastapi/full-stack-fastapi-template. Installing
    them needs the network. The jobs then run in a network namespace that has none.
    """
    layouts = [
        next((layout for sign, layout in LAYOUTS.items() if (clone / sign).exists()), None)
        for clone in clones
    ]
    if None in layouts:
        raise click.UsageError(f"{clones[layouts.index(None)]} is none of the projects that --help names.")
    click.echo(f"| {' | '.join(HEADINGS)} |\n{'|---' * len(HEADINGS)}|")
    for clone, layout in zip(clones, layouts, strict=True):
        home = Path(tempfile.mkdtemp(prefix="jobs-", dir=TOOLS))
        try:
            move_in(home)
            set_up(clone, layout, home / "work" / clone.name)
            measure(home / "work" / clone.name, layout)
        finally:
            if keep:
                click.echo(f"Kept: {home}", err=True)
            else:
                shutil.rmtree(home)


if __name__ == "__main__":
    main()
