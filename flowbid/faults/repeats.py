"""The reactions that come a second time when a resumed run is broken again as it was."""

from collections.abc import Iterable

from flowbid.faults.damage import Damage
from flowbid_core.events import Incident
from flowbid_core.messages import AUCTIONEER
from topology.network import Network
from topology.routes import ShortestPaths

_OF_LINKS = "link_down", "link_up", "switch_down", "switch_up"


class Repeats:
    """`back` has the owners that were absent only for being slow, and so are absent no longer."""

    def __init__(self, network: Network, past: Iterable[Incident]) -> None:
        damage, absent = Damage(network), set[str]()
        self._rerouted = False
        for incident in past:
            damage.add(incident)
            if incident.kind == "absent":
                absent.add(incident.subject)
            elif incident.kind == "returned":
                absent.discard(incident.subject)
            elif incident.kind in ("rerouted", *_OF_LINKS):
                self._rerouted = incident.kind == "rerouted"
        self._absent = absent & damage.crashed
        if damage.failed:
            paths = ShortestPaths(network.without(damage.failed))
            self._absent |= {owner for owner in absent if not paths.connected(AUCTIONEER, owner)}
        self.back = sorted(absent - self._absent)

    def include(self, incident: Incident) -> bool:
        """Ask this of each new incident, in order."""
        if incident.kind in _OF_LINKS:
            self._rerouted = False
        if incident.kind == "absent" and incident.subject in self._absent:
            self._absent.remove(incident.subject)
            return True
        return incident.kind == "rerouted" and self._rerouted
