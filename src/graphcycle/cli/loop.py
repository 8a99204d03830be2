"""`loop`."""

import sys

import click

from graphcycle.app.board import claims
from graphcycle.app.board.loop import Loop
from graphcycle.cli.options import json_option
from graphcycle.cli.output import emit, say
from graphcycle.cli.runs import here


class Narrator:
    """Says each thing once: where the tasks that the loop took up stand, and why it holds back."""

    def __init__(self) -> None:
        self.last: dict[str, object] = {}

    def _is_news(self, about: str, value: object) -> bool:
        known, self.last[about] = self.last.get(about), value
        return known != value

    def warn(self, text: str) -> None:
        if self._is_news(text, True):
            say(text, colour="yellow", err=True)

    def tell(self, board: Loop, as_json: bool) -> None:
        cards = [
            card for card in board.cards() if self._is_news(card["id"], (card["column"], card["status"]))
        ]
        held_back = board.held_back if self._is_news("", board.held_back) else None
        if as_json:
            if cards or held_back or self._is_news("begun", True):
                self.last["begun"] = True
                emit({"tasks": cards, "held_back": board.held_back})
            return
        if cards:
            from graphcycle.cli.task import say_card

            for card in cards:
                say_card(card)
        if held_back:
            say(held_back, colour="yellow")


@click.command()
@click.option("--once", is_flag=True, help="Take up what is due now, wait for it, and stop.")
@json_option
def loop(once: bool, as_json: bool) -> None:
    """Work through the board: brief, build, review and check each task.

    Each task has a worktree of its own. The loop ships only what you have moved to in-review: as a pull
    request or, with no code host, by a merge.
    """
    narrator = Narrator()
    board = Loop(here(), narrator.warn)
    try:
        if once:
            board.once()
            narrator.tell(board, as_json)
        else:
            say("Watching the board. Ctrl-C stops.", colour="bright_black", err=True)
            with claims.as_a_loop(board.project):
                board.forever(lambda: narrator.tell(board, as_json))
    except KeyboardInterrupt:
        say("\nRuns under way go on. The next loop takes them up.", err=True)
        sys.exit(130)
