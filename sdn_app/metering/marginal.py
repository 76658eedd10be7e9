"""What each owner would add to the overlay of those hired so far, by shortest paths."""

from collections.abc import Sequence

from sdn_app.overlays import OverlayScheme
from topology.network import Network
from topology.routes import ShortestPaths


class MarginalCost:
    """Follows the hiring of one auction at a time, for the first consumer.

    A multicast adds only the links that it does not take yet, and a relayed update goes to the
    nearest owner hired. Owners at one switch cost the same, and only the first hire there changes
    anything.
    """

    def __init__(self, network: Network, paths: ShortestPaths, scheme: OverlayScheme) -> None:
        self._network = network
        self._paths = paths
        self._scheme = scheme
        self._root = network.hosts[network.consumers[0]].switch
        self._owners_at: dict[str, list[str]] = {}
        for owner in network.owners:
            self._owners_at.setdefault(network.hosts[owner].switch, []).append(owner)
        self._routes = {switch: paths.between(self._root, switch) for switch in self._owners_at}
        self._hired_at: set[str] = set()
        self._down: dict[str, int] = {}
        self._up: dict[str, int] = {}

    def marginal_bytes(self, hired: Sequence[str], model_bytes: int) -> dict[str, int]:
        """Return every owner's link bytes if none is hired, or else what the last hire changed."""
        switches = self._hire(hired[-1]) if hired else self._start()
        # Two access links each way, but a multicast leaves the consumer only once.
        access = 3 if hired and self._scheme.multicast else 4
        added: dict[str, int] = {}
        for switch in switches:
            links = access + self._down[switch] + self._up[switch]
            added |= dict.fromkeys(self._owners_at[switch], links * model_bytes)
        return added

    def _start(self) -> list[str]:
        self._hired_at = set()
        self._down = {switch: self._paths.hops(self._root, switch) for switch in self._owners_at}
        self._up = dict(self._down)
        return list(self._owners_at)

    def _hire(self, owner: str) -> list[str]:
        """Return the switches that this brings nearer."""
        home = self._network.hosts[owner].switch
        if home in self._hired_at or not (self._scheme.multicast or self._scheme.relayed):
            return []
        nearer = []
        shared = set(self._routes[home])
        for switch in self._owners_at:
            before = self._down[switch], self._up[switch]
            down, up = before
            if down and self._scheme.multicast:  # it lacks only the last `down` hops of its route
                down -= len(shared.intersection(self._routes[switch][-down:]))
            if self._scheme.relayed:
                up = min(up, self._paths.hops(home, switch))
            if not self._hired_at or (down, up) != before:
                self._down[switch], self._up[switch] = down, up
                nearer.append(switch)
        self._hired_at.add(home)
        return nearer
