"""Which rules a network needs: those that always stand, and those of a round's overlay."""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass

from flowbid_core.messages import AUCTIONEER
from sdn_app.rules import Kind, Rule
from topology.network import Network
from topology.routes import Route, routes_from


@dataclass(frozen=True)
class Diff:
    added: Set[Rule]
    removed: Set[Rule] = frozenset()

    @classmethod
    def between(cls, old: Set[Rule], new: Set[Rule]) -> "Diff":
        return cls(new - old, old - new)


def standing_rules(network: Network) -> frozenset[Rule]:
    """Close the network, bind addresses to ports, and let every host reach the auctioneer."""
    rules = set()
    for switch in network.switches:
        rules |= {Rule(switch, kind) for kind in (Kind.IMPOSTOR, Kind.UNCOUNTED, Kind.STRANGER)}
        rules.add(Rule(switch, Kind.AUCTION, source=AUCTIONEER))
        rules.add(Rule(switch, Kind.AUCTION, destination=AUCTIONEER))
        for neighbour in network.neighbours[switch]:
            if neighbour in network.hosts:
                rules.add(Rule(switch, Kind.HOST, source=neighbour, ingress=neighbour))
            else:
                rules.add(Rule(switch, Kind.TRUNK, ingress=neighbour))
    for host, route in routes_from(network, AUCTIONEER).items():
        for before, switch, after in _hops(route):
            rules.add(Rule(switch, Kind.CONTROL, AUCTIONEER, host, egress=after))
            rules.add(Rule(switch, Kind.CONTROL, destination=AUCTIONEER, egress=before))
    return frozenset(rules)


def star(consumer: str, routes: Iterable[Route]) -> frozenset[Rule]:
    """Join a consumer to each winner, both ways. Winners cannot reach each other."""
    return frozenset(
        Rule(switch, kind, way[0], way[-1], egress=after, overlay=consumer)
        for route in routes
        for way in (route, route[::-1])
        for _, switch, after in _hops(way)
        for kind in (Kind.MODEL, Kind.MEMBER)
    )


def _hops(route: Route) -> Iterator[tuple[str, str, str]]:
    """Yield each switch of a route between the nodes before and after it."""
    return zip(route, route[1:], route[2:], strict=False)
