"""What traces and background traffic leave of each link.

Time is in seconds since the network came up.
"""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

from topology.network import Hop, Network, Stream
from topology.routes import background_by_hop

_rate = functools.lru_cache(2**12)(Stream.rate_at)


def _intervals(streams: Sequence[Stream], at: float) -> Iterator[tuple[float, float, float]]:
    """Yield, from `at` on, each start and end between which these streams keep one total rate."""
    while True:
        until = min((math.floor(at / s.period + 1e-9) + 1) * s.period for s in streams)
        yield at, until, sum(_rate(stream, (at + until) / 2) for stream in streams)
        at = until


def bits_sent(stream: Stream, start: float, end: float) -> float:
    within = itertools.takewhile(lambda interval: interval[0] < end, _intervals([stream], start))
    return sum(rate * (min(until, end) - since) for since, until, rate in within)


class Capacity:
    def __init__(self, network: Network) -> None:
        self._links = network.neighbours
        self._streams = background_by_hop(network)
        self._network = network

    def mean_load(self) -> dict[Hop, float]:
        return {hop: sum(s.low + s.high for s in on) / 2 for hop, on in self._streams.items()}

    def background_bytes(self, start: float, end: float) -> int:
        """Return what the streams send in this time, summed over the links that they cross."""
        crossings = Counter(itertools.chain.from_iterable(self._streams.values()))
        return round(sum(links * bits_sent(s, start, end) for s, links in crossings.items()) / 8)

    def finish(self, hop: Hop, start: float, bits: float) -> float:
        """Return when `bits` have left, if they have what is free from `start` on."""
        if self._network.traces and (trace := self._network.trace_of(hop)):
            return trace.finish(start, bits)  # an owner's link, which no stream crosses
        bandwidth = self._links[hop[0]][hop[1]].bandwidth or math.inf
        if hop not in self._streams:
            return start + bits / bandwidth
        for since, until, rate in _intervals(self._streams[hop], start):
            end = since + bits / (bandwidth - rate)
            if end <= until:
                break
            bits -= (bandwidth - rate) * (until - since)
        return end

    def share_left(self, hop: Hop, span: tuple[float, float], now: float) -> float:
        """Return how much is still to leave of a message that holds a link for `span`."""
        start, end = span
        if not start < now < end:
            return float(now < end)
        if trace := self._network.trace_of(hop):
            start, now, end = map(trace.bits_by, (start, now, end))
        return (end - now) / (end - start)

    def latest_finish(self, hop: Hop, start: float, bits: float) -> float:
        """The same, if every stream is at its peak, and a trace at its worst."""
        if trace := self._network.trace_of(hop):
            return start + trace.longest(bits)
        bandwidth = self._links[hop[0]][hop[1]].bandwidth or math.inf
        return start + bits / (bandwidth - sum(s.high for s in self._streams.get(hop, ())))
