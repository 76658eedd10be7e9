"""Where a network's switches, hosts and labels go on a report's map, in pixels."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from topology.drawing import chart
from topology.drawing.layout import Point, arrange
from topology.network import Network

MOST_OWNERS = 1000
_MOST_TO_PART, _NUDGES = 120, 40
_TALLEST, _MARGIN = 560, 30
_WIDEST_GAP = 12


@dataclass(frozen=True)
class MapLayout:
    """Owners sit in rings around their switch, `gap` apart. Past MOST_OWNERS they have no place."""

    points: dict[str, Point]
    labels: list[tuple[float, float, str]]
    height: int
    gap: float
    method: str


def layout(network: Network, width: int) -> MapLayout:
    graph = chart.graph_of(network)
    unscaled, method = arrange(graph)
    owners: dict[str, list[str]] = {switch: [] for switch in network.switches}
    if len(network.owners) <= MOST_OWNERS:
        for owner in network.owners:
            owners[network.hosts[owner].switch].append(owner)
    crowd = max(map(len, owners.values()))
    gap = max(3.5, min(_WIDEST_GAP, 135 / math.sqrt(len(owners) * max(crowd, 4))))
    reach = max((radius for radius, _ in _rings(crowd, gap)), default=0)
    margin = _MARGIN + reach
    room = width - 2 * margin, _TALLEST - 2 * margin
    fitted = chart.fit(unscaled, *room)
    if len(fitted) <= _MOST_TO_PART:
        fitted = chart.fit(_parted(fitted, 2 * reach + gap + 1.6 * chart.FONT_SIZE), *room)
    wide, high = (max(axis) for axis in zip(*fitted.values(), strict=True))
    points = {name: (x + (width - wide) / 2, y + margin) for name, (x, y) in fitted.items()}
    homes = [network.hosts[name].switch for name in network.consumers]
    above = {}
    for switch, own in owners.items():
        centre, places = points[switch], list(_rings(len(own), gap))
        points |= {name: _beside(centre, *at) for name, at in zip(own, places, strict=True)}
        reach = places[-1][0] + gap / 2 if places else 4
        above[switch] = centre[0], centre[1] - reach - chart.FONT_SIZE / 2
        if switch in homes:
            here = [n for n, home in zip(network.consumers, homes, strict=True) if home == switch]
            taken = [_bearing(centre, points[other]) for other in graph.neighbours[switch]]
            for name, angle in zip(here, _free_angles(taken, len(here)), strict=True):
                points[name] = _beside(centre, reach + 22, angle)
    points = {name: (round(x, 1), round(y, 1)) for name, (x, y) in points.items()}
    labels = list(chart.labels(graph, above, set(homes)))
    return MapLayout(points, labels, round(high + 2 * margin), gap, method)


def _parted(points: dict[str, Point], least: float) -> dict[str, Point]:
    """Nudge switches apart until their rings and labels have room."""
    places = np.array([complex(*point) for point in points.values()])
    for _ in range(_NUDGES):
        apart = places[:, None] - places
        distances = np.maximum(abs(apart), 1e-9)
        places = places + 0.3 * (apart * np.maximum(least / distances - 1, 0)).sum(axis=1)
    return {name: (float(p.real), -float(p.imag)) for name, p in zip(points, places, strict=True)}


def _rings(count: int, gap: float) -> Iterator[tuple[float, float]]:
    """Yield a radius and an angle for each of so many hosts, filling rings from the inside."""
    radius = gap + 3
    while count > 0:
        here = min(count, int(math.tau * radius / gap))
        yield from ((radius, math.tau * (n / here + 0.25)) for n in range(here))
        count, radius = count - here, radius + gap


def _free_angles(taken: Sequence[float], count: int) -> list[float]:
    """Spread angles over the widest sector that has no link, nor the label above."""
    angles = sorted([*taken, 0.75 * math.tau])
    sectors = itertools.pairwise([*angles, angles[0] + math.tau])
    start, end = max(sectors, key=lambda sector: sector[1] - sector[0])
    return [start + (end - start) * (n + 1) / (count + 1) for n in range(count)]


def _bearing(start: Point, end: Point) -> float:
    return math.atan2(end[1] - start[1], end[0] - start[0]) % math.tau


def _beside(centre: Point, radius: float, angle: float) -> Point:
    return centre[0] + radius * math.cos(angle), centre[1] + radius * math.sin(angle)
