"""The model behind every prediction: what sending a message costs each link, and how long it takes.

Each direction of a link serves messages one after another, and a message streams over all the
links of its route at once.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable

from topology.network import Hop, Network
from topology.routes import Route

MTU = 1500
_JUMBO = 9000
FRAME_BYTES = MTU + 14
HEADERS = 66  # Ethernet, IPv4, and TCP with timestamps
_SEGMENT = FRAME_BYTES - HEADERS
_FIRST_WINDOW = 10 * _SEGMENT
_OFFLOADED_FRAMES = 44
_SEGMENT_SECONDS = 0.006  # the longest that one offloaded segment may hold a link

Finish = Callable[[Hop, float, float], float]
"""Given a link, a start and a number of bits, when the last of them leaves."""


def frames_per_segment(network: Network) -> int:
    """Return how many frames TCP hands over at once, which counters see as one packet."""
    ways = [way for link in network.links for way in (link.there, link.back)]
    if any(way.loss for way in ways):
        return 1  # so that it is frames that are lost
    slowest = min((way.bandwidth or math.inf for way in ways), default=math.inf)
    return frames_at(slowest)


def frames_at(rate: float) -> int:
    """Return how many frames one segment may stand for on a link of this many bits a second."""
    return max(int(min(rate / 8 * _SEGMENT_SECONDS / FRAME_BYTES, _OFFLOADED_FRAMES)), 2)


def piece_bytes(network: Network) -> int:
    """Return how much a relay takes at a time: little for its links, but enough for its CPU."""
    return max(frames_per_segment(network) * _SEGMENT, _FIRST_WINDOW)


def multicast_mtu(network: Network) -> int:
    """Open vSwitch drops offloaded datagrams, so jumbo frames stand in where TCP is offloaded."""
    return _JUMBO if frames_per_segment(network) * MTU >= _JUMBO else MTU


def counted_bytes(payload: float, frames: int) -> tuple[int, int]:
    """Return what a TCP message adds to a link's counters, and what its acknowledgements add."""
    headers = HEADERS * math.ceil(payload / (frames * _SEGMENT))
    return round(payload) + headers, headers


def framed_bytes(payload: float) -> float:
    """Return what a TCP message holds a link for, since shaping charges for every frame."""
    return payload + HEADERS * math.ceil(payload / _SEGMENT)


def payload_rate(bandwidth: float) -> float:
    """Return the bytes a second that TCP gets of a link."""
    return bandwidth / 8 * _SEGMENT / FRAME_BYTES


def delay_of(network: Network, route: Route) -> float:
    return sum(network.neighbours[a][b].delay for a, b in itertools.pairwise(route))


def loss_of(network: Network, route: Route) -> float:
    return 1 - math.prod(1 - network.neighbours[a][b].loss for a, b in itertools.pairwise(route))


def slow_start(payload: float, seconds: float, round_trip: float) -> float:
    """Return how long a new connection waits for its window, if its links need `seconds`."""
    waited = 0.0
    window = _FIRST_WINDOW
    left = payload
    while left > window:
        waited += max(0.0, round_trip - seconds * window / payload)
        left -= window
        window *= 2
    return waited


class Traffic:
    def __init__(self, finish: Finish) -> None:
        self.finish = finish
        self._free_at: defaultdict[Hop, float] = defaultdict(float)

    def carry(self, hops: Iterable[Hop], framed: float, at: float) -> float:
        """Put `framed` bytes on each link at time `at`, and return when the last has left."""
        sent = at
        for hop in hops:  # this runs for every simulated message, and max() is twice as slow
            start = self._free_at[hop]
            end = self.finish(hop, start if start > at else at, 8 * framed)
            self._free_at[hop] = end
            if end > sent:
                sent = end
        return sent
