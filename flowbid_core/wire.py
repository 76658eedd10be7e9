"""Typed values over a stream socket: a four-byte length, then MessagePack."""

import functools
import socket
import struct
import threading
from collections.abc import Sequence
from typing import Any, Union, get_args, get_origin

import msgspec

from flowbid_core.messages import Update

LENGTH = struct.Struct("!I")
_LONG = 2**16  # from so many bytes on, MessagePack's header for them stays the same size


class ProtocolError(Exception):
    """The peer sent something that is not a value of the channel's type."""


def with_subclasses(kind: Any) -> Any:
    """Return the union in which a base, such as Message, gives way to its subclasses."""
    return Union[*_members(kind)]


@functools.cache
def decoder_of(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    """A process imports its market, which adds subclasses, before it decodes the first of them."""
    return msgspec.msgpack.Decoder(with_subclasses(kind))


def _members(kind: Any) -> tuple[Any, ...]:
    parts: Sequence[Any] = ()
    if get_origin(kind) is Union:
        parts = get_args(kind)
    elif isinstance(kind, msgspec.StructMeta):
        parts = type.__subclasses__(kind)
    return tuple(member for part in parts for member in _members(part)) or (kind,)


def encode(value: object) -> bytearray:
    frame = bytearray(LENGTH.size)
    msgspec.msgpack.Encoder().encode_into(value, frame, LENGTH.size)
    LENGTH.pack_into(frame, 0, len(frame) - LENGTH.size)
    return frame


def size_of(update: Update) -> int:
    """Return the length of its frame, without copying all of it into one."""
    head, rest = update.integers[:_LONG], update.integers[_LONG:]
    return len(encode(msgspec.structs.replace(update, integers=head))) + len(rest)


def decode(body: bytes | bytearray | memoryview, kind: Any) -> Any:
    """Return the value in a frame's body, which follows its LENGTH."""
    try:
        return decoder_of(kind).decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ProtocolError(f"a message is malformed: {error}") from error


def body_of(frame: bytes | bytearray) -> memoryview:
    return memoryview(frame)[LENGTH.size :]


class Channel[T]:
    """Receives values of type `kind`. It reads no further than it must, so `select` works on it."""

    def __init__(self, sock: socket.socket, kind: Any) -> None:
        self.socket = sock
        self._kind = kind
        self._sending = threading.Lock()

    def send(self, value: object) -> None:
        frame = encode(value)
        with self._sending:
            self.socket.sendall(frame)

    def receive(self) -> T:
        """Return the next value; raise EOFError once the peer has gone."""
        (length,) = LENGTH.unpack(self._read(LENGTH.size))
        value: T = decode(self._read(length), self._kind)
        return value

    def _read(self, size: int) -> bytearray:
        buffer = bytearray(size)
        rest = memoryview(buffer)
        while rest:
            count = self.socket.recv_into(rest)
            if not count:
                raise EOFError
            rest = rest[count:]
        return buffer
