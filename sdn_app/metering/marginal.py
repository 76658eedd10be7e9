"""What each owner would add to the overlay of those hired so far, by shortest paths."""

from collections.abc import Sequence

from flowbid_core.events import OverlayKind
from topology.network import Network
from topology.routes import ShortestPaths


class MarginalCost:
    """Follows the hiring of one auction at a time, for the first consumer.

    Owners at one switch cost the same, and only the first hire there changes anything.
    """

    def __init__(self, network: Network, paths: ShortestPaths, kind: OverlayKind) -> None:
        self._network, self._paths, self._kind = network, paths, kind
        self._root = network.hosts[network.consumers[0]].switch
        self._owners_at: dict[str, list[str]] = {}
        for owner in network.owners:
            self._owners_at.setdefault(network.hosts[owner].switch, []).append(owner)
        self._ways = {switch: paths.between(self._root, switch) for switch in self._owners_at}
        self._homes: set[str] = set()
        self._down: dict[str, int] = {}
        self._up: dict[str, int] = {}

    def marginal_bytes(self, hired: Sequence[str], model_bytes: int) -> dict[str, int]:
        """Return every owner's link bytes if none is hired, or else what the last hire changed."""
        switches = self._hire(hired[-1]) if hired else self._start()
        access = 3 if hired else 4  # a multicast leaves the consumer only once
        added: dict[str, int] = {}
        for switch in switches:
            links = access + self._down[switch] + self._up[switch]
            added |= dict.fromkeys(self._owners_at[switch], links * model_bytes)
        return added

    def _start(self) -> list[str]:
        self._homes = set()
        self._down = {switch: self._paths.hops(self._root, switch) for switch in self._owners_at}
        self._up = dict(self._down)
        return list(self._owners_at)

    def _hire(self, owner: str) -> list[str]:
        """Return the switches that this brings nearer."""
        home = self._network.hosts[owner].switch
        if self._kind == "star" or home in self._homes:
            return []
        nearer, laid = [], set(self._ways[home])
        for switch in self._owners_at:
            down, up = before = self._down[switch], self._up[switch]
            if down:  # the end of its way that the multicast does not take yet
                down -= len(laid.intersection(self._ways[switch][-down:]))
            if self._kind == "tree":
                up = min(up, self._paths.hops(home, switch))
            if not self._homes or (down, up) != before:
                self._down[switch], self._up[switch] = down, up
                nearer.append(switch)
        self._homes.add(home)
        return nearer
