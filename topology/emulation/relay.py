"""Delay, jitter and loss for a kernel without netem.

Such a link is two tap interfaces in place of a veth pair, and one process copies the frames of
all of them. Bandwidth is still the kernel's job: a frame gets here once its queue has let it go.
"""

import contextlib
import errno
import fcntl
import heapq
import itertools
import os
import random
import select
import struct
import time
from collections.abc import Iterable
from typing import NoReturn

import msgspec

from topology.emulation import capabilities, system
from topology.network import Conditions

RING_FRAMES = 32_000
"""How many frames a tap holds while the relay waits for a CPU."""

_TUNSETIFF, _TUNSETPERSIST, _TUNSETOFFLOAD = 0x400454CA, 0x400454CB, 0x400454D0
_IFF_TAP, _IFF_NO_PI, _IFF_VNET_HDR = 0x2, 0x1000, 0x4000
_TUN_F_CSUM, _TUN_F_TSO4 = 0x1, 0x2
LARGEST = 2**16 + 64  # an offloaded segment, with its Ethernet and virtio headers
BATCH = 32  # frames of one direction, before the others are served


class Direction(msgspec.Struct, frozen=True):
    """`source` and `sink` are the descriptors of the taps that send and receive."""

    source: int
    sink: int
    conditions: Conditions
    seed: int


def open_tap(name: str, sending: Conditions) -> int:
    """Make an interface, and return the descriptor of its far end."""
    tap = os.open(capabilities.TUN, os.O_RDWR | os.O_NONBLOCK)
    flags = _IFF_TAP | _IFF_NO_PI | _IFF_VNET_HDR
    fcntl.ioctl(tap, _TUNSETIFF, struct.pack("16sH22x", name.encode(), flags))
    # It then goes with its namespace. Removing each as it is closed would hold up the run's end.
    fcntl.ioctl(tap, _TUNSETPERSIST, 1)
    # Without the offload, the kernel cuts segments into frames, and each is lost on its own.
    fcntl.ioctl(tap, _TUNSETOFFLOAD, _TUN_F_CSUM | (0 if sending.loss else _TUN_F_TSO4))
    return tap


class Wire:
    """What one direction does to its frames. The seed fixes each frame's delay and loss."""

    def __init__(self, conditions: Conditions, seed: int) -> None:
        self._conditions = conditions
        self._random = random.Random(seed).random
        self._last = 0.0

    def arrival(self, sent: float) -> float | None:
        """Return when a frame arrives, which is never before the one ahead; None if it is lost."""
        link = self._conditions
        if self._random() < link.loss:
            return None
        due = sent + link.delay
        if link.jitter:
            due = self._last = max(due + link.jitter * (2 * self._random() - 1), self._last)
        return due


def relay(directions: Iterable[Direction]) -> NoReturn:
    wires = {d.source: (Wire(d.conditions, d.seed).arrival, d.sink) for d in directions}
    taps = select.epoll()
    for source in wires:
        taps.register(source, select.EPOLLIN)
    in_flight: list[tuple[float, int, int, bytes]] = []
    order = itertools.count()
    while True:
        # epoll rounds its time-out up to a millisecond, and select does not.
        wait = max(in_flight[0][0] - time.monotonic(), 0) if in_flight else None
        select.select([taps], [], [], wait)
        for source, _ in taps.poll(0):
            arrival, sink = wires[source]
            now = time.monotonic()
            with contextlib.suppress(BlockingIOError):
                for _ in range(BATCH):
                    frame = os.read(source, LARGEST)
                    if (due := arrival(now)) is not None:
                        heapq.heappush(in_flight, (due, next(order), sink, frame))
            deliver(in_flight)
        deliver(in_flight)


def deliver(in_flight: list[tuple[float, int, int, bytes]]) -> None:
    now = time.monotonic()
    while in_flight and in_flight[0][0] <= now:
        _, _, sink, frame = heapq.heappop(in_flight)
        try:
            os.write(sink, frame)
        except OSError as error:
            if error.errno != errno.EIO:  # which says that the interface is down
                raise


if __name__ == "__main__":
    relay(system.take_plan(list[Direction]))
