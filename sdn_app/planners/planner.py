"""The planner plug-in: which route each transfer takes."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from flowbid_core.plugins import Context
from topology.network import Hop, Network
from topology.routes import Route, ShortestPaths

if TYPE_CHECKING:
    import networkx as nx

_LEAST_FREE = 0.01  # of a link, so that a full one is slow and not broken


@dataclass(frozen=True)
class Demand:
    """One direction between two hosts, and the bytes that it has yet to carry.

    The `multicast` demands of one source share a copy wherever their routes share a link.
    `route` is the present one, once the overlay is up.
    """

    source: str
    target: str
    bytes: int
    multicast: bool = False
    route: Route | None = None


@dataclass(frozen=True)
class Survey:
    """The network, and the bits per second that other traffic takes of its links."""

    network: Network
    paths: ShortestPaths
    load: Mapping[Hop, float]

    def free(self, hop: Hop) -> float:
        """Return the bits per second that are left, which is infinite on an unlimited link.

        A link that follows a trace counts with its mean.
        """
        bandwidth = self.network.mean_rate(hop)
        return max(bandwidth - self.load.get(hop, 0.0), _LEAST_FREE * bandwidth)

    @functools.cached_property
    def graph(self) -> nx.DiGraph[str]:
        """Hosts and switches. Each edge has `free`, `delay`, `jitter` and `loss`."""
        import networkx as nx  # slow to import, and the default planner does without

        graph: nx.DiGraph[str] = nx.DiGraph()
        for a, neighbours in self.network.neighbours.items():
            for b, link in neighbours.items():
                graph.add_edge(
                    a,
                    b,
                    free=self.free((a, b)),
                    delay=link.delay,
                    jitter=link.jitter,
                    loss=link.loss,
                )
        return graph


class Planner(Protocol):
    """One instance serves a whole run, and every consumer.

    With an attribute `poll`, in seconds, it is asked again that often during a round, and its
    loads are measured. Without, they are the background's means, so its routes repeat.
    """

    def route(self, demands: Sequence[Demand], survey: Survey, context: Context) -> Sequence[Route]:
        """Return a route for each of these, which cross the network at the same time."""
