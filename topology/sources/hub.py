"""Real and synthetic switch graphs from topohub (Jurkiewicz, 2023)."""

import functools
import glob
import os
from pathlib import Path

import topohub

from topology import geography
from topology.graph import Graph, GraphBuilder, Node

# Their positions lie on a plane, though some of them look like degrees.
_NOT_ON_EARTH = "gabriel/", "sndlib/india35"


@functools.cache
def names() -> tuple[str, ...]:
    files = glob.glob("**/*.json", root_dir=Path(topohub.__file__).parent / "data", recursive=True)
    return tuple(sorted(file.removesuffix(".json").replace(os.sep, "/") for file in files))


def read(name: str) -> Graph:
    source = topohub.get(name)
    positions = {node["id"]: geography.position(*node["pos"]) for node in source["nodes"]}
    if name.startswith(_NOT_ON_EARTH) or None in positions.values():
        positions = {}
    nodes = {n["id"]: Node(n.get("name") or "", positions.get(n["id"])) for n in source["nodes"]}
    builder = GraphBuilder(name, nodes)
    for edge in source["edges"]:
        builder.link(edge["source"], edge["target"])
    return builder.finish()
