"""Turning rules' counters into bytes on links, and predicting the same from routes."""

from collections import Counter
from collections.abc import Iterable, Mapping

from flowbid_core.messages import AUCTIONEER
from sdn_app.rules import Kind, Rule
from topology.network import Network
from topology.routes import Route
from topology.traffic import Traffic

Hop = tuple[str, str]


def growth(before: Mapping[Rule, int], after: Mapping[Rule, int]) -> dict[Rule, int]:
    """Return what each counter gained. One that fell was restarted, so all of it is new."""
    return {
        rule: count - before.get(rule, 0) if count >= before.get(rule, 0) else count
        for rule, count in after.items()
    }


def link_bytes(counts: Mapping[Rule, int], network: Network) -> Counter[Hop]:
    """Charge each model rule to the link it sends on, and a route's first to the link before."""
    charged: Counter[Hop] = Counter()
    for rule, count in counts.items():
        if rule.kind is Kind.MODEL and rule.source and rule.egress:
            charged[rule.switch, rule.egress] += count
            if network.hosts[rule.source].switch == rule.switch:
                charged[rule.source, rule.switch] += count
    return charged


def control_bytes(counts: Mapping[Rule, int], network: Network) -> int:
    """A packet crosses one link more than it does switches, and all cross the auctioneer's."""
    home = network.hosts[AUCTIONEER].switch
    return sum(
        count * (2 if rule.switch == home else 1)
        for rule, count in counts.items()
        if rule.kind is Kind.AUCTION
    )


def predict(
    network: Network, routes: Mapping[str, Route], accepted: Iterable[str], model_bytes: int
) -> tuple[Counter[Hop], float]:
    """Return the bytes and seconds for a model to every winner, then one from each accepted."""
    traffic = Traffic(network)
    down = max((traffic.carry(route, model_bytes, 0) for route in routes.values()), default=0.0)
    arrivals = []
    for owner in accepted:
        verdict = traffic.carry(routes[owner], 0, down)
        arrivals.append(traffic.carry(routes[owner][::-1], model_bytes, verdict))
    return traffic.bytes, max(arrivals, default=down)
