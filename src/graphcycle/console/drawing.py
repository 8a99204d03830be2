"""A mode's cycle, laid out from the transition table: the straight path in a line, detours beside it."""

from collections import Counter
from functools import cache
from statistics import mean
from typing import NamedTuple

from graphcycle.rules.events import Json
from graphcycle.rules.run import table

WIDTH, HEIGHT = 102, 30


class Spacing(NamedTuple):
    step: int
    half_along: int
    half_across: int
    spine: int
    """Where the straight path lies. Arcs have the room before it."""
    detour: int


LYING = Spacing(127, WIDTH // 2, HEIGHT // 2, 80, 162)
UPRIGHT = Spacing(50, HEIGHT // 2, WIDTH // 2, 122, 276)


def _straight(mode: str, path: tuple[str, ...]) -> tuple[str, ...]:
    """The first way to the end, in the table's order, that visits no node twice."""
    if path[-1] in table.FINAL_NODES:
        return path
    onward = (each.target for each in table.edges(mode) if each.node == path[-1] and each.target not in path)
    return next(filter(None, (_straight(mode, (*path, node)) for node in onward)), ())


@cache
def _places(mode: str) -> dict[str, tuple[float, bool]]:
    """How far along each node is, and whether it is a detour."""
    edges = table.edges(mode)
    nodes = dict.fromkeys(node for each in edges for node in (each.node, each.target))
    like = table.WRITE_MODES[0] if mode in table.WRITE_MODES else mode
    spine = [node for node in _straight(like, (table.FIRST_NODE[mode],)) if node in nodes]
    places = {node: (float(n), False) for n, node in enumerate(spine)}
    wanted = {
        node: mean(spine.index(each.node) for each in edges if each.target == node and each.node in spine)
        for node in nodes
        if node not in spine
    }
    along = -1.0
    for node in sorted(wanted, key=wanted.__getitem__):
        along = max(wanted[node], along + 1)
        places[node] = (along, True)
    return places


def _curve(at: Spacing, start: tuple[float, bool], end: tuple[float, bool]) -> list[tuple[float, float]]:
    """The four points of a Bézier curve, each as (along, across)."""
    a, b = ((along + 0.5) * at.step for along, _ in (start, end))
    way, span = (1 if b > a else -1), abs(start[0] - end[0])
    if start[1] != end[1]:
        near, far = at.spine + at.half_across, at.detour - at.half_across
        first, last = (far, near) if start[1] else (near, far)
        # Apart, so that a way out and its way back do not coincide.
        lane = at.half_along * (0.2 if start[1] else -0.2)
        lean = max(-0.55, min(0.55, (b - a) / at.step / 3)) * at.half_along
        a, b, middle = a + lean + lane, b - lean + lane, (near + far) / 2
        return [(a, first), (a, middle), (b, middle), (b, last)]
    across = at.detour if start[1] else at.spine
    if span <= 1 and (way > 0 or start[1]):
        a, b = a + way * at.half_along, b - way * at.half_along
        return [(a, across), (a, across), (a, across), (b, across)]
    edge = across - at.half_across
    top = edge - min(14 + 14 * span, edge * 1.15)
    a, b = a + way * at.half_along * 0.4, b - way * at.half_along * (0.7 - 0.25 * span)
    return [(a, edge), (a, top), (b, top), (b, edge)]


def drawing(mode: str, current: str, moves: list[Json], at: Spacing) -> Json:
    def point(along: float, across: float) -> tuple[int, int]:
        return (round(along), round(across)) if at is LYING else (round(across), round(along))

    places = _places(mode)
    taken = {(each["from"], each["to"]) for each in moves}
    visits = Counter((table.FIRST_NODE[mode], *(each["to"] for each in moves)))
    outcomes: dict[tuple[str, str], list[str]] = {}
    for edge in table.edges(mode):
        outcomes.setdefault((edge.node, edge.target), []).append(edge.outcome)
    edges = [
        {
            "path": "M{},{} C{},{} {},{} {},{}".format(
                *(n for each in _curve(at, places[start], places[end]) for n in point(*each))
            ),
            "title": f"{start} → {end}: {', '.join(said)}",
            "taken": (start, end) in taken,
        }
        for (start, end), said in outcomes.items()
    ]
    nodes = [
        {
            "name": name,
            "at": point((along + 0.5) * at.step, at.detour if detour else at.spine),
            "visits": visits[name],
            "current": name == current,
        }
        for name, (along, detour) in places.items()
    ]
    length = (max(along for along, _ in places.values()) + 1) * at.step
    breadth = at.detour if any(detour for _, detour in places.values()) else at.spine
    return {
        "size": point(length, breadth + at.half_across + 12),
        "box": (WIDTH, HEIGHT),
        "nodes": nodes,
        "edges": sorted(edges, key=lambda each: bool(each["taken"])),
    }
