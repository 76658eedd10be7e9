"""Programs and system calls whose failure is an error, never a line in a log."""

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from flowbid_core.errors import RunError
from topology.emulation import pidfd

_HIGH_PRIORITY = -10  # niceness
_OWN_NAMESPACE = "/proc/thread-self/ns/net"


def run(*command: str, lines: Sequence[str] = ()) -> str:
    """Run a program with `lines` as its input, and return its output."""
    text = "".join(f"{line}\n" for line in lines)
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RunError(f"{command[0]} failed: {' '.join(done.stderr.split())}")
    return done.stdout


def raise_priority(pid: int) -> None:
    """Let a process go before others, which only the machine's root may."""
    with contextlib.suppress(PermissionError):
        os.setpriority(os.PRIO_PROCESS, pid, _HIGH_PRIORITY)


def take_plan[Plan](kind: type[Plan]) -> Plan:
    """Read a helper's plan from its input, and close its output to say that it is ready."""
    plan = msgspec.json.decode(sys.stdin.buffer.read(), type=kind)
    os.close(sys.stdout.fileno())
    return plan


def new_namespace() -> int:
    """Make a network namespace, and return the descriptor by which init keeps it."""
    with _returning():
        os.unshare(os.CLONE_NEWNET)
        return os.open(_OWN_NAMESPACE, os.O_RDONLY)


def path_of(namespace: int) -> str:
    """Return where any of root's processes in the sandbox finds one of init's namespaces."""
    return f"/proc/1/fd/{namespace}"


def enter_network_of(namespace: int) -> None:
    """Move the calling thread into a network namespace."""
    with open(path_of(namespace)) as file:
        os.setns(file, os.CLONE_NEWNET)


@contextlib.contextmanager
def network_of(namespace: int) -> Iterator[None]:
    """Make sockets and start programs in a network namespace."""
    with _returning():
        enter_network_of(namespace)
        yield


@contextlib.contextmanager
def _returning() -> Iterator[None]:
    with open(_OWN_NAMESPACE) as home:
        try:
            yield
        finally:
            os.setns(home, os.CLONE_NEWNET)


def send_socket(over: socket.socket, sock: socket.socket) -> None:
    socket.send_fds(over, [b"s"], [sock.fileno()])


def receive_socket(over: socket.socket) -> socket.socket:
    _, descriptors, _, _ = socket.recv_fds(over, 1, 1)
    if not descriptors:
        raise EOFError
    os.set_inheritable(descriptors[0], False)
    return socket.socket(fileno=descriptors[0])


def duplicate_sockets(pid: int, family: str) -> list[socket.socket]:
    """Return duplicates of another process's sockets, of a family as /proc/net names it."""
    table = Path(f"/proc/{pid}/net/{family}").read_text().splitlines()[1:]
    wanted = {f"socket:[{row.split()[-1]}]" for row in table}
    entries = Path(f"/proc/{pid}/fd").iterdir()
    numbers = [int(entry.name) for entry in entries if _target_of(entry) in wanted]
    return [socket.socket(fileno=copy) for copy in pidfd.duplicate(pid, numbers)]


def _target_of(link: Path) -> str | None:
    try:
        return os.readlink(link)
    except FileNotFoundError:  # it was closed meanwhile
        return None
