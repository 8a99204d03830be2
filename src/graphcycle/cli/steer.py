"""`resume`, `cancel`, `answer`, `override` and `restore`."""

import re
from functools import partial

import click

from graphcycle.app import lookup, questions
from graphcycle.app.runs import steer
from graphcycle.app.seating import Wishes
from graphcycle.app.views import run_view
from graphcycle.cli.caller import caller, human
from graphcycle.cli.following import attended, finish, prompt_for
from graphcycle.cli.options import json_option, run_argument
from graphcycle.cli.output import emit, say
from graphcycle.cli.runs import here, report, say_question
from graphcycle.cli.seats import seat_options
from graphcycle.rules.questions import in_words, owner_of
from graphcycle.rules.run.findings import OVERRIDES, SEVERITIES, Override
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.replies import Severity

run_option = click.option(
    "--run", envvar="GRAPHCYCLE_RUN", metavar="RUN", help="Default: the run under way, or the latest."
)

_meant = partial(lookup.meant, to_change=True)


@click.command()
@run_argument
@seat_options
@json_option
def resume(run: str | None, wishes: Wishes, as_json: bool) -> None:
    """Carry on with a run from here, and wait until it stops.

    If it is waiting for a session to write or rule, an agent takes that seat.

    \b
    graphcycle resume --critic claude --effort high --timeout 1800
    """
    project = here()
    finish(project, steer.resume(project, caller(), _meant(project, run)["id"], wishes), as_json)


@click.command()
@run_argument
@json_option
def cancel(run: str | None, as_json: bool) -> None:
    """Stop a run and its agents. Files and commits stay as they are."""
    project = here()
    report(project, steer.cancel(project, caller(), _meant(project, run)["id"]), as_json)


@click.command()
@click.argument("question", required=False)
@click.argument("option", required=False)
@click.argument("words", required=False)
@click.option("--text", "--reason", default="", help="Your own words: guidance, a reason or a command.")
@json_option
def answer(question: str | None, option: str | None, words: str | None, text: str, as_json: bool) -> None:
    """Answer a question with an option's id or number, or in your own words. Humans only.

    The run then carries on in the background.

    \b
    graphcycle answer                 # asks you
    graphcycle answer 1               # if only one is open
    graphcycle answer R3-Q1 more
    graphcycle answer R3-Q1 command "make test"
    graphcycle answer R3-Q2 dismiss --text "the input is already validated"
    """
    human("answer a question")
    project = here()
    if question and words is None and not re.fullmatch(r"(?i)[rt]\d+(-q\d+)?", question):
        question, option, words = None, question, option
    if words and text:
        raise click.UsageError("Give your words after the option or with --text, not both.")
    text = words or text
    asked = questions.find(project, question)
    if option is None and not text and attended():
        prompt_for(project, asked["id"])
    else:
        questions.answer(project, asked["id"], option, text, "terminal")
    if run := project.journal.get(RUN, owner_of(asked["id"])):
        report(project, run, as_json)
    elif as_json:
        emit(questions.find(project, asked["id"]))
    else:
        say(in_words(questions.find(project, asked["id"])))
        for other in questions.open_questions(project, owner_of(asked["id"])):
            say_question(run_view.question_view(other))


@click.command()
@click.argument("finding")
@click.argument(
    "ruling",
    type=click.Choice([*OVERRIDES, *SEVERITIES], case_sensitive=False),
    default="withdrawn",
    metavar="[RULING]",
)
@click.option("--reason", required=True, help="Why. It is recorded, and the agents see it.")
@run_option
@json_option
def override(finding: str, ruling: Override | Severity, reason: str, run: str | None, as_json: bool) -> None:
    """Rule on a finding yourself. Humans only.

    RULING is withdrawn (the default), valid, deferred, or a new severity: blocker, major, minor or nit.

    \b
    graphcycle override F002 minor --reason "this endpoint is internal"
    """
    project, by = here(), human("override a finding")
    report(project, steer.override(project, by, _meant(project, run)["id"], finding, ruling, reason), as_json)


@click.command()
@click.argument("checkpoint", type=int)
@run_option
@json_option
def restore(checkpoint: int, run: str | None, as_json: bool) -> None:
    """Bring back a checkpoint's files, as a new commit. Humans only.

    `graphcycle show` numbers the checkpoints. Uncommitted work is committed first, so nothing is lost.
    """
    project = here()
    commit = steer.restore(project, caller(), _meant(project, run), checkpoint)
    if as_json:
        emit({"checkpoint": checkpoint, "commit": commit})
    else:
        say(f"Restored as {commit[:12]}." if commit else "The files are already those of that checkpoint.")
