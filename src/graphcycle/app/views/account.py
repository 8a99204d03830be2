"""The run object in words. The terminal and the page both print this, so neither omits what a tool says."""

from collections.abc import Iterator
from typing import Final, Literal

from graphcycle.app.views.shapes import RunView
from graphcycle.rules.calls import cost_in_words

_TEXTS: Final = ("reviewed", "branch", "worktree", "includes", "writer_says", "summary", "independence")
_LISTS: dict[Literal["remarks", "left_out", "unreviewed", "consider_elevated"], str] = {
    "remarks": "note",
    "left_out": "left out",
    "unreviewed": "changed since, and unreviewed",
    "consider_elevated": "consider --elevated",
}
_KEPT = {
    "edits": "your edits are kept in",
    "untracked": "untracked files that changed are kept as they were in",
}


def facts(shown: RunView) -> Iterator[tuple[str, str]]:
    """Each with its label. The goal, the findings, the questions and the next step stand apart."""
    for name in _TEXTS:
        if name in shown:
            yield name.replace("_", " "), shown[name]
    for listed, label in _LISTS.items():
        if listed in shown:
            yield label, "; ".join(shown[listed])
    for kept in shown["kept"] if "kept" in shown else ():
        yield "kept", f"{_KEPT[kept['what']]} {kept['where']}: {'; '.join(kept['paths'])}"
    if "cost" in shown:
        yield "cost", cost_in_words(shown["cost"])
