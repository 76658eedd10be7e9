"""Paths through a network."""

import networkx as nx

from topology.network import Network

Route = tuple[str, ...]
"""Node names from one host to another, both included."""


def routes_from(network: Network, root: str) -> dict[str, Route]:
    """Return a path of fewest hops to every other host. Together they form a tree, so no loop."""
    graph: nx.Graph[str] = nx.Graph()
    graph.add_edges_from((link.a, link.b) for link in network.links)
    paths = nx.single_source_shortest_path(graph, root)
    return {host: tuple(paths[host]) for host in network.hosts if host != root}


def distances_from(network: Network, root: str) -> dict[str, int]:
    """Return the number of links to each owner."""
    routes = routes_from(network, root)
    return {owner: len(routes[owner]) - 1 for owner in network.owners}
