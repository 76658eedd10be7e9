"""Drawing a network in Vega-Lite: on its coordinates, in tiers, or by its distances in hops."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any

from topology.drawing.layout import Point, arrange
from topology.graph import Graph, Place
from topology.network import Network

_WIDTH = 900
_HEIGHT = 600
_LONGEST_LABEL = 24
_COLOURS = {"consumer": "#d95f02", "owners": "#1f6fb4", "switch": "#5b6470"}

FONT_SIZE = 10
AT = {axis: {"field": axis, "type": "quantitative", "scale": None} for axis in ("x", "y")}
"""The encoding that puts a mark at the pixel (x, y)."""
TO = {axis: {"field": axis} for axis in ("x2", "y2")}
"""The encoding that ends it at (x2, y2)."""


def chart(graph: Graph, network: Network | None = None) -> dict[str, Any]:
    """Draw a connected graph. With the `network` placed on it, show where the hosts are."""
    points, method = arrange(graph)
    points = fit(points, _WIDTH, _HEIGHT)
    width, height = (max(axis) for axis in zip(*points.values(), strict=True))
    consumers = {network.hosts[name].switch for name in network.consumers} if network else set()
    owners = {network.hosts[name].switch for name in network.owners} if network else set()
    dot = max(8, min(70, 5000 // len(points)))
    switches = [
        {
            "x": x,
            "y": y,
            "title": f"{name} {graph.switches[name].label}".strip(),
            "holds": "consumer" if name in consumers else "owners" if name in owners else "switch",
            "area": max(dot, 60) * 2 if name in consumers else dot,
        }
        for name, (x, y) in sorted(points.items(), key=lambda item: item[0] in consumers)
    ]
    ends = ((points[a], points[b]) for a, b in graph.links)
    links = [{"x": x, "y": y, "x2": x2, "y2": y2} for (x, y), (x2, y2) in ends]
    above = {name: (x, y - FONT_SIZE) for name, (x, y) in points.items()}
    texts = [{"x": x, "y": y, "text": text} for x, y, text in labels(graph, above, consumers)]
    shown = [role for role in _COLOURS if any(switch["holds"] == role for switch in switches)]
    colour = {
        "field": "holds",
        "scale": {"domain": shown, "range": [_COLOURS[role] for role in shown]},
        "legend": {"title": None, "orient": "bottom"} if network else None,
    }
    area = {"field": "area", "type": "quantitative", "scale": None}
    layers: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
        "links": ({"type": "rule", "color": "#b4bcc6"}, TO),
        "switches": ({"type": "circle", "opacity": 1}, {"color": colour, "size": area}),
        "labels": ({"type": "text", "fontSize": FONT_SIZE}, {"text": {"field": "text"}}),
    }
    sizes = f"{len(graph.switches):,} switches and {len(graph.links):,} links, {method}"
    subtitle = [sizes, *graph.notes]
    return {
        "datasets": {"links": links, "switches": switches, "labels": texts},
        "layer": [
            {"data": {"name": name}, "mark": mark, "encoding": AT | encoding}
            for name, (mark, encoding) in layers.items()
        ],
        "title": {"text": graph.name, "subtitle": subtitle, "anchor": "start", "offset": 16},
        "width": max(width, 1),
        "height": max(height, 1),
        "view": {"stroke": None},
    }


def graph_of(network: Network) -> Graph:
    """Return the switches of a network, for drawing a run without its topology's source."""
    links = tuple((link.a, link.b) for link in network.links if link.a in network.switches)
    edge = {switch: Place(switch) for switch in network.edge}
    return Graph(network.name, network.switches, links, edge=edge, notes=network.notes)


def fit(points: Mapping[str, Point], width: float, height: float) -> dict[str, Point]:
    """Return pixels from the top left corner, with north up and both axes on one scale."""
    xs, ys = zip(*points.values(), strict=True)
    left = min(xs)
    top = max(ys)
    unit = max((max(xs) - left) / width, (top - min(ys)) / height) or 1
    return {
        name: (round((x - left) / unit, 1), round((top - y) / unit, 1))
        for name, (x, y) in points.items()
    }


def labels(
    graph: Graph, points: Mapping[str, Point], first: set[str]
) -> Iterator[tuple[float, float, str]]:
    """Label `first`, then the best connected switches, but none that would cover another."""
    spacing = 1 if len(points) <= 150 else 3
    taken: set[tuple[int, int]] = set()
    for name in sorted(points, key=lambda name: (name not in first, -len(graph.neighbours[name]))):
        label = graph.switches[name].label or name
        text = label if len(label) <= _LONGEST_LABEL else f"{label[: _LONGEST_LABEL - 1]}…"
        x, y = points[name]
        columns = _cells(x, half_width=0.28 * FONT_SIZE * len(text) * spacing)
        rows = _cells(y, half_width=0.4 * FONT_SIZE * spacing)
        cells = set(itertools.product(columns, rows))
        if taken.isdisjoint(cells):
            taken |= cells
            yield x, y, text


def _cells(middle: float, half_width: float) -> range:
    return range(math.floor((middle - half_width) / 3), math.ceil((middle + half_width) / 3))
