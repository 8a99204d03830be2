"""`run`, `review` and `plan`."""

import sys
from functools import partial
from pathlib import Path

import click

from graphcycle.app import inputs
from graphcycle.app.runs import finishing, plans, pull_requests, reviews, start
from graphcycle.app.runs.start import Starter
from graphcycle.app.seating import Wishes
from graphcycle.app.views import run_view, sarif
from graphcycle.cli.caller import caller
from graphcycle.cli.following import attended, exit_for, finish, follow
from graphcycle.cli.options import json_option
from graphcycle.cli.output import emit
from graphcycle.cli.runs import here
from graphcycle.cli.seats import seat_options
from graphcycle.errors import Refused
from graphcycle.rules.checks import CheckKind
from graphcycle.rules.run.requests import starting
from graphcycle.rules.run.shapes import ReviewKind, SettingsChange
from graphcycle.rules.run.table import Mode

elevated_option = click.option(
    "--elevated/--standard",
    default=None,
    help="Review through three lenses and an exit challenger, or never offer that.",
)
passes_option = click.option(
    "--passes", "--rounds", type=click.IntRange(1, 100), help="Review rounds before you are asked."
)


def starter(wishes: Wishes, elevated: bool | None, passes: int | None, approve_spec: bool = False) -> Starter:
    settings = SettingsChange()
    if elevated is not None:
        settings["elevated"] = "on" if elevated else "off"
    if passes:
        settings["passes"] = passes
    if approve_spec:
        settings["approve_spec"] = True
    starting.require_may_set(caller(), settings)
    return Starter(caller(), False, wishes, settings)


@click.command()
@click.argument("goal", default="")
@click.option(
    "--mode",
    type=click.Choice(["full", "refactor"], case_sensitive=False),
    default="full",
    help="refactor starts with a critique of the code in --scope.",
)
@click.option("--plan", metavar="NAME", help="Build this approved plan.")
@click.option("--name", help="The branch is graph/NAME.")
@click.option("--base", metavar="REF", help="The branch to start from, and to ship to.")
@click.option("--scope", multiple=True, metavar="PATH", help="A file or folder that may change.")
@click.option("--gate", multiple=True, metavar="COMMAND", help="A lint, type or build check.")
@click.option("--test", multiple=True, metavar="COMMAND", help="A test command.")
@click.option("--no-gate", is_flag=True, help="Record that you opt out of a gate.")
@click.option("--no-tests", is_flag=True, help="Record that you opt out of tests.")
@click.option("--worktree", is_flag=True, help="Work in a new worktree, and leave this one alone.")
@click.option("--approve-spec", is_flag=True, help="Ask you to approve the spec before any write.")
@seat_options
@elevated_option
@passes_option
@json_option
def run(
    goal: str,
    mode: Mode,
    plan: str | None,
    name: str | None,
    base: str | None,
    scope: tuple[str, ...],
    gate: tuple[str, ...],
    test: tuple[str, ...],
    no_gate: bool,
    no_tests: bool,
    worktree: bool,
    approve_spec: bool,
    wishes: Wishes,
    elevated: bool | None,
    passes: int | None,
    as_json: bool,
) -> None:
    """Write, check and review a change, on a branch of its own.

    \b
    graphcycle run "add rate limiting to the login route"
    graphcycle run --mode refactor --scope src/billing "remove the duplication"
    """
    if (gate and no_gate) or (test and no_tests):
        raise Refused("Give a check's command or opt out of it, but not both.")
    given: dict[CheckKind, list[str]] = {}
    if gate or no_gate:
        given["gate"] = [inputs.canonical(command, "--gate") for command in gate]
    if test or no_tests:
        given["test"] = [inputs.canonical(command, "--test") for command in test]
    project = here()
    paths = [inputs.relative(project.root, Path(path).absolute()) for path in scope]
    work = start.Work(
        goal, mode, scope=paths, checks=given, worktree=worktree, name=name, plan=plan, base_branch=base
    )
    finish(
        project,
        start.start_work(project, starter(wishes, elevated, passes, approve_spec=approve_spec), work),
        as_json,
    )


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


@click.command()
@click.argument("name")
@click.option(
    "--requirement",
    type=click.Path(path_type=Path, allow_dash=True),
    metavar="FILE",
    help="The requirement; - reads stdin.",
)
@click.option("--text", help="The requirement itself, instead of a file.")
@click.option(
    "--context", multiple=True, type=click.Path(path_type=Path), metavar="FILE", help="A file to attach."
)
@click.option(
    "--draft", type=click.Path(path_type=Path), metavar="FILE", help="An existing plan, as the first draft."
)
@partial(seat_options, without="arbiter")
@passes_option
@json_option
def plan(
    name: str,
    requirement: Path | None,
    text: str | None,
    context: tuple[Path, ...],
    draft: Path | None,
    wishes: Wishes,
    passes: int | None,
    as_json: bool,
) -> None:
    """Have one model draft a plan and the other review it, and publish it once approved.

    \b
    graphcycle plan rate-limits --requirement ticket.md
    """
    if (requirement is None) == (text is None):
        raise Refused("Give the requirement once: --requirement FILE, --requirement - for stdin, or --text.")
    source = None if requirement == Path("-") else requirement
    if text is None:
        text = inputs.read_text(source) if source else inputs.decoded(sys.stdin.buffer, "stdin")
    project = here()
    brief = plans.Brief(
        name, text, source, [path.absolute() for path in context], inputs.read_text(draft) if draft else None
    )
    finish(project, plans.start_plan(project, starter(wishes, None, passes), brief), as_json)
