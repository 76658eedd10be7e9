"""Socket buffers beyond the default size.

Only the machine's root may pass `net.core.rmem_max` and `wmem_max`. Anyone else gets that much.
"""

import socket

_SO_SNDBUFFORCE, _SO_RCVBUFFORCE = 32, 33


def are_limited() -> bool:
    """Whether this process is held to those settings."""
    with socket.socket(socket.AF_UNIX) as sock:
        try:
            sock.setsockopt(socket.SOL_SOCKET, _SO_SNDBUFFORCE, 0)
        except PermissionError:
            return True
    return False


def enlarge_receiving(sock: socket.socket, size: int) -> None:
    _enlarge(sock, _SO_RCVBUFFORCE, socket.SO_RCVBUF, size)


def enlarge_sending(sock: socket.socket, size: int) -> None:
    _enlarge(sock, _SO_SNDBUFFORCE, socket.SO_SNDBUF, size)


def _enlarge(sock: socket.socket, forced: int, plain: int, size: int) -> None:
    try:
        sock.setsockopt(socket.SOL_SOCKET, forced, size)
    except PermissionError:
        sock.setsockopt(socket.SOL_SOCKET, plain, size)
