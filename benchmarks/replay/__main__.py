"""`python -m benchmarks.replay --help`."""

import json
import sys
from pathlib import Path

import click

from benchmarks.__main__ import print_table
from benchmarks.replay import cases, report, runs
from benchmarks.replay.project import Project


class Ledger:
    """Results by commit, appended as they come, so that an interrupted replay goes on where it was."""

    def __init__(self, file):
        self._file = file
        lines = file.read_text().split("\n")[:-1] if file.exists() else []
        self.rows = {row["commit"]: row for row in map(json.loads, lines)}

    def add(self, row):
        with self._file.open("a") as opened:
            print(json.dumps(row), file=opened)
        self.rows[row["commit"]] = row


def chosen(project, ledger, count):
    """The cases in order, with those that are left out, until `count` are kept."""
    kept = 0
    for commit in cases.candidates(project):
        if kept == count:
            return
        if commit not in ledger.rows:
            ledger.add(cases.prepared(project, commit, kept))
        kept += "left_out" not in ledger.rows[commit]
        yield ledger.rows[commit]


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, resolve_path=True, path_type=Path))
@click.option(
    "--project",
    "projects",
    type=(click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path), str),
    metavar="CLONE COMMAND",
    multiple=True,
    required=True,
    help="A clone with its packages installed, and its test command. The clone is only read.",
)
@click.option("--each", default=17, show_default=True, help="Commits to replay from each clone.")
def main(folder, projects, each):
    """Replay commits, keeping the work and the results in FOLDER. Exits 1 if a target is missed."""
    (folder / "projects").mkdir(parents=True, exist_ok=True)
    runs.move_in(folder / "home")
    prepared, replayed = Ledger(folder / "cases.jsonl"), Ledger(folder / "runs.jsonl")
    results = []
    for clone, command in projects:
        project = Project(clone, command, folder / "projects")
        runs.cancel(project)
        for case in chosen(project, prepared, each):
            if "left_out" not in case and case["commit"] not in replayed.rows:
                replayed.add(runs.replayed(project, case))
            results.append(replayed.rows.get(case["commit"], case))
    missed = print_table(report.HEADINGS, report.rows(results))
    click.echo("\n" + "\n".join(report.notes(results)))
    if missed:
        sys.exit("\nMissed: " + "; ".join(missed))


if __name__ == "__main__":
    main()
