"""Positions on the Earth, and the time that light takes between them in fibre."""

import math
from collections.abc import Iterable

from topology.graph import Graph
from topology.network import Position
from topology.routes import bfs_levels

_EARTH_RADIUS = 6371e3
_FIBRE_SPEED = 2e8  # metres a second, two thirds of light's in a vacuum


def position(longitude: object, latitude: object) -> Position | None:
    """Return the position that two values of a file give, if they give one."""
    try:
        east, north = (float(str(x).replace(",", ".")) for x in (longitude, latitude))
    except ValueError:
        return None
    return (east, north) if abs(east) <= 180 and abs(north) <= 90 else None


def delay(a: Position, b: Position) -> float:
    """Return the seconds along the great circle, to the microsecond."""
    angle = 2 * math.asin(min(1, math.dist(_on_sphere(a), _on_sphere(b)) / 2))
    return round(angle * _EARTH_RADIUS / _FIBRE_SPEED, 6)


def locate(graph: Graph) -> dict[str, Position]:
    """Return the position of every switch that is connected to one with coordinates.

    Working outwards from those, a switch with none lies in the middle of its placed neighbours.
    """
    placed = {name: switch.position for name, switch in graph.switches.items() if switch.position}
    for level in list(bfs_levels(graph.neighbours, placed))[1:]:
        placed |= {
            switch: _middle(placed[other] for other in graph.neighbours[switch] if other in placed)
            for switch in level
        }
    return placed


def _on_sphere(position: Position) -> tuple[float, float, float]:
    east, north = map(math.radians, position)
    return math.cos(north) * math.cos(east), math.cos(north) * math.sin(east), math.sin(north)


def _middle(positions: Iterable[Position]) -> Position:
    x, y, z = map(math.fsum, zip(*map(_on_sphere, positions), strict=True))
    return math.degrees(math.atan2(y, x)), math.degrees(math.atan2(z, math.hypot(x, y)))
