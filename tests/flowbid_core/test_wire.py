import socket

import msgspec
import pytest

from bidding.reverse.messages import Answer, Bid
from flowbid_core.messages import Message, Update
from flowbid_core.wire import Channel, ProtocolError, encode, size_of


@pytest.fixture
def ends():
    a, b = socket.socketpair()
    with a, b:
        yield a, Channel(b, Message)


def test_messages_keep_their_bounds(ends):
    sock, receiver = ends
    sent = [Answer(1, Bid("o1", 2.5, 10, {"frequency": 2})), Answer(2, None)]
    for message in sent:
        Channel(sock, Message).send(message)
    assert [receiver.receive(), receiver.receive()] == sent


@pytest.mark.parametrize("size", [0, 255, 256, 2**16 - 1, 2**16, 2**16 + 1, 2**20])
def test_an_updates_size_is_that_of_its_frame(size):
    update = Update(300, 70_000, memoryview(bytes(size)), attempt=2)
    assert size_of(update) == len(encode(update))


def test_a_cut_message_is_the_end(ends):
    sock, receiver = ends
    sock.sendall(b"\0\0\0\x09abc")
    sock.close()
    with pytest.raises(EOFError):
        receiver.receive()


@pytest.mark.parametrize("price", [float("nan"), float("inf"), -1.0, "cheap"])
def test_a_senseless_bid_does_not_decode(ends, price):
    sock, receiver = ends
    bid = {"owner": "o1", "price": price, "samples": 1}
    Channel(sock, Message).send(msgspec.to_builtins(Answer(1, None)) | {"bid": bid})
    with pytest.raises(ProtocolError, match="price"):
        receiver.receive()
