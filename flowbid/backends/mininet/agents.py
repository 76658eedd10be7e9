"""Starting, stopping and watching the hosts' processes from init."""

import contextlib
import functools
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from flowbid.backends.mininet.fork_server import ForkServer
from flowbid.backends.mininet.supervisor import Supervisor
from flowbid_core.errors import RunError, describe_exit
from flowbid_core.notices import Notice, Order
from flowbid_core.wire import Channel

if TYPE_CHECKING:
    from topology.emulation.build import Emulation


class AgentProcesses:
    """Any end fails the run, except that a host with an entry in `on_kill` may be killed."""

    def __init__(
        self, fork_server: ForkServer, supervisor: Supervisor, emulation: Emulation
    ) -> None:
        self.on_kill: dict[str, Callable[[str], None]] = {}
        self._fork_server = fork_server
        self._supervisor = supervisor
        self._emulation = emulation
        self._pids: dict[str, int] = {}
        self._channels: dict[str, Channel[Notice]] = {}
        self._stalled_until: dict[str, float] = {}

    def start(self, hosts: Sequence[str]) -> None:
        """Start an agent on each of these hosts that has none."""
        namespaces = {h: self._emulation.namespaces[h] for h in hosts if h not in self._pids}
        if not namespaces:
            return
        pids = self._fork_server.fork(namespaces, map(self._connect, namespaces))
        for host, pid in pids.items():
            self._pids[host] = pid
            self._supervisor.watch(pid, functools.partial(self._ended, host, pid))
            self._emulation.net[host].limit_cpu(pid)

    def send(self, host: str, order: Order) -> None:
        self._channels[host].send(order)

    def kill(self, host: str) -> None:
        _signal(self._pids.pop(host, None), signal.SIGKILL)

    def stall(self, host: str, seconds: float) -> None:
        pid = self._pids.get(host)
        until = time.monotonic() + seconds

        def resume() -> None:
            if self._stalled_until[host] == until:
                _signal(pid, signal.SIGCONT)

        self._stalled_until[host] = max(self._stalled_until.get(host, 0.0), until)
        _signal(pid, signal.SIGSTOP)
        threading.Timer(seconds, resume).start()

    def _connect(self, host: str) -> socket.socket:
        self._channels[host], theirs = self._supervisor.open_channel()
        return theirs

    def _ended(self, host: str, pid: int, status: int) -> None:
        if self._pids.get(host) != pid:  # `kill` did it
            return
        if host not in self.on_kill or -status not in (signal.SIGKILL, signal.SIGTERM):
            raise RunError(f"{host} {describe_exit(status)}")
        del self._pids[host]
        self.on_kill[host](host)


def _signal(pid: int | None, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        if pid:
            os.kill(pid, number)
