"""Background traffic: one process sends every stream, each from a socket on its source host.

The kernel is handed a few milliseconds of a stream at a time, and cuts that into full frames.
"""

import contextlib
import heapq
import itertools
import socket
import time
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from flowbid_core.transport import buffers
from topology.emulation import system
from topology.network import BACKGROUND_PORT, Network, Stream
from topology.traffic import FRAME_BYTES

_PAYLOAD = FRAME_BYTES - 42  # less Ethernet, IPv4 and UDP
_BATCH_SECONDS = 0.004  # how much of a stream at its highest rate is sent at once
_BATCH_FRAMES = 44  # as many as one call takes
_CATCH_UP_SECONDS = 0.05  # what is later than this is left out, or a stall would end in a burst
_UDP_SEGMENT = 103
_SEND_BUFFER = 2**28  # a limit, not an allocation; the queues on the way are charged to it


class Sender(msgspec.Struct, frozen=True):
    """`source` and `sink` are descriptors of sockets on the stream's two hosts.

    `began` is when the network came up, on the machine's monotonic clock.
    """

    stream: Stream
    began: float
    source: int
    sink: int


def batch_frames(stream: Stream) -> int:
    return min(max(int(stream.high / 8 * _BATCH_SECONDS / FRAME_BYTES), 1), _BATCH_FRAMES)


def open_senders(network: Network, namespaces: Mapping[str, int], began: float) -> list[Sender]:
    return [_open_sender(stream, network, namespaces, began) for stream in network.background]


def _open_sender(
    stream: Stream, network: Network, namespaces: Mapping[str, int], began: float
) -> Sender:
    address = network.addresses[stream.sink], BACKGROUND_PORT
    with system.network_of(namespaces[stream.sink]):
        # Never read, so the kernel discards what arrives; a closed port would answer with ICMP.
        sink = socket.socket(type=socket.SOCK_DGRAM)
        sink.bind(address)
    with system.network_of(namespaces[stream.source]):
        source = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        buffers.enlarge_sending(source, _SEND_BUFFER)
        source.setsockopt(socket.SOL_UDP, _UDP_SEGMENT, _PAYLOAD)
        source.connect(address)
    return Sender(stream, began, source.detach(), sink.detach())


def departures(stream: Stream) -> Iterator[float]:
    """Yield when each batch leaves, in seconds since the network came up."""
    bits = 8 * FRAME_BYTES * batch_frames(stream)
    unsent = 0.0
    for step in itertools.count():
        rate = stream.rate_at((step + 0.5) * stream.period)
        unsent += rate * stream.period
        while unsent >= bits:
            unsent -= bits
            yield (step + 1) * stream.period - unsent / rate


def send(senders: Sequence[Sender]) -> None:
    sockets = [socket.socket(fileno=sender.source) for sender in senders]
    payloads = [bytes(_PAYLOAD * batch_frames(sender.stream)) for sender in senders]
    schedules = [zip(departures(s.stream), itertools.repeat(n)) for n, s in enumerate(senders)]
    for due, n in heapq.merge(*schedules):
        early = senders[n].began + due - time.monotonic()
        if early > 0:
            time.sleep(early)
        if early > -_CATCH_UP_SECONDS:
            with contextlib.suppress(OSError):  # a user may take the host's link down
                sockets[n].send(payloads[n])


if __name__ == "__main__":
    send(system.take_plan(list[Sender]))
