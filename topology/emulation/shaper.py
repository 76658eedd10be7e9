"""The links of owners that have a bandwidth or a trace of their own.

One process copies their frames between taps, as the relay does, and lets each go when its link
has carried it. So an idle link costs nothing, however often its trace changes. The kernel's queues
will not do: they have no rate of zero, and charge a packet at the rate at which it began.
"""

import contextlib
import heapq
import itertools
import os
import select
import socket
import time
from collections import deque
from typing import NoReturn

from msgspec import Struct

from flowbid_core.transport.peers import AUCTION_PORT
from flowbid_core.wire import Channel
from topology import traffic
from topology.emulation import relay, system
from topology.network import Hop
from topology.trace import Trace

_QUEUE_BYTES = 2**26  # more than TCP ever has on its way, so only a flood of UDP is cut
_ETHERNET, _IP = 10, 24  # where they begin, after the virtio header
_IPV4, _TCP, _UDP = b"\x08\x00", 6, 17
_SYN, _RST = 0x02, 0x04

Ends = frozenset[tuple[bytes, int]]
"""The address and port at each end of a TCP connection."""


class Way(Struct, frozen=True):
    """One direction of a link. `trace` is a place in the plan's `traces`."""

    hop: Hop
    direction: relay.Direction
    trace: int | None


class Plan(Struct, frozen=True):
    """`orders` is the descriptor of a socket, on which each order is answered."""

    ways: list[Way]
    traces: tuple[Trace, ...]
    orders: int


class SetClock(Struct, frozen=True, tag=True):
    """The traces' time 0 is `origin` on the machine's monotonic clock."""

    origin: float


class SetBandwidth(Struct, frozen=True, tag=True):
    hop: Hop
    bandwidth: float | None


Order = SetClock | SetBandwidth


class Queue:
    """The frames that wait for one direction. The first has left at the time `due`."""

    def __init__(self, way: Way, trace: Trace | None) -> None:
        self.hop = way.hop
        self.sink = way.direction.sink
        self.wire = relay.Wire(way.direction.conditions, way.direction.seed)
        self.frames: deque[bytes] = deque()
        self.size = 0
        self.due = 0.0
        self.bandwidth = way.direction.conditions.bandwidth
        self._trace = trace

    def finish(self, start: float) -> float:
        """Return when the first frame has left."""
        bits = 8 * _framed(self.frames[0])
        if self._trace:
            return self._trace.under(self.bandwidth).finish(start, bits)
        return start + bits / self.bandwidth if self.bandwidth else start


class Shaper:
    def __init__(self, plan: Plan) -> None:
        self._orders = Channel[Order](socket.socket(fileno=plan.orders), Order)
        self._origin = time.monotonic()
        self._by_tap = {
            way.direction.source: Queue(way, None if way.trace is None else plan.traces[way.trace])
            for way in plan.ways
        }
        self._by_hop = {queue.hop: queue for queue in self._by_tap.values()}
        self._order = itertools.count()
        self._due: list[tuple[float, int, Queue]] = []
        self._in_flight: list[tuple[float, int, int, bytes]] = []

    def run(self) -> NoReturn:
        sources = select.epoll()
        for source in *self._by_tap, self._orders.socket.fileno():
            sources.register(source, select.EPOLLIN)
        while True:
            times = [heap[0][0] for heap in (self._due, self._in_flight) if heap]
            wait = min(max(min(times) - time.monotonic(), 0), 3600) if times else None
            select.select([sources], [], [], wait)
            for source, _ in sources.poll(0):
                if source in self._by_tap:
                    self._read(source, self._by_tap[source])
                else:
                    self._obey(self._orders.receive())
            self._release()
            relay.deliver(self._in_flight)

    def _obey(self, order: Order) -> None:
        match order:
            case SetClock(origin):
                self._origin = origin
            case SetBandwidth(hop, bandwidth):
                self._by_hop[hop].bandwidth = bandwidth
                self._serve(self._by_hop[hop], time.monotonic())
        self._orders.send(order)

    def _read(self, tap: int, queue: Queue) -> None:
        now = time.monotonic()
        with contextlib.suppress(BlockingIOError):
            for _ in range(relay.BATCH):
                frame = os.read(tap, relay.LARGEST)
                connection, flags = _tcp(frame)
                if flags & _RST:
                    self._discard(connection, queue, now)
                    self._discard(connection, self._by_hop[queue.hop[::-1]], now)
                # TCP would give up an attempt to connect that waited for minutes.
                if flags & (_SYN | _RST) or any(port == AUCTION_PORT for _, port in connection):
                    self._pass(queue, frame, now)
                elif queue.size < _QUEUE_BYTES:
                    queue.frames.append(frame)
                    queue.size += len(frame)
                    if len(queue.frames) == 1:
                        self._serve(queue, now)

    def _discard(self, connection: Ends, queue: Queue, now: float) -> None:
        """Drop what waits of a connection that was reset, and the multicast that it announced."""
        kept = [frame for frame in queue.frames if _tcp(frame)[0] != connection]
        if len(kept) < len(queue.frames):
            hosts = {address for address, _ in connection}
            queue.frames = deque(frame for frame in kept if _multicast_from(frame) not in hosts)
            queue.size = sum(map(len, queue.frames))
            self._serve(queue, now)

    def _serve(self, queue: Queue, start: float) -> None:
        if queue.frames:
            queue.due = self._origin + queue.finish(start - self._origin)
            heapq.heappush(self._due, (queue.due, next(self._order), queue))

    def _release(self) -> None:
        now = time.monotonic()
        while self._due and self._due[0][0] <= now:
            due, _, queue = heapq.heappop(self._due)
            if queue.frames and due == queue.due:  # or it has been given another time since
                frame = queue.frames.popleft()
                queue.size -= len(frame)
                self._pass(queue, frame, due)
                self._serve(queue, due)  # not from now, or a late timer would cost bandwidth

    def _pass(self, queue: Queue, frame: bytes, sent: float) -> None:
        if (arrival := queue.wire.arrival(sent)) is not None:
            heapq.heappush(self._in_flight, (arrival, next(self._order), queue.sink, frame))


def _protocol(frame: bytes) -> int | None:
    return frame[_IP + 9] if frame[_IP - 2 : _IP] == _IPV4 and len(frame) >= _IP + 20 else None


def _tcp(frame: bytes) -> tuple[Ends, int]:
    """Return a frame's connection and flags, which are empty if it is not TCP."""
    if _protocol(frame) != _TCP:
        return frozenset(), 0
    at = _IP + 4 * (frame[_IP] & 0x0F)
    source = frame[_IP + 12 : _IP + 16], int.from_bytes(frame[at : at + 2])
    destination = frame[_IP + 16 : _IP + 20], int.from_bytes(frame[at + 2 : at + 4])
    return frozenset((source, destination)), int.from_bytes(frame[at + 13 : at + 14])


def _multicast_from(frame: bytes) -> bytes | None:
    is_multicast = _protocol(frame) == _UDP and frame[_ETHERNET] & 1
    return frame[_IP + 12 : _IP + 16] if is_multicast else None


def _framed(frame: bytes) -> float:
    """An offloaded segment is charged for the headers of all the frames that it stands for."""
    size = len(frame) - _ETHERNET
    is_offloaded = frame[1]  # the virtio header's kind of segmentation
    return traffic.framed_bytes(size - traffic.HEADERS) if is_offloaded else size


if __name__ == "__main__":
    Shaper(system.take_plan(Plan)).run()
