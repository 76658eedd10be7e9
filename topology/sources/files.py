"""Graphs from GraphML and GML files. Each node is a switch, and each edge a link both ways."""

import functools
import math
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from flowbid_core.errors import InputError
from flowbid_core.reading.files import read_bytes, read_text
from topology import geography
from topology.graph import Graph, GraphBuilder, Node, check_size
from topology.network import Hop
from topology.sources import gml, graphml
from topology.sources.graph_file import Attributes, GraphFile

_MOST_MIB = 32


def is_graph(name: str) -> bool:
    return Path(name).suffix.lower() in (".gml", ".graphml")


def read(path: Path) -> Graph:
    parsed = _parse(path)
    linked = {end for a, b, _ in parsed.edges for end in (a, b)}
    # The box that an editor draws around some nodes is no switch, unless a link ends at it.
    nodes = {
        node: _node(node, values)
        for node, values in parsed.nodes.items()
        if values.get("isgroup") != "1" or node in linked
    }
    builder = GraphBuilder(path.stem, nodes)
    # In the order of the nodes, so that ports and routes are the same from either format.
    rank = {node: index for index, node in enumerate(nodes)}
    for a, b, _ in sorted(parsed.edges, key=lambda edge: sorted((rank[edge[0]], rank[edge[1]]))):
        builder.link(a, b)
    return builder.finish(speeds=_speeds(parsed, builder.names))


def _parse(path: Path) -> GraphFile:
    # Sizes are checked before parsing. A link may be listed once for each direction.
    if path.suffix.lower() == ".graphml":
        content = read_bytes(path, "topology", _MOST_MIB)  # XML declares its own encoding
        check_size(str(path), content.count(b"<node "), content.count(b"<edge ") // 2)
        parse = functools.partial(graphml.parse, content)
    else:
        text = read_text(path, "topology", _MOST_MIB)
        check_size(str(path), gml.count(text, "node"), gml.count(text, "edge") // 2)
        parse = functools.partial(gml.parse, text)
    try:
        return parse()
    except ValueError as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _node(node: str, values: Attributes) -> Node:
    def first(*keys: str) -> str:
        return next((values[key] for key in keys if values.get(key, "").strip()), "")

    position = geography.position(first("longitude", "lon", "lng"), first("latitude", "lat"))
    return Node(first("label", "name", "drawn") or node, position)


def _speeds(parsed: GraphFile, names: Mapping[str, str]) -> dict[Hop, float]:
    """Add up parallel links' speeds. In a directed file, each direction may have its own."""
    speeds: defaultdict[Hop, float] = defaultdict(float)
    for a, b, values in parsed.edges:
        try:
            speed = float(values["linkspeedraw"])
        except KeyError, ValueError:
            continue
        if a != b and 0 < speed < math.inf:
            speeds[names[a], names[b]] += speed
            if not parsed.directed:
                speeds[names[b], names[a]] += speed
    return {(b, a): speed for (a, b), speed in speeds.items()} | speeds
