"""One TCP connection that carries messages, and never blocks its event loop.

Frames are queued by reference, so a model that goes to many hosts is held once.
"""

import asyncio
import contextlib
import errno
import os
import socket
import struct
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from flowbid_core import wire
from flowbid_core.messages import Message

_CONNECT_RETRIES = 4
_SO_MAX_PACING_RATE = 47
_AT_ONCE = struct.pack("ii", 1, 0)  # linger for no time


@dataclass(frozen=True)
class Limits:
    """The `bytes` of the largest message, and the seconds that sent data may go unanswered.

    With `connect_retry`, an attempt to connect is made again after so many seconds, where TCP
    would wait for one second. `multicast` is the size of a message that may come in datagrams.
    """

    bytes: int
    timeout: float
    connect_retry: float | None = None
    multicast: int = 0


class Listener(Protocol):
    def on_message(self, connection: Connection, message: Message) -> None:
        """May raise ProtocolError, which ends the connection."""

    def on_end(self, connection: Connection, error: Exception) -> None:
        """Called once, unless the connection was closed on purpose."""


class Connection:
    _socket: socket.socket

    def __init__(
        self, peer: str, loop: asyncio.AbstractEventLoop, limits: Limits, listener: Listener
    ) -> None:
        self.peer = peer
        self._loop = loop
        self._limits = limits
        self._listener = listener
        self._outbox: deque[memoryview] = deque()
        self._pace: int | None = None
        self._blocked = True
        self._closed = False
        self._retry_timer: asyncio.TimerHandle | None = None
        self._expect(wire.LENGTH.size, self._take_length)

    def accept(self, sock: socket.socket) -> None:
        self._set_socket(sock)
        self._open()

    def connect(self, address: tuple[str, int], retries: int = _CONNECT_RETRIES) -> None:
        self._set_socket(socket.socket())
        if (status := self._socket.connect_ex(address)) not in (0, errno.EINPROGRESS):
            self._end(OSError(status, os.strerror(status)))
            return
        self._loop.add_writer(self._socket.fileno(), self._open)
        if self._limits.connect_retry and retries:
            delay = self._limits.connect_retry
            self._retry_timer = self._loop.call_later(delay, self._retry, address, retries)

    def send(self, frame: bytearray, pace: int | None = None) -> None:
        if self._closed:
            return
        if pace != self._pace:
            self._pace = pace
            self._set_pace()
        self._outbox.append(memoryview(frame))
        if not self._blocked:
            self._write()

    def close(self) -> None:
        """Give up whatever the kernel has not taken yet."""
        if not self._closed:
            self._closed = True
            self._outbox.clear()
            self._expect(0, lambda _: None)  # or a reference cycle would keep half a model
            self._release()

    def reset(self) -> None:
        """Close it, and give up what the kernel holds too. The peer then stops sending."""
        if not self._closed:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _AT_ONCE)
            self.close()

    def _set_socket(self, sock: socket.socket) -> None:
        self._socket = sock
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        milliseconds = round(self._limits.timeout * 1000)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, milliseconds)
        if self._pace:
            self._set_pace()

    def _set_pace(self) -> None:
        rate = min(self._pace or 2**31 - 1, 2**31 - 1)
        self._socket.setsockopt(socket.SOL_SOCKET, _SO_MAX_PACING_RATE, rate)

    def _retry(self, address: tuple[str, int], retries: int) -> None:
        self._release()
        self.connect(address, retries - 1)

    def _release(self) -> None:
        if self._retry_timer:
            self._retry_timer.cancel()
        self._loop.remove_reader(self._socket.fileno())
        self._loop.remove_writer(self._socket.fileno())
        self._socket.close()

    def _open(self) -> None:
        """A failure to connect shows at the first read or write."""
        if self._retry_timer:
            self._retry_timer.cancel()
        self._loop.add_reader(self._socket.fileno(), self._read)
        self._loop.add_writer(self._socket.fileno(), self._write)
        self._write()

    def _write(self) -> None:
        try:
            with contextlib.suppress(BlockingIOError):
                while self._outbox:
                    frame = self._outbox[0]
                    sent = self._socket.send(frame)
                    if sent < len(frame):
                        self._outbox[0] = frame[sent:]
                        break
                    self._outbox.popleft()
        except OSError as error:
            self._end(error)
            return
        if self._blocked and not self._outbox:
            self._loop.remove_writer(self._socket.fileno())
        elif self._outbox and not self._blocked:
            self._loop.add_writer(self._socket.fileno(), self._write)
        self._blocked = bool(self._outbox)

    def _expect(self, size: int, take: Callable[[bytearray], None]) -> None:
        self._buffer = bytearray(size)
        self._take = take
        self._rest = memoryview(self._buffer)

    def _read(self) -> None:
        try:
            count = self._socket.recv_into(self._rest)
        except BlockingIOError:
            return
        except OSError as error:
            self._end(error)
            return
        self._rest = self._rest[count:]
        try:
            if not count:
                begun = self._take == self._take_body or len(self._rest) < wire.LENGTH.size
                self._end(wire.ProtocolError("a message was cut short") if begun else EOFError())
            elif not self._rest:
                self._take(self._buffer)
        except wire.ProtocolError as error:
            self._end(error)

    def _take_length(self, header: bytearray) -> None:
        (length,) = wire.LENGTH.unpack(header)
        if not 0 < length <= self._limits.bytes:
            limit = self._limits.bytes
            raise wire.ProtocolError(f"a message of {length:,} bytes is outside 1 to {limit:,}")
        self._expect(length, self._take_body)
        self._read()

    def _take_body(self, body: bytearray) -> None:
        self._expect(wire.LENGTH.size, self._take_length)
        self._listener.on_message(self, wire.decode(body, Message))

    def _end(self, error: Exception) -> None:
        if not self._closed:
            self.close()
            self._loop.call_soon(self._listener.on_end, self, error)  # never within a `send`
