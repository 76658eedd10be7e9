"""What the faults so far have left broken."""

from flowbid_core.events import Incident
from flowbid_core.messages import AUCTIONEER
from flowbid_core.units import parse_bandwidth
from topology.network import Hop, Network
from topology.routes import ShortestPaths


class Damage:
    """A link is named by its `a` and `b`."""

    def __init__(self, network: Network) -> None:
        self.bandwidths: dict[Hop, float | None] = {}
        self.crashed: set[str] = set()
        self.left: set[str] = set()
        self._network = network
        self._down: set[str] = set()

    @property
    def failed(self) -> set[Hop]:
        """The links that are down, by themselves or with a switch."""
        links = ((link.a, link.b) for link in self._network.links if self._down)
        return {(a, b) for a, b in links if not self._down.isdisjoint((a, b, f"{a} {b}"))}

    def add(self, incident: Incident) -> None:
        match incident.kind:
            case "link_down" | "switch_down":
                self._down.add(incident.subject)
            case "link_up" | "switch_up":
                self._down.discard(incident.subject)
            case "link_slow":
                a, b = incident.subject.split()
                self.bandwidths[a, b] = parse_bandwidth(incident.detail)
            case "crash":
                self.crashed.add(incident.subject)
            case "leave":
                self.left.add(incident.subject)
            case "join":
                self.crashed.discard(incident.subject)
                self.left.discard(incident.subject)

    def unreachable_consumer(self) -> str | None:
        """Return a consumer that cannot reach the auctioneer, without which no round can end."""
        failed = self.failed
        if not failed:
            return None
        paths = ShortestPaths(self._network.without(failed))
        return next(
            (c for c in self._network.consumers if not paths.connected(c, AUCTIONEER)), None
        )
