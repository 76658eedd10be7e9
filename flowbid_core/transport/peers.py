"""A host's connections to its peers.

Hosts call the auctioneer, consumers call their winners, and a winner calls its relay. Whoever is
called answers on the connection that the caller last opened. Any other connection may come, send
nonsense and go: it is refused, and costs the run nothing.
"""

import asyncio
import functools
import socket
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping

from flowbid_core import wire
from flowbid_core.agents import Input, Lost, Multicast, Received, Send
from flowbid_core.events import Refused
from flowbid_core.messages import (
    AUCTIONEER,
    GlobalModel,
    Join,
    Listing,
    Message,
    Missing,
    Rejoin,
    Repair,
    Sent,
    Update,
)
from flowbid_core.transport import multicast
from flowbid_core.transport.connection import Connection, Limits
from flowbid_core.units import format_duration

# Wireshark takes these for no other protocol.
MODEL_PORT = 7100
AUCTION_PORT = 7101
WORDS_LIMIT = 2**23
"""The bytes of the largest message, apart from any weights in it."""

BROKEN = "its connection broke"

_MOST_CALLS = 8  # from one peer at a time
_GREETINGS = Join, Listing, Rejoin


def port_of(host: str) -> int:
    return AUCTION_PORT if host == AUCTIONEER else MODEL_PORT


def listen(host: str) -> socket.socket:
    """Open `host`'s port in the calling thread's network namespace."""
    return socket.create_server(("", port_of(host)), backlog=socket.SOMAXCONN)


class Transport:
    """`callers` are the peers that `host` answers, and never calls."""

    _loop: asyncio.AbstractEventLoop
    _deliver: Callable[[Input | Refused], None]

    def __init__(
        self, host: str, addresses: Mapping[str, str], callers: Collection[str], limits: Limits
    ) -> None:
        self._host = host
        self._addresses = addresses
        self._callers = callers
        self._limits = limits
        self._lines: dict[str, Connection] = {}  # the one that each peer is spoken to on
        self._others: defaultdict[str, list[Connection]] = defaultdict(list)
        self._framed: tuple[Message, bytearray] | None = None
        self._datagrams = (
            [] if host == AUCTIONEER else multicast.open_sockets(MODEL_PORT, limits.multicast)
        )
        self._sender: multicast.Sender | None = None
        self._receiver: tuple[Connection, multicast.Receiver] | None = None

    def open(
        self,
        loop: asyncio.AbstractEventLoop,
        listener: socket.socket,
        deliver: Callable[[Input | Refused], None],
    ) -> None:
        self._loop, self._deliver = loop, deliver
        listener.setblocking(False)
        loop.add_reader(listener.fileno(), self._accept, listener)

    def send(self, send: Send) -> None:
        """What is meant for a caller that has gone is dropped."""
        if line := self._line_to(send.to):
            line.send(self._frame(send.message), send.pace)

    def multicast(self, order: Multicast) -> None:
        sock, sender = self._datagrams[0], multicast.Sender(order.message, order.to, order.patience)
        self._sender, lines = sender, {member: self._line_to(member) for member in order.to}

        def tell(members: Collection[str], message: Message) -> None:
            for line in filter(None, map(lines.get, members)):
                line.send(self._frame(message))

        # The datagrams leave while the connections are being made.
        post = self._loop.call_soon_threadsafe
        sending = self._loop.run_in_executor(None, sender.run, sock, lambda *a: post(tell, *a))
        sending.add_done_callback(lambda done: done.result())  # which raises what the thread did

    def hang_up(self, peer: str) -> None:
        for line in filter(None, (self._lines.get(peer), *self._others.pop(peer, ()))):
            line.close()
            self._forget(line)

    def heard(self, line: Connection, message: Message) -> None:
        if self._lines.get(line.peer) is not line and not self._admit(line, message):
            reason = "came on a connection that is not its sender's own"
            self._deliver(Received(line.peer, message).refused_by(self._host, reason))
        elif isinstance(message, Missing) and self._sender:
            self._sender.answer(line.peer, message)
        elif isinstance(message, Sent | Repair) and line.peer in self._callers and self._datagrams:
            self._piece_together(line, message)
        else:
            self._deliver(Received(line.peer, message))

    def ended(self, line: Connection, error: Exception) -> None:
        if isinstance(error, wire.ProtocolError):
            self._deliver(Refused(self._host, line.peer, str(error)))
        if self._forget(line):
            self._deliver(Lost(line.peer, self._explain(error)))

    @functools.cached_property
    def _names(self) -> dict[str, str]:
        return {address: name for name, address in self._addresses.items()}

    def _frame(self, message: Message) -> bytearray:
        if not self._framed or self._framed[0] is not message:
            self._framed = message, wire.encode(message)
        return self._framed[1]

    def _line_to(self, peer: str) -> Connection | None:
        if peer not in self._lines and peer not in self._callers and peer in self._addresses:
            line = self._lines[peer] = Connection(peer, self._loop, self._limits, self)
            line.dial((self._addresses[peer], port_of(peer)))
        return self._lines.get(peer)

    def _accept(self, listener: socket.socket) -> None:
        try:
            sock, (address, _) = listener.accept()
        except BlockingIOError, ConnectionError:
            return
        line = Connection(self._names.get(address, address), self._loop, self._limits, self)
        calls = self._others[line.peer]
        calls.append(line)
        if len(calls) > _MOST_CALLS:
            calls.pop(0).close()
        line.answer(sock)

    def _admit(self, line: Connection, message: Message) -> bool:
        """Whether a connection that somebody opened may carry this. It may become their own."""
        if self._host == AUCTIONEER:
            opens = isinstance(message, _GREETINGS)
        elif line.peer in self._callers:
            opens = isinstance(message, GlobalModel | Sent)
        else:  # only an owner has both callers and children
            return bool(self._callers) and isinstance(message, Update)
        if opens and line.peer in self._callers:
            self._others[line.peer].remove(line)
            if former := self._lines.get(line.peer):
                former.close()
            self._lines[line.peer] = line
        return self._lines.get(line.peer) is line

    def _piece_together(self, line: Connection, part: Sent | Repair) -> None:
        if not self._receiver or self._receiver[0] is not line:
            address = self._addresses[line.peer]
            self._receiver = line, multicast.Receiver(self._datagrams, address, self._limits.bytes)
        _, receiver = self._receiver
        if isinstance(part, Sent):
            line.send(wire.encode(receiver.hear(part)))
        else:
            receiver.mend(part)
        if body := receiver.take():
            self._deliver(Received(line.peer, wire.decode(body, Message)))

    def _forget(self, line: Connection) -> bool:
        """Return whether this was its peer's own connection."""
        if line in self._others.get(line.peer, ()):
            self._others[line.peer].remove(line)
        if self._lines.get(line.peer) is not line:
            return False
        del self._lines[line.peer]
        if self._sender:
            self._sender.release(line.peer)
        return True

    def _explain(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"it gave no answer in {format_duration(self._limits.timeout)} (timeouts.reply)"
        return BROKEN
