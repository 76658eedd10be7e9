"""How well a consumer reaches one owner, by the shortest path and with no rival transfer.

It uses a link's present and past alone. Background traffic counts at its mean, so that without
traces the answers do not depend on the time, and are the same on both backends.
"""

import functools
import math
from itertools import pairwise
from typing import NamedTuple

from bidding.market import Reach
from flowbid_core.messages import Task
from topology import traffic
from topology.capacity import Capacity
from topology.network import Network
from topology.routes import Route, ShortestPaths


class _Way(NamedTuple):
    """One direction of a path. `rate` is that of its slowest link, whatever a trace does."""

    rate: float
    delay: float

    def seconds(self, payload: int, traced_rate: float, round_trip: float) -> float:
        rate = min(self.rate, traced_rate)
        sending = 8 * traffic.framed_bytes(payload) / rate if rate > 0 else math.inf
        return sending + traffic.slow_start(payload, sending, round_trip) + self.delay


class Reaches:
    def __init__(self, network: Network, paths: ShortestPaths) -> None:
        self._network = network
        self._paths = paths
        self._background = Capacity(network).mean_load()
        self._ways = functools.cache(self._find_ways)

    def of(self, consumer: str, owner: str, task: Task, now: float) -> Reach:
        host = self._network.hosts[owner]
        down, up = self._ways(consumer, owner)
        present = past = math.inf
        if host.trace is not None:
            trace = self._network.traces[host.trace]
            present = trace.rate_at(now)
            past = trace.under(down.rate).bits_by(now) / now if now > 0 and down.rate else present
        round_trip = down.delay + up.delay
        return Reach(
            place=self._network.switches[host.switch].label or host.switch,
            cores=min(host.cpu or 1.0, 1.0),
            rate=min(down.rate, present),
            mean_rate=min(down.rate, past),
            # The connection opens, and later the owner reports and is told to upload.
            download=round_trip + down.seconds(task.download_bytes, present, round_trip),
            upload=round_trip + up.seconds(task.model_bytes, present, round_trip),
        )

    def _find_ways(self, consumer: str, owner: str) -> tuple[_Way, _Way]:
        route = self._paths.route(consumer, owner)
        return self._way(route), self._way(route[::-1])

    def _way(self, route: Route) -> _Way:
        free = (
            (self._network.neighbours[a][b].bandwidth or math.inf) - self._background.get((a, b), 0)
            for a, b in pairwise(route)
        )
        return _Way(max(min(free, default=0.0), 0.0), traffic.delay_of(self._network, route))
