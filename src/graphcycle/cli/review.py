"""`review`."""

from pathlib import Path

import click

from graphcycle.app.runs import finishing, pull_requests, reviews
from graphcycle.app.seating import Wishes
from graphcycle.app.views import run_view, sarif
from graphcycle.cli.following import attended, exit_for, finish, follow
from graphcycle.cli.options import json_option
from graphcycle.cli.output import emit
from graphcycle.cli.runs import here
from graphcycle.cli.seats import seat_options
from graphcycle.cli.start import elevated_option, passes_option, starter
from graphcycle.errors import Refused
from graphcycle.rules.run.shapes import ReviewKind


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(path_type=Path))
@click.option("--base", metavar="REF", help="Review everything since this branch or commit.")
@click.option("--branch", help="Review this branch's commits, against --base or the default branch.")
@click.option("--commits", "--commit", metavar="A..B", help="Review one commit, or a range.")
@click.option("--pr", type=int, metavar="N", help="Review this pull request. Nothing is posted.")
@click.option("--focus", default="", help="What to look at most, or the claim to test.")
@click.option(
    "--kind",
    type=click.Choice(reviews.KINDS, case_sensitive=False),
    help="What is under review. Default: change.",
)
@click.option(
    "--again",
    is_flag=False,
    flag_value=reviews.LATEST,
    metavar="[RUN]",
    help="Review the fixes to an earlier review.",
)
@click.option("--fix", is_flag=True, help="Also run the checks, fix what is found, and give a receipt.")
@click.option("--sarif", "as_sarif", is_flag=True, help="Print SARIF 2.1.0.")
@seat_options
@elevated_option
@passes_option
@json_option
def review(
    paths: tuple[Path, ...],
    base: str | None,
    branch: str | None,
    commits: str | None,
    pr: int | None,
    focus: str,
    kind: ReviewKind | None,
    again: str | None,
    fix: bool,
    as_sarif: bool,
    wishes: Wishes,
    elevated: bool | None,
    passes: int | None,
    as_json: bool,
) -> None:
    """Review the uncommitted work, or PATHS whole. Without --fix, it changes nothing.

    \b
    graphcycle review --fix
    graphcycle review --base main --sarif > review.sarif
    """
    project, for_a_program = here(), as_json or as_sarif
    subject = reviews.Subject(focus, base, branch, commits, [str(path.absolute()) for path in paths], kind)
    if fix:
        if pr is not None or as_sarif:
            raise Refused("--fix works on your own change, and prints a run. Leave out --pr and --sarif.")
        finish(
            project, finishing.start_fix(project, starter(wishes, elevated, passes), subject, again), as_json
        )
    if pr is not None:
        if paths or base or branch or commits:
            raise Refused("--pr says what to review, so leave out paths, --base, --branch and --commits.")
        fetched = pull_requests.subject(project, pr)
        subject = fetched._replace(focus=f"{fetched.focus}\n{focus}", kind=kind)
    started = reviews.start_review(
        project, starter(wishes, elevated, passes), subject, again, attended() and not for_a_program
    )
    if not as_sarif:
        finish(project, started, as_json)
    ended = follow(project, started, as_json=True)
    emit(sarif.log(ended))
    exit_for(run_view.view(project, ended))
