"""A raw socket on one interface. Opening it needs the sandbox's root, and reading it does not."""

import errno
import socket
import struct
from collections.abc import Iterator

from flowbid_core.transport import buffers

LARGEST_FRAME = 2**18
_BUFFER = 2**30 - 1  # a limit, not an allocation, and the highest that there is
_SO_TIMESTAMPNS = 35
_SOL_PACKET, _PACKET_STATISTICS, _PACKET_IGNORE_OUTGOING = 263, 6, 23
_TIMESPEC, _STATISTICS = struct.Struct("ll"), struct.Struct("II")


def open_on(interface: str) -> socket.socket:
    sock = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
    buffers.enlarge_receiving(sock, _BUFFER)
    sock.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
    if interface == "lo":  # where each frame also comes in
        sock.setsockopt(_SOL_PACKET, _PACKET_IGNORE_OUTGOING, 1)
    sock.bind((interface, socket.ETH_P_ALL))
    return sock


def frames(sock: socket.socket) -> Iterator[tuple[int, int, bytes]]:
    """Yield each frame that is waiting, after the second and nanosecond at which it passed."""
    while True:
        try:
            frame, [(_, _, when)], _, _ = sock.recvmsg(
                LARGEST_FRAME, socket.CMSG_SPACE(_TIMESPEC.size)
            )
        except BlockingIOError:
            return
        except OSError as error:
            if error.errno != errno.ENETDOWN:  # said once, each time that the link fails
                raise
        else:
            seconds, nanoseconds = _TIMESPEC.unpack(when)
            yield seconds, nanoseconds, frame


def dropped(sock: socket.socket) -> int:
    """Return how many frames found the socket's buffer full."""
    statistics = sock.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, _STATISTICS.size)
    return int(_STATISTICS.unpack(statistics)[1])
