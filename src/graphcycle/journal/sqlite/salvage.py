"""Reading past damage, and telling which streams it has touched."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

from graphcycle.journal import chain, projections
from graphcycle.journal.damage import Damaged
from graphcycle.journal.refold import AnyTopic, Topics
from graphcycle.journal.seal import TAG_SIZE, SealedEvent, decode
from graphcycle.journal.sqlite import errors
from graphcycle.journal.sqlite.tables import EVENT_COLUMNS, SqliteTables
from graphcycle.journal.tables import Head, Projection

LONGEST_GAP = 1000
"""Past the anchor, this many unreadable positions in a row are taken for the end."""

Fate = Literal["whole", "shortened", "lost", "newer"]
"""`shortened` went back with a cut tail. `newer` was folded by a later graphcycle, which must judge it."""


def readable(tables: SqliteTables, recorded: int) -> Iterator[SealedEvent]:
    """Every row that SQLite can give, in order, sound or not."""
    seq = 0
    try:
        for stored in tables.connection.execute(f"SELECT {EVENT_COLUMNS} FROM events ORDER BY seq"):
            yield stored
            seq += 1
        return
    except errors.SQLITE_ERRORS as error:
        if not isinstance(refusal := errors.refusal(error, tables.path.parent), Damaged):
            raise refusal from error
    # A scan cannot step over a bad page, but a look-up can go round it.
    found = seq
    while (seq := seq + 1) <= max(recorded, found + LONGEST_GAP):
        with suppress(Damaged):
            for stored in tables.at(seq):
                found = seq
                yield stored


class Wreck:
    """A journal that may be damaged. Its fields are complete once `events` has been read to the end."""

    def __init__(self, tables: SqliteTables, anchored: Head | None) -> None:
        self.tables, self.seal, self.anchored = tables, tables.seal, anchored
        self.recorded = anchored.seq if anchored else 0
        self.end = 0
        """The last position that holds anything that was recorded."""
        self.holes: list[int] = []
        """The positions up to `end` that hold no sound event."""
        self._claimed: set[object] = set()
        """The streams to which unsound rows say that they belong."""

    def events(self) -> Iterator[SealedEvent]:
        """Every event that is as it was written, in order."""
        last = 0
        for stored in readable(self.tables, self.recorded):
            if not chain.is_authentic(self.seal, stored):
                self._claimed.add(stored[2])
                if stored[0] <= self.recorded:
                    self.end = max(self.end, stored[0])
            elif stored[0] > last:
                self.holes += range(last + 1, stored[0])
                last = stored[0]
                yield stored
        self.end = max(self.end, last)
        self.holes += range(last + 1, self.end + 1)

    def fate(self, topic: AnyTopic, stream: int, last: int, state: object) -> Fate:
        """Of a stream whose sound events, up to event `last`, fold to `state`.

        A damaged row cannot be trusted to name its stream. But the stream's stored projection was made from
        all of its events, and is sealed to the last of them.
        """
        suspect: Fate = "lost" if stream in self._claimed else "whole"
        if stream in self.holes:
            return "lost"
        if (stored := self._projection(stream, last)) is None:
            return suspect
        try:
            text, version = projections.unsealed(self.seal, stored)
        except Damaged:
            if suspect == "whole" and self.end < self.recorded:
                return "shortened"
            return "lost" if self.holes and self.holes[-1] > last else suspect
        if version == topic.version:
            return "whole" if decode(text) == state else "lost"
        return "newer" if version > topic.version else suspect

    def _projection(self, stream: int, last: int) -> Projection | None:
        query = (
            f"SELECT stream, name, labels, state, (SELECT substr(payload, -{TAG_SIZE}) FROM events "
            "WHERE seq = ?) FROM streams WHERE stream = ?"
        )
        with suppress(Damaged):
            for row in self.tables.rows(query, (last, stream)):
                return Projection(*row)
        return None

    def vanished(self, through: int, topics: Topics) -> Iterator[tuple[str, str]]:
        """The topic and key of each stream that began in a hole, or after event `through`.

        Only a keyed hash of the two is left. Ids are a topic's initial and a number, so they can be tried.
        """
        names = set()
        for seq in (*self.holes, *range(through + 1, self.recorded + 1)):
            with suppress(Damaged):
                names.add(self.tables.value("SELECT name FROM streams WHERE stream = ?", (seq,)))
        names.discard(None)
        for number in range(1, max(self.end, self.recorded) + 1):
            if not names:
                return
            for topic in topics:
                if (name := self.seal.name(topic, key := f"{topic[0].upper()}{number}")) in names:
                    names.remove(name)
                    yield topic, key
