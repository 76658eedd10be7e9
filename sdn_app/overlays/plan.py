"""One consumer's overlay as data: who sends to whom, and by which route."""

import functools
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Self

from flowbid_core.messages import Relay
from topology import traffic
from topology.network import Network
from topology.routes import Route

Pair = tuple[str, str]
"""The host that sends, and the one that receives."""


@dataclass(frozen=True)
class OverlayPlan:
    """`parents` names who adds up each owner's update, the consumer included, parents first.

    `routes` holds each pair's routes of this round, the present one last, and `taken_at` the bytes
    that it had delivered on taking each. Winners that are `gone` keep theirs, which may be broken.
    """

    consumer: str
    winners: tuple[str, ...]
    multicast: bool
    parents: Mapping[str, str]
    routes: Mapping[Pair, tuple[Route, ...]] = field(default_factory=dict)
    taken_at: Mapping[Pair, tuple[int, ...]] = field(default_factory=dict)
    gone: frozenset[str] = frozenset()

    @property
    def members(self) -> list[str]:
        return [winner for winner in self.winners if winner not in self.gone]

    @property
    def relays(self) -> dict[str, str]:
        return {child: parent for child, parent in self.parents.items() if parent != self.consumer}

    @functools.cached_property
    def fan_in(self) -> Counter[str]:
        """How many updates each host receives."""
        return Counter(self.parents.values())

    def among(self, owners: Container[str]) -> Self:
        """Return this plan for some of its winners alone. None of them may have a relay."""
        winners = tuple(winner for winner in self.winners if winner in owners)
        parents = {owner: parent for owner, parent in self.parents.items() if owner in owners}
        return replace(self, winners=winners, parents=parents)

    def connections(self) -> Iterator[Pair]:
        """Yield each TCP connection, with the host that opens it first."""
        yield from ((self.consumer, winner) for winner in self.winners)
        yield from self.relays.items()

    def route(self, source: str, target: str) -> Route:
        return self.routes[source, target][-1]

    def legs(self, pair: Pair, payload: float) -> Iterator[tuple[Route, float]]:
        """Yield each route that carried a part of this transfer, and that part's bytes."""
        marks = (min(mark, payload) for mark in accumulate(self.taken_at[pair][1:], max))
        spans = pairwise((0, *marks, payload))
        for route, (start, end) in zip(self.routes[pair], spans, strict=True):
            if end > start:
                yield route, end - start

    def branches(self) -> dict[str, list[str]]:
        """Return where each node of the multicast tree sends its copies."""
        downloads = (self.route(self.consumer, winner) for winner in self.members)
        branches: dict[str, list[str]] = {}
        for node, after in sorted({hop for route in downloads for hop in pairwise(route)}):
            branches.setdefault(node, []).append(after)
        return branches

    def along(self, routes: Mapping[Pair, Route], moved: Mapping[Pair, int]) -> Self:
        """Return this plan with its pairs on these routes. One that is left out keeps its own."""
        history, taken_at = {}, {}
        for pair in (each for ends in self.connections() for each in (ends, ends[::-1])):
            history[pair] = self.routes.get(pair, ())
            taken_at[pair] = self.taken_at.get(pair, ())
            if pair in routes and history[pair][-1:] != (routes[pair],):
                history[pair] += (routes[pair],)
                taken_at[pair] += (moved.get(pair, 0),)
        return replace(self, routes=history, taken_at=taken_at)


def relays_of(network: Network, plan: OverlayPlan) -> dict[str, Relay]:
    """Tell each relayed owner how to send. A parent's children get equal shares of its link."""
    piece_bytes = traffic.piece_bytes(network)

    def relay(parent: str) -> Relay:
        bandwidth = network.neighbours[network.hosts[parent].switch][parent].bandwidth
        pace = int(traffic.payload_rate(bandwidth) / plan.fan_in[parent]) if bandwidth else None
        return Relay(parent, piece_bytes, pace)

    return {child: relay(parent) for child, parent in plan.relays.items()}


def as_tree(routes: Iterable[Route]) -> Iterator[Route]:
    """Make one source's routes a tree: each follows earlier ones up to where it last meets them."""
    route_to: dict[str, Route] = {}
    for route in routes:
        route_to.setdefault(route[0], route[:1])
        fork = max(place for place, node in enumerate(route) if node in route_to)
        for before, node in pairwise(route[fork:]):
            route_to[node] = (*route_to[before], node)
        yield route_to[route[-1]]
