"""Where the switches of a connected graph go in a drawing."""

import math

import numpy as np
from numpy.typing import NDArray

from topology import geography
from topology.graph import Graph
from topology.routes import bfs_levels

Point = tuple[float, float]
_Matrix = NDArray[np.float64]

_MOST_TO_REFINE = 300  # refining weighs every pair of switches at every step
_PIVOTS = 50
_STEPS = 60


def arrange(graph: Graph) -> tuple[dict[str, Point], str]:
    """Return a point for each switch, in any unit, and words for how they were found."""
    known = [switch.position for switch in graph.switches.values() if switch.position]
    if 2 * len(set(known)) > len(graph.switches):
        guessed = len(graph.switches) - len(known)
        aside = f" ({guessed} with none are among their neighbours)" if guessed else ""
        return _on_map(graph), f"by coordinates{aside}"
    if tiers := _in_tiers(graph):
        return tiers, "in tiers"
    return _by_hops(graph), "by distance in hops"


def _on_map(graph: Graph) -> dict[str, Point]:
    """Project equirectangularly, cutting the globe where the network leaves its widest gap."""
    positions = geography.locate(graph)
    easts, norths = (sorted(axis) for axis in zip(*positions.values(), strict=True))
    gaps = zip([easts[-1] - 360, *easts], easts, strict=False)
    _, west = max(gaps, key=lambda gap: gap[1] - gap[0])
    east_scale = math.cos(math.radians((norths[0] + norths[-1]) / 2))
    return {
        name: ((east - west) % 360 * east_scale, north) for name, (east, north) in positions.items()
    }


def _in_tiers(graph: Graph) -> dict[str, Point]:
    """Stack switches by their distance from the edge, if no link then runs along a tier."""
    edge = {place.switch for place in graph.edge.values()}
    tiers = list(bfs_levels(graph.neighbours, edge))
    points = {
        name: ((index + 0.5) / len(tier), 0.2 * height)
        for height, tier in enumerate(tiers)
        for index, name in enumerate(sorted(tier, key=lambda name: graph.switches[name].dpid))
    }
    if not edge or any(points[a][1] == points[b][1] for a, b in graph.links):
        return {}
    return points


def _by_hops(graph: Graph) -> dict[str, Point]:
    names = list(graph.switches)
    if len(names) < 3:
        return {name: (float(index), 0.0) for index, name in enumerate(names)}
    # Classical scaling of the distances to a few switches gives the overall shape quickly.
    squares = _hops(graph, names[:: math.ceil(len(names) / _PIVOTS)]) ** 2
    squares -= squares.mean(axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    axes, weights, _ = np.linalg.svd(squares, full_matrices=False)
    shape = axes[:, :2] * np.sqrt(weights[:2])
    shape /= abs(shape).max()
    # Switches with the same neighbours would otherwise stay on one point.
    shape += np.random.default_rng(0).normal(0, 0.005, shape.shape)
    if len(names) <= _MOST_TO_REFINE:
        shape = _refined(shape, _hops(graph, names))
    return {name: (float(x), float(y)) for name, (x, y) in zip(names, shape, strict=True)}


def _hops(graph: Graph, targets: list[str]) -> _Matrix:
    """Return the hops from each switch, a row, to each target, a column."""
    columns = []
    for target in targets:
        levels = bfs_levels(graph.neighbours, [target])
        columns.append({name: hops for hops, level in enumerate(levels) for name in level})
    return np.array([[column[name] for column in columns] for name in graph.switches], float)


def _refined(shape: _Matrix, hops: _Matrix) -> _Matrix:
    """Bring distances near to `hops`, short ones most of all, by stress majorisation."""
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    solver = np.linalg.inv(np.diag(weights.sum(axis=1)) - weights + 1)
    for _ in range(_STEPS):
        places = shape[:, 0] + 1j * shape[:, 1]
        pulls = weights * hops / np.maximum(abs(places[:, None] - places), 1e-9)
        shape = solver @ (pulls.sum(axis=1, keepdims=True) * shape - pulls @ shape)
    return shape
