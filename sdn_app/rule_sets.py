"""Which rules a network needs: the permanent ones, and those of a round's overlay."""

from collections.abc import Iterator

from flowbid_core.messages import AUCTIONEER
from sdn_app.overlays.plan import OverlayPlan
from sdn_app.rules import Rule, RuleKind
from topology.network import Network
from topology.routes import Route, background_routes, routes_from

_TABLE_MISSES = RuleKind.SPOOFED, RuleKind.UNCLAIMED, RuleKind.UNCOUNTED, RuleKind.UNMATCHED


def standing_rules(network: Network) -> frozenset[Rule]:
    """Close the network, bind addresses to ports, and carry the background traffic."""
    rules = set()
    for switch in network.switches:
        rules |= {Rule(switch, kind) for kind in _TABLE_MISSES}
        rules.add(Rule(switch, RuleKind.AUCTION, source=AUCTIONEER))
        rules.add(Rule(switch, RuleKind.AUCTION, destination=AUCTIONEER))
        for neighbour in network.neighbours[switch]:
            if neighbour in network.hosts:
                rules.add(Rule(switch, RuleKind.HOST, source=neighbour, ingress=neighbour))
            else:
                rules.add(Rule(switch, RuleKind.TRUNK, ingress=neighbour))
    for route in background_routes(network).values():
        rules.update(_along(route, RuleKind.BACKGROUND))
    return frozenset(rules)


def control_rules(network: Network) -> frozenset[Rule]:
    """Let every host reach the auctioneer, if any route leads there."""
    rules = set()
    for host, route in routes_from(network, AUCTIONEER).items():
        for before, switch, after in _hops(route):
            rules.add(Rule(switch, RuleKind.CONTROL, AUCTIONEER, host, egress=(after,)))
            rules.add(Rule(switch, RuleKind.CONTROL, destination=AUCTIONEER, egress=(before,)))
    return frozenset(rules)


def overlay_rules(plan: OverlayPlan) -> frozenset[Rule]:
    """Join the two ends of each of the plan's connections, and nobody else.

    A former route keeps its rules under the new one's, so that packets on their way still
    arrive and no count is lost.
    """
    consumer = plan.consumer
    rules = set[Rule]()
    for ends in plan.connections():
        for pair, model in ((ends, RuleKind.MODEL_OUT), (ends[::-1], RuleKind.MODEL_BACK)):
            for generation, route in enumerate(plan.routes[pair]):
                for kind in (model, RuleKind.MEMBER):
                    rules.update(_along(route, kind, consumer, generation))
    if plan.multicast:
        rules.update(
            Rule(switch, RuleKind.MODEL_COPY, consumer, egress=tuple(branches), overlay=consumer)
            for switch, branches in plan.branches().items()
            if switch != consumer
        )
    return frozenset(rules)


def _along(
    route: Route, kind: RuleKind, overlay: str | None = None, generation: int = 0
) -> Iterator[Rule]:
    source, destination = route[0], route[-1]
    for _, switch, after in _hops(route):
        yield Rule(
            switch,
            kind,
            source,
            destination,
            egress=(after,),
            overlay=overlay,
            generation=generation,
        )


def _hops(route: Route) -> Iterator[tuple[str, str, str]]:
    """Yield each switch of a route between the nodes before and after it."""
    return zip(route, route[1:], route[2:], strict=False)
