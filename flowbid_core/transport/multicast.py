"""One message to many hosts: datagrams that the switches copy, and repairs over TCP.

The sender follows each block of datagrams with a marker on every member's connection. A member
reads nothing until then, so it wakes once a block, and answers with what it lacks. The sender
stays within two blocks of the slowest answer, which keeps the members' buffers from overflowing.
"""

import array
import contextlib
import math
import socket
import struct
from collections.abc import Callable, Collection, Sequence
from queue import Empty, SimpleQueue

from flowbid_core import wire
from flowbid_core.messages import Message, Missing, Repair, Sent
from flowbid_core.transport import buffers

ALL_HOSTS = "224.0.0.1"
"""Every host is always in this group, so the switches alone decide who receives."""

_HEADER = struct.Struct("!II")  # the round, and the datagram's index
HEADERS = 28 + _HEADER.size
"""What IP, UDP and this protocol take of a packet."""
_BLOCK_BYTES = 2**21
IN_FLIGHT_BYTES = 2 * _BLOCK_BYTES
_MOST_IN_A_BLOCK = _BLOCK_BYTES // 1000
_LARGEST = 2**14
_BUFFER = 2**24
_CHARGE = 2.5  # the kernel charges a buffer up to about twice a datagram's size
_INDEX_AT = 12  # from the start of UDP's header
_SO_ATTACH_FILTER, _IP_MTU = 26, 14

Tell = Callable[[Collection[str], Message], object]


def open_sockets(port: int, message_bytes: int) -> list[socket.socket]:
    """Return as many as it takes to hold two blocks of such a message. Any of them can send.

    Root needs one. Anyone else may get only a tenth of a block in each, so they take turns.
    """
    first = _open(port)
    needed = _CHARGE * min(message_bytes, IN_FLIGHT_BYTES)
    count = math.ceil(needed / first.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF))
    sockets = [first, *(_open(port) for _ in range(count - 1))]
    if count > 1:
        for turn, sock in enumerate(sockets):
            _keep_only(sock, turn, count)
    return sockets


def _open(port: int) -> socket.socket:
    sock = socket.socket(type=socket.SOCK_DGRAM)
    buffers.enlarge_receiving(sock, _BUFFER)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    sock.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_LOOP, 0)
    sock.bind(("", port))
    return sock


def _keep_only(sock: socket.socket, turn: int, count: int) -> None:
    """Have the kernel keep for this socket the datagrams whose index % count == turn."""
    program = (  # in classic BPF: an operation, its jumps if true and if false, and its operand
        (0x20, 0, 0, _INDEX_AT),  # load the index
        (0x94, 0, 0, count),  # take the remainder
        (0x15, 0, 1, turn),  # compare
        (0x06, 0, 0, _LARGEST),  # keep
        (0x06, 0, 0, 0),  # drop
    )
    code = array.array("B", b"".join(struct.pack("HBBI", *line) for line in program))
    address, _ = code.buffer_info()
    sock.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, struct.pack("HP", len(program), address))


def _path_mtu(group: tuple[str, int]) -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect(group)
        return probe.getsockopt(socket.IPPROTO_IP, _IP_MTU)


class Sender:
    """One message on its way. `run` blocks; `answer` and `release` are for another thread."""

    def __init__(self, message: Message, members: Collection[str], patience: float | None) -> None:
        self._round = message.round
        self._body = wire.body_of(wire.encode(message))
        self._patience = patience
        self._unanswered = dict.fromkeys(members, 0)  # the markers that each has yet to answer
        self._slow: set[str] = set()
        self._answers: SimpleQueue[tuple[str, Missing | None]] = SimpleQueue()

    def answer(self, member: str, missing: Missing) -> None:
        if member in self._unanswered and missing.round == self._round:
            self._answers.put((member, missing))

    def release(self, member: str) -> None:
        """Wait no longer for a member that is gone."""
        if member in self._unanswered:
            self._answers.put((member, None))

    def run(self, sock: socket.socket, tell: Tell) -> None:
        round = self._round
        group = ALL_HOSTS, sock.getsockname()[1]
        size = _path_mtu(group) - HEADERS
        pieces = [self._body[at : at + size] for at in range(0, len(self._body), size)]
        per_block = _BLOCK_BYTES // size
        for start in range(0, len(pieces), per_block):
            self._wait_for_slowest(pieces, tell)
            block = range(start, min(start + per_block, len(pieces)))
            for index in block:
                sock.sendto(_HEADER.pack(round, index) + pieces[index], group)
            for member in self._unanswered:
                self._unanswered[member] += 1
            tell(tuple(self._unanswered), Sent(round, block.start, block.stop, len(pieces)))
        while any(self._unanswered.values()):
            member, missing = self._answers.get()
            self._repair(member, missing, pieces, tell)
        self._unanswered = {}

    def _wait_for_slowest(self, pieces: Sequence[memoryview], tell: Tell) -> None:
        while behind := {m for m, markers in self._unanswered.items() if markers > 1} - self._slow:
            try:
                member, missing = self._answers.get(timeout=self._patience)
            except Empty:
                self._slow |= behind
            else:
                self._repair(member, missing, pieces, tell)

    def _repair(
        self, member: str, missing: Missing | None, pieces: Sequence[memoryview], tell: Tell
    ) -> None:
        if not missing:
            self._unanswered.pop(member, None)
        elif self._unanswered.get(member):
            self._unanswered[member] -= 1
            asked = missing.indexes[:_MOST_IN_A_BLOCK]
            if lost := {i: bytes(pieces[i]) for i in asked if 0 <= i < len(pieces)}:
                tell((member,), Repair(self._round, lost))


class Receiver:
    """Puts together one message from the host at `address`. A connection serves one round."""

    def __init__(self, sockets: Sequence[socket.socket], address: str, limit: int) -> None:
        self._room = limit
        self._sockets = sockets
        self._address = address
        self._pieces: dict[int, bytes] = {}
        self._count = 0
        self._complete = False

    def missing(self, sent: Sent) -> Missing:
        """Read the block that has been sent, and return what is lacking of it."""
        if self._complete:  # the last block was read along with the one before
            return Missing(sent.round, ())
        self._count = sent.count
        block = range(sent.start, min(sent.stop, sent.start + _MOST_IN_A_BLOCK))
        for sock in self._sockets:
            self._drain(sock, sent.round)
        return Missing(sent.round, tuple(index for index in block if index not in self._pieces))

    def repair(self, repair: Repair) -> None:
        for index, piece in repair.pieces.items():
            self._keep(index, piece)

    def take(self) -> bytes | None:
        """Return the message's body once, as soon as it is complete."""
        if self._complete or not 0 < self._count <= len(self._pieces):
            return None
        pieces = self._pieces
        self._pieces = {}
        self._complete = True
        return b"".join(pieces[index] for index in sorted(pieces))

    def _drain(self, sock: socket.socket, wanted: int) -> None:
        with contextlib.suppress(BlockingIOError):
            while True:
                datagram, (address, _) = sock.recvfrom(_LARGEST, socket.MSG_DONTWAIT)
                if address == self._address and len(datagram) > _HEADER.size:
                    round, index = _HEADER.unpack_from(datagram)
                    if round == wanted:
                        self._keep(index, datagram[_HEADER.size :])

    def _keep(self, index: int, piece: bytes) -> None:
        if 0 <= index < self._count and index not in self._pieces:
            self._room -= len(piece) + HEADERS
            if self._room < 0:
                raise wire.ProtocolError("a multicast is over the limit")
            self._pieces[index] = piece
