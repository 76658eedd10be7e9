"""The model behind every prediction: what sending a message costs each link, and how long it takes.

Each direction of a link serves messages one after another at its bandwidth, and a message
streams over all the links of its route at once. TCP's slow start is left out.
"""

import itertools
import math
from collections import defaultdict

from topology.network import Network
from topology.routes import Route

_HEADERS = 66  # Ethernet, IPv4, and TCP with timestamps
_SEGMENT = 1448  # the payload of one frame, which is what shaping charges for
_OFFLOADED_SEGMENT = 45 * _SEGMENT  # what counters see as one packet


def counted_bytes(payload: int) -> int:
    """Return what a message adds to the counters of one link, with its acknowledgements."""
    return payload + 2 * _HEADERS * math.ceil(payload / _OFFLOADED_SEGMENT)


class Traffic:
    def __init__(self, network: Network) -> None:
        self._links = network.neighbours
        self._free_at: defaultdict[tuple[str, str], float] = defaultdict(float)

    def carry(self, route: Route, payload: int, at: float) -> float:
        """Send `payload` bytes at time `at`, and return when the last of them arrives."""
        bits = 8 * (payload + _HEADERS * math.ceil(payload / _SEGMENT))
        sent, delay = at, 0.0
        for hop in itertools.pairwise(route):
            link = self._links[hop[0]][hop[1]]
            delay += link.delay
            if link.bandwidth:
                self._free_at[hop] = max(self._free_at[hop], at) + bits / link.bandwidth
                sent = max(sent, self._free_at[hop])
        return sent + delay
