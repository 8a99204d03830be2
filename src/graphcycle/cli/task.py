"""`task`: adding, moving and looking at the board's tasks."""

from pathlib import Path
from textwrap import indent

import click

from graphcycle.app import inputs
from graphcycle.app.board import tasks, views
from graphcycle.cli.caller import caller
from graphcycle.cli.options import json_option
from graphcycle.cli.output import emit, say
from graphcycle.cli.runs import here, say_question
from graphcycle.rules.board.names import PRIORITIES
from graphcycle.rules.board.state import Task
from graphcycle.rules.calls import cost_in_words, left_unpriced
from graphcycle.rules.events import Json

_COLOURS = {"ready": "green", "in-review": "cyan", "blocked": "yellow"}

text_option = click.option("--text", help="What is wanted, in a few sentences.")
file_option = click.option("--file", type=click.Path(path_type=Path), help="Read the text from this file.")
after_option = click.option("--after", multiple=True, metavar="ID", help="A task that this one builds on.")
priority_option = click.option("--priority", type=click.Choice(PRIORITIES, case_sensitive=False))


def say_card(card: Json) -> None:
    status = f"  ({' '.join(card['status'].split())})" if card["status"] else ""
    say(f"{card['id']:<5} {card['column']:<12} {card['title']}{status}", colour=_COLOURS.get(card["column"]))


def _report(changed: Task, as_json: bool) -> None:
    (emit if as_json else say_card)(views.card(changed))


def _text(text: str | None, file: Path | None) -> str | None:
    if text is not None and file:
        raise click.UsageError("Give --text or --file, not both.")
    return inputs.read_text(file) if file else text


@click.group()
def task() -> None:
    """Keep the board that `graphcycle loop` works through."""


@task.command()
@click.argument("title", required=False)
@text_option
@file_option
@click.option("--issue", metavar="N", help="Take the title and text from this issue on the code host.")
@click.option("--base", metavar="REF", help="The branch that it starts from and is delivered to.")
@after_option
@priority_option
@json_option
def add(
    title: str | None,
    text: str | None,
    file: Path | None,
    issue: str | None,
    base: str | None,
    after: tuple[str, ...],
    priority: str | None,
    as_json: bool,
) -> None:
    """Add a task.

    \b
    graphcycle task add "Export invoices as CSV" --text "One row per line item." --after T3
    graphcycle task add --issue 42 --base release/2
    """
    project, words, priority = here(), _text(text, file), priority or "normal"
    if issue is not None and words is not None:
        raise click.UsageError("An issue has its own text. Add yours with `graphcycle task note`.")
    if issue is not None:
        from graphcycle.app.board import issues

        added = issues.add(project, issue, title, after=after, priority=priority, base=base)
    elif title is not None:
        added = tasks.add(project, caller(), title, words or "", after=after, priority=priority, base=base)
    else:
        raise click.UsageError("Give a TITLE, or --issue.")
    _report(added, as_json)


@task.command()
@click.argument("id")
@click.option("--title")
@text_option
@file_option
@after_option
@click.option("--no-after", is_flag=True, help="Wait for no other task.")
@priority_option
@json_option
def edit(
    id: str,
    title: str | None,
    text: str | None,
    file: Path | None,
    after: tuple[str, ...],
    no_after: bool,
    priority: str | None,
    as_json: bool,
) -> None:
    """Change a task. --after replaces its prerequisites. Humans only."""
    needs = after if after or no_after else None
    words = _text(text, file)
    _report(
        tasks.edit(here(), caller(), id, title=title, text=words, priority=priority, after=needs), as_json
    )


@task.command()
@click.argument("id")
@click.argument("column")
@click.option("--feedback", "--text", default="", help="What should change, when sending work back.")
@json_option
def move(id: str, column: str, feedback: str, as_json: bool) -> None:
    """Move a task to another column. Humans only.

    \b
    graphcycle task move T4 in-review       # allows a pull request or, with no code host, a merge
    graphcycle task move T4 outstanding --feedback "Keep the old flag working"
    graphcycle task move T4 paused
    """
    _report(tasks.move(here(), caller(), id, column, feedback=feedback), as_json)


@task.command()
@click.argument("id")
@click.argument("text")
@json_option
def note(id: str, text: str, as_json: bool) -> None:
    """Add a note. It stops nothing; agents that start later read it."""
    _report(tasks.note(here(), caller(), id, text), as_json)


@task.command("list")
@click.argument("column", required=False)
@json_option
def list_tasks(column: str | None, as_json: bool) -> None:
    """List the tasks, or those in one column."""
    cards = list(map(views.card, views.listed(here(), column)))
    if as_json:
        emit({"tasks": cards})
        return
    for card in cards:
        say_card(card)
    if not cards:
        say("No tasks here. Add one with `graphcycle task add TITLE`.")


@task.command()
@click.argument("id")
@json_option
def show(id: str, as_json: bool) -> None:
    """Show a task: its brief, questions, branch, evidence and cost."""
    shown = views.detail(here(), caller(), id)
    if as_json:
        emit(shown)
        return
    say_card(shown)
    base, screenshots = shown["base"], shown["evidence"] or {}
    parts = {
        **{name: shown[name] for name in ("text", "issue", "priority", "brief", "branch", "worktree")},
        **{name: ", ".join(shown[name]) for name in ("after", "runs")},
        "base": f"{base['branch']} at {base['commit'][:12]}" if base else shown["onto"],
        "answers": "\n".join(shown["answers"]),
        "approved by": shown["approved_by"],
        **{
            name: "\n".join(f"{said['by']}: {said['text']}" for said in shown[name])
            for name in ("notes", "rework")
        },
        "screenshots, in `graphcycle console`": ", ".join(
            shot["name"] for shot in screenshots.get("shots", ())
        ),
        "no UI to show": screenshots.get("no_ui"),
        "pull request": (shown["pull_request"] or {}).get("url"),
        "cost": shown["cost"]["calls"] and cost_in_words(shown["cost"]),
        "you can move it to": ", ".join(to for to, why in shown["moves"].items() if not why),
    }
    for name, text in parts.items():
        if text:
            say(f"  {name}: {indent(text, '    ').lstrip()}")
    for question in shown["questions"]:
        say_question(question)


@task.command()
@json_option
def stats(as_json: bool) -> None:
    """What has shipped, how fast, and at what cost."""
    shown = views.stats(here())
    if as_json:
        emit(shown)
        return
    say(f"Shipped: {shown['shipped_this_week']} this week, {shown['shipped']} in all")
    if shown["shipped"]:
        cycle, cost = shown["cycle_seconds"], shown["cost_usd"]
        say(f"Cycle time: median {cycle['median'] / 3600:.1f} h, p90 {cycle['p90'] / 3600:.1f} h")
        say(f"Same day: {shown['same_day_share']:.0%}")
        say(f"By month: {', '.join(f'{month}: {count}' for month, count in shown['velocity'].items())}")
        unpriced = left_unpriced(cost["unpriced_calls"])
        say(f"Cost: ${cost['mean']:.2f} per task, ${cost['total']:.2f} in all{unpriced}")
