"""Turning rules' counters into bytes on links, and predicting the same from routes."""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import pairwise

from flowbid_core.messages import AUCTIONEER
from sdn_app.rules import Kind, Rule
from topology.network import Network
from topology.routes import Route
from topology.traffic import Traffic, counted_bytes

Hop = tuple[str, str]


def growth(before: Mapping[Rule, int], after: Mapping[Rule, int]) -> dict[Rule, int]:
    """Return what each counter gained. One that fell was restarted, so all of it is new."""
    return {
        rule: count - before.get(rule, 0) if count >= before.get(rule, 0) else count
        for rule, count in after.items()
    }


def link_bytes(counts: Mapping[Rule, int], network: Network, consumer: str) -> Counter[Hop]:
    """Charge each model rule to the link it sends on, and a route's first to the link before."""
    charged: Counter[Hop] = Counter()
    for rule, count in counts.items():
        if rule.kind is Kind.MODEL and rule.overlay == consumer and rule.source and rule.egress:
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
    network: Network,
    routes: Mapping[str, Mapping[str, Route]],
    accepted: Mapping[str, Collection[str]],
    model_bytes: int,
) -> tuple[dict[str, Counter[Hop]], dict[str, float]]:
    """Return each consumer's bytes and seconds: a model to every winner, one from each accepted.

    Consumers send at the same time, and take turns on the links that they share.
    """
    downloads, uploads = Traffic(network), Traffic(network)
    charged: dict[str, Counter[Hop]] = {consumer: Counter() for consumer in routes}

    def send(traffic: Traffic, consumer: str, route: Route) -> float:
        charged[consumer].update(dict.fromkeys(pairwise(route), counted_bytes(model_bytes)))
        return traffic.carry(route, model_bytes, at=0)

    down = dict.fromkeys(routes, 0.0)
    for consumer, owner in _in_turns(routes):
        down[consumer] = max(down[consumer], send(downloads, consumer, routes[consumer][owner]))
    done = dict(down)
    for consumer, owner in _in_turns(accepted):
        route = routes[consumer][owner]
        verdict = down[consumer] + sum(network.neighbours[a][b].delay for a, b in pairwise(route))
        done[consumer] = max(done[consumer], verdict + send(uploads, consumer, route[::-1]))
    return charged, done


def _in_turns(owners: Mapping[str, Collection[str]]) -> list[tuple[str, str]]:
    turns = [(n, consumer, o) for consumer, own in owners.items() for n, o in enumerate(own)]
    return [(consumer, owner) for _, consumer, owner in sorted(turns)]
