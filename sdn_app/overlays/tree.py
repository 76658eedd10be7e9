"""The model is multicast, and winners add up updates on their way to the consumer."""

import heapq
from collections import Counter, deque
from collections.abc import Collection
from dataclasses import dataclass

from topology.network import Network
from topology.routes import ShortestPaths


@dataclass
class Tree:
    """No host has more than `fan_in` children."""

    fan_in: int
    multicast = True
    relayed = True

    def parents(
        self, consumer: str, senders: Collection[str], network: Network, paths: ShortestPaths
    ) -> dict[str, str]:
        """Grow a spanning tree by hops from the consumer, as Prim's algorithm does.

        Hops set the bytes, and children the time, as they share their parent's link. Each level
        delays the sum too, so it counts as half a hop.
        """
        waiting: dict[str, deque[str]] = {}
        for owner in sorted(senders, key=lambda owner: network.hosts[owner].number):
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
            if children[parent] == self.fan_in:
                heapq.heappop(offers)
            outwards[child] = paths.outwards(switch)
            offer(child, depth + 1)
        return parents
