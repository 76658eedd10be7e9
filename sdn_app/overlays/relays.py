"""Who adds up whose update on the `tree` overlay."""

import heapq
from collections import Counter, deque
from collections.abc import Collection

from flowbid_core.messages import Relay
from sdn_app.overlays.plan import OverlayPlan
from topology import traffic
from topology.network import Network
from topology.routes import ShortestPaths


def choose_parents(
    network: Network, paths: ShortestPaths, consumer: str, owners: Collection[str], fan_in: int
) -> dict[str, str]:
    """Grow a spanning tree by hops from the consumer, as Prim does, with `fan_in` children at most.

    Hops set the bytes, and children the time, as they share their parent's link. Each level
    delays the sum too, so it counts as half a hop.
    """
    waiting: dict[str, deque[str]] = {}
    for owner in sorted(owners, key=lambda owner: network.hosts[owner].number):
        waiting.setdefault(network.hosts[owner].switch, deque()).append(owner)
    parents: dict[str, str] = {}
    children = Counter[str]()
    outwards = {consumer: paths.outwards(network.hosts[consumer].switch)}
    offers: list[tuple[float, int, str, str]] = []

    def offer(host: str, depth: int) -> None:
        """Let a host offer itself to the nearest switch at which somebody still waits."""
        for hops, switch in outwards[host]:
            if switch in waiting:
                heapq.heappush(offers, (hops + depth / 2, depth, host, switch))
                return

    offer(consumer, 0)
    while waiting:
        _, depth, parent, switch = offers[0]
        if switch not in waiting:
            heapq.heappop(offers)
            offer(parent, depth)
            continue
        child = waiting[switch].popleft()
        if not waiting[switch]:
            del waiting[switch]
        parents[child] = parent
        children[parent] += 1
        if children[parent] == fan_in:
            heapq.heappop(offers)
        outwards[child] = paths.outwards(switch)
        offer(child, depth + 1)
    return parents


def relays_of(network: Network, plan: OverlayPlan) -> dict[str, Relay]:
    """Give the children of each parent equal shares of its link."""
    piece_bytes = traffic.piece_bytes(network)

    def relay(parent: str) -> Relay:
        bandwidth = network.neighbours[network.hosts[parent].switch][parent].bandwidth
        pace = int(traffic.payload_rate(bandwidth) / plan.fan_in[parent]) if bandwidth else None
        return Relay(parent, piece_bytes, pace)

    return {child: relay(parent) for child, parent in plan.relays.items()}
