"""Paths of fewest hops through a network."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping

from topology.network import Hop, Network, Stream

Route = tuple[str, ...]
"""Node names from one host to another, both included."""

Neighbours = Mapping[str, Iterable[str]]


def bfs_levels(neighbours: Neighbours, centre: Iterable[str]) -> Iterator[dict[str, str]]:
    """Yield these switches, then those one hop from them, and so on, each with the one before it.

    This is not left to networkx, whose import would slow the start of every run.
    """
    level = {switch: switch for switch in centre}
    seen = set(level)
    while level:
        yield level
        previous = level
        level = {}
        for before in previous:
            for switch in neighbours[before]:
                if switch not in seen:
                    seen.add(switch)
                    level[switch] = before


class _Search:
    """The paths from one switch, which form a tree. It grows only as far as it is asked to."""

    def __init__(self, neighbours: Neighbours, root: str) -> None:
        self._levels = enumerate(bfs_levels(neighbours, [root]))
        self.before: dict[str, str] = {}
        self.hops: dict[str, int] = {}

    def reaches(self, switch: str) -> bool:
        while switch not in self.hops:
            hops, level = next(self._levels, (0, {}))
            if not level:
                return False
            self.before |= level
            self.hops |= dict.fromkeys(level, hops)
        return True


class ShortestPaths:
    """Searches once from each switch that is asked about.

    The network may be in parts, and a host without its link is a part of its own. Where there is
    no path, the result is empty.
    """

    def __init__(self, network: Network) -> None:
        self._switch_of = {link.a: link.b for link in network.links if link.a in network.hosts}
        self.neighbours: dict[str, Iterable[str]] = {
            switch: [node for node in network.neighbours[switch] if node in network.switches]
            for switch in network.switches
        }
        self._from = functools.cache(functools.partial(_Search, self.neighbours))

    def connected(self, source: str, target: str) -> bool:
        """Whether any path joins these hosts."""
        if source not in self._switch_of or target not in self._switch_of:
            return False
        return self._from(self._switch_of[source]).reaches(self._switch_of[target])

    def route(self, source: str, target: str) -> Route:
        if not self.connected(source, target):
            return ()
        return source, *self.between(self._switch_of[source], self._switch_of[target]), target

    def distances(self, source: str, targets: Iterable[str]) -> dict[str, int]:
        """Return the number of links to each of these hosts that can be reached."""
        routes = ((target, self.route(source, target)) for target in targets)
        return {target: len(route) - 1 for target, route in routes if route}

    def between(self, switch: str, other: str) -> list[str]:
        search = self._from(switch)
        if not search.reaches(other):
            return []
        path = [other]
        for _ in range(search.hops[other]):
            path.append(search.before[path[-1]])
        return path[::-1]

    def hops(self, switch: str, other: str) -> int:
        """Where there is no path, return more than any path has."""
        search = self._from(switch)
        return search.hops[other] if search.reaches(other) else len(self.neighbours)

    def outwards(self, switch: str) -> Iterator[tuple[int, str]]:
        """Yield each switch after its hops from this one, nearest first, and search no further."""
        for hops, level in enumerate(bfs_levels(self.neighbours, [switch])):
            yield from ((hops, other) for other in sorted(level))


def routes_from(network: Network, root: str) -> dict[str, Route]:
    """Return a path to every other host that can be reached."""
    paths = ShortestPaths(network)
    routes = {host: paths.route(root, host) for host in network.hosts if host != root}
    return {host: route for host, route in routes.items() if route}


def background_routes(network: Network) -> dict[str, Route]:
    """Return the path of each background stream that has one, by its source."""
    paths = ShortestPaths(network)
    routes = {s.source: paths.route(s.source, s.sink) for s in network.background}
    return {source: route for source, route in routes.items() if route}


def background_by_hop(network: Network) -> dict[Hop, list[Stream]]:
    """Return the streams on each hop that any crosses."""
    routes = background_routes(network)
    streams: dict[Hop, list[Stream]] = {}
    for stream in network.background:
        for hop in itertools.pairwise(routes.get(stream.source, ())):
            streams.setdefault(hop, []).append(stream)
    return streams
