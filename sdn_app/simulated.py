"""Simulated switches behind the Fabric protocol. A message goes where the installed rules say."""

from flowbid_core.errors import RunError
from flowbid_core.messages import AUCTIONEER
from sdn_app.overlay import Diff
from sdn_app.rules import Kind, Rule
from topology.network import Network
from topology.traffic import Traffic, counted_bytes

_FORWARDING = Kind.MODEL, Kind.CONTROL


class SimulatedFabric:
    """Only the rules that carry or count the agents' messages have counters."""

    is_real = False

    def __init__(self, network: Network) -> None:
        self._network = network
        self._traffic = Traffic(network)
        self._forwarding: dict[tuple[str, str | None, str | None], Rule] = {}
        self._counters: dict[Rule, int] = {}

    def apply(self, diff: Diff) -> None:
        for rule in diff.removed:
            self._counters.pop(rule, None)
            if rule.kind in _FORWARDING:
                del self._forwarding[rule.switch, rule.source, rule.destination]
        for rule in diff.added:
            if rule.kind in (*_FORWARDING, Kind.AUCTION):
                self._counters[rule] = 0
            if rule.kind in _FORWARDING:
                self._forwarding[rule.switch, rule.source, rule.destination] = rule

    def read(self, table: int | None = None) -> dict[Rule, int]:
        return {r: count for r, count in self._counters.items() if table in (None, r.kind.table)}

    def carry(self, source: str, destination: str, payload: int, at: float) -> float:
        """Send a message from switch to switch, and return when it arrives."""
        route, size = [source, self._network.hosts[source].switch], counted_bytes(payload)
        while (switch := route[-1]) != destination:
            rule = self._forwarding.get(
                (switch, None if destination == AUCTIONEER else source, destination)
            )
            if not rule or not rule.egress:
                raise RunError(f"{source} cannot reach {destination}: {switch} has no rule for it")
            self._counters[rule] += size
            if rule.kind is Kind.CONTROL:
                ends = (AUCTIONEER, None) if source == AUCTIONEER else (None, AUCTIONEER)
                self._counters[Rule(switch, Kind.AUCTION, *ends)] += size
            route.append(rule.egress)
        return self._traffic.carry(tuple(route), payload, at)
