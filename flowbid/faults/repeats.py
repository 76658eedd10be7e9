"""The incidents that come a second time when a resumed run applies its past faults again."""

from collections.abc import Iterable

from flowbid.faults.damage import Damage
from flowbid_core.events import Incident
from flowbid_core.messages import AUCTIONEER
from topology.network import Network
from topology.routes import ShortestPaths

_OF_LINKS = "link_down", "link_up", "switch_down", "switch_up"


class Repeats:
    """`returned` has the owners that were absent only for being slow, and so are no longer."""

    def __init__(self, network: Network, past: Iterable[Incident]) -> None:
        damage = Damage(network)
        absent: set[str] = set()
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
        self.returned = sorted(absent - self._absent)

    def is_repeat(self, incident: Incident) -> bool:
        """Ask this of each new incident, in order."""
        if incident.kind in _OF_LINKS:
            self._rerouted = False
        if incident.kind == "absent" and incident.subject in self._absent:
            self._absent.remove(incident.subject)
            return True
        return incident.kind == "rerouted" and self._rerouted
