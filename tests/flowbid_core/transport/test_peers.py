"""The auctioneer's end of real connections, on the loopback interface."""

import asyncio
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidding.reverse.messages import Answer
from flowbid_core import wire
from flowbid_core.agents import Lost, Received, Send
from flowbid_core.events import Refused
from flowbid_core.messages import AUCTIONEER, Join, Message, Receipt, Rejoin, Repair, Sent, Update
from flowbid_core.session import Session
from flowbid_core.transport import multicast
from flowbid_core.transport.connection import Limits
from flowbid_core.transport.peers import Transport


class Bench:
    def __enter__(self):
        self.loop, self.heard, self.clients = asyncio.new_event_loop(), [], []
        self.loop.set_exception_handler(lambda _, context: self.heard.append(context))
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.transport = Transport(AUCTIONEER, {"o1": "127.0.0.1"}, {"o1"}, Limits(1000, 5))
        self.transport.open(self.loop, self.listener, self.heard.append)
        return self

    def __exit__(self, *_):
        self.transport.disconnect("o1")
        for opened in *self.clients, self.listener, self.loop:
            opened.close()

    def call(self, *frames):
        self.clients.append(sock := socket.create_connection(self.listener.getsockname()))
        sock.sendall(b"".join(frames))
        return sock

    def take(self):
        """Return what has arrived. The loopback interface has delivered all by now."""
        for _ in range(30):
            self.loop.run_until_complete(asyncio.sleep(0))
        heard, self.heard[:] = list(self.heard), []
        return heard


@pytest.mark.parametrize(
    ("sent", "reason"),
    [
        (b"GET / HTTP/1.1", "1,195,725,856 bytes is outside 1 to 1,000"),
        (b"\0\0\0\0", "0 bytes is outside"),
        (b"\0\0", "cut short"),
        (wire.encode(Join(0))[:-1], "cut short"),
        (b"\0\0\0\3abc", "malformed"),
        (wire.encode({"type": "Receipt", "round": "one"}), "malformed"),
        (wire.encode(Receipt(1)), "not its sender's own"),
    ],
)
def test_a_bad_message_is_refused_and_the_hosts_own_connection_stays(sent, reason):
    with Bench() as bench:
        own = bench.call(wire.encode(Join(0)))
        assert bench.take() == [Received("o1", Join(0))]
        bench.call(sent).close()
        (refusal,) = bench.take()
        assert reason in refusal.reason
        bench.transport.send(Send("o1", Receipt(7)))
        assert wire.Channel(own, Message).receive() == Receipt(7)


def test_a_message_may_come_a_byte_at_a_time():
    with Bench() as bench:
        sock, heard = bench.call(), []
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in wire.encode(Join(0)) + wire.encode(Answer(1, None)):
            sock.send(bytes([byte]))
            heard += bench.take()
        sock.close()
        assert [received.message for received in heard] == [Join(0), Answer(1, None)]
        assert bench.take() == [Lost("o1", "its connection broke")]


def test_a_peer_cannot_hold_many_connections():
    with Bench() as bench:
        first, *_ = (bench.call() for _ in range(9))
        assert bench.take() == []
        assert first.recv(1) == b""


frames = st.sampled_from([Join(0), Rejoin(0, 3), Update(1, 0, b"abcd"), Sent(1, 0, 1, 1)]).map(
    lambda message: bytes(wire.encode(message))
)


@given(st.lists(frames | st.binary(max_size=12), max_size=5), st.integers(0), st.binary(max_size=3))
def test_no_bytes_raise(parts, place, patch):
    stream = b"".join(parts)
    place %= len(stream) + 1
    with Bench() as bench:
        bench.call(stream[:place], patch, stream[place + len(patch) :]).close()
        assert all(isinstance(heard, Received | Refused | Lost) for heard in bench.take())


numbers = st.integers(-(2**63), 2**63 - 1) | st.integers(0, 5)
repairs = st.builds(Repair, numbers, st.dictionaries(numbers, st.binary(max_size=600), max_size=4))


@given(st.lists(st.builds(Sent, numbers, numbers, numbers, numbers) | repairs, max_size=6))
def test_no_part_of_a_multicast_raises_or_passes_the_limit(parts):
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        receiver = multicast.Receiver([sock], "10.0.0.1", limit=1000)
        try:
            for part in parts:
                if isinstance(part, Sent):
                    assert len(wire.encode(receiver.missing(part))) < 30_000
                else:
                    receiver.repair(part)
                assert len(receiver.take() or b"") <= 1000
        except wire.ProtocolError:
            assert sum(len(getattr(part, "pieces", ())) for part in parts) > 1


def test_a_session_sends_again_just_what_was_missed():
    session, sent = Session("o1"), [Send("o1", Receipt(round)) for round in range(4)]
    assert all(map(session.record, sent[:3]))
    session.connected = False
    assert not session.record(sent[3])
    assert list(session.resume(Rejoin(0, received=2))) == sent[2:]
    assert list(session.resume(Rejoin(0, received=4))) == []
