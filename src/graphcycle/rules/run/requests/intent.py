"""What a change's author says that it is for. Agents get it as data, under these titles."""

from collections.abc import Mapping, Sequence

from graphcycle.rules.lengths import clipped
from graphcycle.rules.run.facts import Briefed, RunFact

COMMITS = "The author's commit messages"
DESCRIPTION = "The pull request's description"
BRIEFING = "The author's briefing"
ROOM = 12_000


def facts(said: Mapping[str, str]) -> list[RunFact]:
    """Each takes the place of what was said under its title before."""
    return [("briefed", Briefed(source=title, text=text)) for title, text in said.items() if text.strip()]


def fitted(texts: Sequence[str]) -> str:
    """Only the longest are cut, so that one pasted log crowds out no other message."""
    room, longest = ROOM, ROOM
    for waiting, length in zip(range(len(texts), 0, -1), sorted(map(len, texts)), strict=True):
        longest = room // waiting
        if length > longest:
            break
        room -= length
    return "\n\n".join(clipped(text, longest) for text in texts)
