"""Handing the sniffers from init to the launcher, which writes their frames into the run folder.

The frames never pass through init, and what a sniffer holds outlives the sandbox.
"""

import contextlib
import itertools
import selectors
import socket
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

from flowbid.backends.mininet.capture import pcap, sniffer
from flowbid_core.errors import RunError

_BATCH = 256  # frames of one sniffer, before the others are served
_LONGEST_NAME = 255


def hand_over(interfaces: Mapping[str, str], writer: socket.socket) -> None:
    """In init: begin a capture of each name, on its interface."""
    with writer:
        for name, interface in interfaces.items():
            with sniffer.open_on(interface) as sock:
                socket.send_fds(writer, [name.encode()], [sock.fileno()])


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[socket.socket]:
    """Yield the socket for `hand_over`. The files are complete when the block has ended."""
    sniffers, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with sniffers, theirs, ThreadPoolExecutor(1) as pool:
        written = pool.submit(_write, sniffers, folder)
        try:
            yield theirs
        finally:
            sniffers.shutdown(socket.SHUT_RD)
    try:
        written.result()
    except OSError as error:
        raise RunError(f"cannot write a capture to {folder}: {error.strerror}") from None


def _write(sniffers: socket.socket, folder: Path) -> None:
    files: dict[socket.socket, BinaryIO] = {}
    with contextlib.ExitStack() as stack, selectors.DefaultSelector() as selector:

        def take_sniffer() -> bool:
            name, descriptors, _, _ = socket.recv_fds(sniffers, _LONGEST_NAME, 1)
            for descriptor in descriptors:
                sock = stack.enter_context(socket.socket(fileno=descriptor))
                files[sock] = stack.enter_context(pcap.create(folder, name.decode()))
                selector.register(sock, selectors.EVENT_READ)
            return bool(name)

        selector.register(sniffers, selectors.EVENT_READ)
        while True:
            ready = {key.fileobj for key, _ in selector.select()}
            if sniffers in ready and not take_sniffer():
                break
            for sock in files.keys() & ready:
                _copy(sock, files[sock], _BATCH)
        for sock, file in files.items():
            _copy(sock, file, None)
        for sock, file in files.items():
            if count := sniffer.dropped(sock):
                raise RunError(
                    f"{file.name} lacks {count:,} frames, which came too fast to write; "
                    "capture fewer links, or without root have net.core.rmem_max raised"
                )


def _copy(sock: socket.socket, file: BinaryIO, most: int | None) -> None:
    for timed_frame in itertools.islice(sniffer.frames(sock), most):
        pcap.add(file, *timed_frame)
    file.flush()  # so that Wireshark can open it while the run goes on
