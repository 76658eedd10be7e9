"""A host's connections to its peers.

Hosts connect to the auctioneer, consumers to their winners, and a winner to its relay. A host
answers on the connection that its client opened last. What comes on any other connection is
refused, and does not disturb the run.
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
MESSAGE_LIMIT = 2**23
"""The bytes of the largest message, apart from any weights in it."""

BROKEN = "its connection broke"

_MOST_ACCEPTED = 8  # from one peer at a time
_GREETINGS = Join, Listing, Rejoin


def port_of(host: str) -> int:
    return AUCTION_PORT if host == AUCTIONEER else MODEL_PORT


def listen(host: str) -> socket.socket:
    """Open `host`'s port in the calling thread's network namespace."""
    return socket.create_server(("", port_of(host)), backlog=socket.SOMAXCONN)


class Transport:
    """`clients` are the peers that connect to `host`, and that it never connects to."""

    _loop: asyncio.AbstractEventLoop
    _deliver: Callable[[Input | Refused], None]

    def __init__(
        self, host: str, addresses: Mapping[str, str], clients: Collection[str], limits: Limits
    ) -> None:
        self._host = host
        self._addresses = addresses
        self._clients = clients
        self._limits = limits
        self._current: dict[str, Connection] = {}  # the one that `send` uses for each peer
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
        self._loop = loop
        self._deliver = deliver
        listener.setblocking(False)
        loop.add_reader(listener.fileno(), self._accept, listener)

    def send(self, send: Send) -> None:
        """What is meant for a client that has gone is dropped."""
        if connection := self._connection_to(send.to):
            connection.send(self._frame(send.message), send.pace)

    def multicast(self, order: Multicast) -> None:
        sender = multicast.Sender(order.message, order.to, order.patience)
        self._sender = sender
        connections = {member: self._connection_to(member) for member in order.to}

        def tell(members: Collection[str], message: Message) -> None:
            for connection in filter(None, map(connections.get, members)):
                connection.send(self._frame(message))

        def tell_from_thread(members: Collection[str], message: Message) -> None:
            self._loop.call_soon_threadsafe(tell, members, message)

        # The datagrams leave while the connections are being made.
        sending = self._loop.run_in_executor(None, sender.run, self._datagrams[0], tell_from_thread)
        sending.add_done_callback(lambda done: done.result())  # which raises what the thread did

    def disconnect(self, peer: str) -> None:
        for connection in filter(None, (self._current.get(peer), *self._others.pop(peer, ()))):
            connection.reset()
            self._forget(connection)

    def on_message(self, connection: Connection, message: Message) -> None:
        peer = connection.peer
        if self._current.get(peer) is not connection and not self._admit(connection, message):
            reason = "came on a connection that is not its sender's own"
            self._deliver(Received(peer, message).refused_by(self._host, reason))
        elif isinstance(message, Missing) and self._sender:
            self._sender.answer(peer, message)
        elif isinstance(message, Sent | Repair) and peer in self._clients and self._datagrams:
            self._reassemble(connection, message)
        else:
            self._deliver(Received(peer, message))

    def on_end(self, connection: Connection, error: Exception) -> None:
        if isinstance(error, wire.ProtocolError):
            self._deliver(Refused(self._host, connection.peer, str(error)))
        if self._forget(connection):
            self._deliver(Lost(connection.peer, self._explain(error)))

    @functools.cached_property
    def _names(self) -> dict[str, str]:
        return {address: name for name, address in self._addresses.items()}

    def _frame(self, message: Message) -> bytearray:
        if not self._framed or self._framed[0] is not message:
            self._framed = message, wire.encode(message)
        return self._framed[1]

    def _connection_to(self, peer: str) -> Connection | None:
        if peer not in self._current and peer not in self._clients and peer in self._addresses:
            connection = self._current[peer] = Connection(peer, self._loop, self._limits, self)
            connection.connect((self._addresses[peer], port_of(peer)))
        return self._current.get(peer)

    def _accept(self, listener: socket.socket) -> None:
        try:
            sock, (address, _) = listener.accept()
        except BlockingIOError, ConnectionError:
            return
        connection = Connection(self._names.get(address, address), self._loop, self._limits, self)
        accepted = self._others[connection.peer]
        accepted.append(connection)
        if len(accepted) > _MOST_ACCEPTED:
            accepted.pop(0).close()
        connection.accept(sock)

    def _admit(self, connection: Connection, message: Message) -> bool:
        """Whether a connection that somebody opened may carry this. It may become their own."""
        if self._host == AUCTIONEER:
            opens = isinstance(message, _GREETINGS)
        elif connection.peer in self._clients:
            opens = isinstance(message, GlobalModel | Sent)
        else:  # only an owner has both clients and children
            return bool(self._clients) and isinstance(message, Update)
        if opens and connection.peer in self._clients:
            self._others[connection.peer].remove(connection)
            if former := self._current.get(connection.peer):
                former.reset()
            self._current[connection.peer] = connection
        return self._current.get(connection.peer) is connection

    def _reassemble(self, connection: Connection, part: Sent | Repair) -> None:
        if not self._receiver or self._receiver[0] is not connection:
            address = self._addresses[connection.peer]
            self._receiver = (
                connection,
                multicast.Receiver(self._datagrams, address, self._limits.bytes),
            )
        _, receiver = self._receiver
        if isinstance(part, Sent):
            connection.send(wire.encode(receiver.missing(part)))
        else:
            receiver.repair(part)
        if body := receiver.take():
            self._deliver(Received(connection.peer, wire.decode(body, Message)))

    def _forget(self, connection: Connection) -> bool:
        """Return whether this was its peer's own connection."""
        if connection in self._others.get(connection.peer, ()):
            self._others[connection.peer].remove(connection)
        if self._current.get(connection.peer) is not connection:
            return False
        del self._current[connection.peer]
        if self._sender:
            self._sender.release(connection.peer)
        return True

    def _explain(self, error: Exception) -> str:
        if isinstance(error, TimeoutError):
            return f"it gave no answer in {format_duration(self._limits.timeout)} (timeouts.reply)"
        return BROKEN
