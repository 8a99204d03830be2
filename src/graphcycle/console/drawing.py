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


class Position(NamedTuple):
    along: float
    """In steps from the first node."""
    detour: bool


LYING = Spacing(127, WIDTH // 2, HEIGHT // 2, 80, 162)
UPRIGHT = Spacing(50, HEIGHT // 2, WIDTH // 2, 122, 276)


def _straight(mode: table.Mode, path: tuple[table.Node, ...]) -> tuple[table.Node, ...]:
    """The first way to the end, in the table's order, that visits no node twice."""
    if path[-1] in table.FINAL_NODES:
        return path
    onward = (edge.target for edge in table.edges(mode) if edge.node == path[-1] and edge.target not in path)
    return next(filter(None, (_straight(mode, (*path, node)) for node in onward)), ())


@cache
def _positions(mode: table.Mode) -> dict[table.Node, Position]:
    edges = table.edges(mode)
    nodes = dict.fromkeys(node for edge in edges for node in (edge.node, edge.target))
    like = table.WRITE_MODES[0] if mode in table.WRITE_MODES else mode
    spine = [node for node in _straight(like, (table.FIRST_NODE[mode],)) if node in nodes]
    positions = {node: Position(index, detour=False) for index, node in enumerate(spine)}
    wanted = {
        node: mean(spine.index(edge.node) for edge in edges if edge.target == node and edge.node in spine)
        for node in nodes
        if node not in spine
    }
    along = -1.0
    for node in sorted(wanted, key=wanted.__getitem__):
        along = max(wanted[node], along + 1)
        positions[node] = Position(along, detour=True)
    return positions


def _curve(at: Spacing, start: Position, end: Position) -> list[tuple[float, float]]:
    """The four points of a Bézier curve, each as (along, across)."""
    a, b = (start.along + 0.5) * at.step, (end.along + 0.5) * at.step
    way = 1 if b > a else -1
    span = abs(start.along - end.along)
    if start.detour != end.detour:
        near, far = at.spine + at.half_across, at.detour - at.half_across
        first, last = (far, near) if start.detour else (near, far)
        # Apart, so that a way out and its way back do not coincide.
        lane = at.half_along * (0.2 if start.detour else -0.2)
        lean = max(-0.55, min(0.55, (b - a) / at.step / 3)) * at.half_along
        a, b, middle = a + lean + lane, b - lean + lane, (near + far) / 2
        return [(a, first), (a, middle), (b, middle), (b, last)]
    across = at.detour if start.detour else at.spine
    if span <= 1 and (way > 0 or start.detour):
        a, b = a + way * at.half_along, b - way * at.half_along
        return [(a, across), (a, across), (a, across), (b, across)]
    edge = across - at.half_across
    top = edge - min(14 + 14 * span, edge * 1.15)
    a, b = a + way * at.half_along * 0.4, b - way * at.half_along * (0.7 - 0.25 * span)
    return [(a, edge), (a, top), (b, top), (b, edge)]


def drawing(mode: table.Mode, current: str, moves: list[Json], at: Spacing) -> Json:
    def point(along: float, across: float) -> tuple[int, int]:
        return (round(along), round(across)) if at is LYING else (round(across), round(along))

    def path(start: Position, end: Position) -> str:
        points = [point(along, across) for along, across in _curve(at, start, end)]
        first, *rest = (f"{x},{y}" for x, y in points)
        return f"M{first} C{' '.join(rest)}"

    positions = _positions(mode)
    taken = {(move["from"], move["to"]) for move in moves}
    visits = Counter((table.FIRST_NODE[mode], *(move["to"] for move in moves)))
    outcomes: dict[tuple[table.Node, table.Node], list[str]] = {}
    for edge in table.edges(mode):
        outcomes.setdefault((edge.node, edge.target), []).append(edge.outcome)
    edges = [
        {
            "path": path(positions[start], positions[end]),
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
        for name, (along, detour) in positions.items()
    ]
    length = (max(along for along, _ in positions.values()) + 1) * at.step
    breadth = at.detour if any(detour for _, detour in positions.values()) else at.spine
    return {
        "size": point(length, breadth + at.half_across + 12),
        "box": (WIDTH, HEIGHT),
        "nodes": nodes,
        "edges": sorted(edges, key=lambda edge: bool(edge["taken"])),
    }
