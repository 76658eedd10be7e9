"""What a graph file says, in either format."""

from dataclasses import dataclass, field

Attributes = dict[str, str]
"""Values as text, since one may not be of its declared type. Keys are in lower case."""


@dataclass
class GraphFile:
    """Nodes by their ids, and edges with their ends. Raises ValueError if those do not agree."""

    directed: bool = False
    nodes: dict[str, Attributes] = field(default_factory=dict)
    edges: list[tuple[str, str, Attributes]] = field(default_factory=list)

    def add_node(self, name: str | None, attributes: Attributes) -> None:
        if name is None:
            raise ValueError("a node has no id")
        if name in self.nodes:
            raise ValueError(f"node id {name!r} is duplicated")
        self.nodes[name] = attributes

    def add_edge(self, source: str | None, target: str | None, attributes: Attributes) -> None:
        if source not in self.nodes:
            raise ValueError(f"an edge has undefined source {source!r}")
        if target not in self.nodes:
            raise ValueError(f"an edge has undefined target {target!r}")
        self.edges.append((source, target, attributes))
