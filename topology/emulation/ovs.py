"""A run's own ovsdb-server and ovs-vswitchd, with all their files in one private folder."""

import contextlib
import os
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

from flowbid_core.errors import RunError
from flowbid_core.transport import buffers
from topology.emulation import capabilities, pidfd, system

Datapath = Literal["kernel", "userspace"]
Start = Callable[[str, Sequence[str]], subprocess.Popen[bytes]]
"""Starts a daemon, given its name and command, and ends the run if it dies."""

_RECEIVE_BUFFER = 2**25
_SEND_BUFFER = 2**29  # a limit, not an allocation; every shaped queue is charged to one socket
# For each port that it polls, the userspace datapath allocates 32 packets and frees them. Left
# alone, glibc may hand that memory back to the kernel each time.
_MALLOC = {"trim_threshold": 2**30, "top_pad": 2**24, "mmap_threshold": 2**25, "tcache_count": 128}
_CLOSING_THREADS = 128


class OpenVSwitch:
    """`control` is where ovs-vswitchd will take commands."""

    def __init__(self, folder: Path, timeout: float, start: Start) -> None:
        self.datapath: Datapath = "kernel" if capabilities.has_kernel_datapath() else "userspace"
        self.control = folder / "ovs-vswitchd.ctl"
        self._folder = folder
        self._timeout = timeout
        self._start = start
        self._pid: int | None = None
        # The tools that Mininet and its users run must find this instance too.
        for variable in ("OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR", "OVS_SYSCONFDIR"):
            os.environ[variable] = str(folder)

    def start(self) -> None:
        """Start both daemons."""
        database = str(self._folder / "conf.db")
        remote = self._folder / "db.sock"
        options = "--pidfile", "-vsyslog:off", "-vconsole:warn"
        system.run("ovsdb-tool", "create", database)
        self._start(
            "ovsdb-server", ["ovsdb-server", database, f"--remote=punix:{remote}", *options]
        )
        self._wait_for(remote)
        # Without segmentation offload, the userspace datapath forwards TCP with bad checksums.
        offload = f"other_config:userspace-tso-enable={str(self.datapath == 'userspace').lower()}"
        settings = "init", "--", "set", "Open_vSwitch", ".", offload
        system.run("ovs-vsctl", "--retry", "--no-wait", *settings)
        tunables = ":".join(f"glibc.malloc.{name}={value}" for name, value in _MALLOC.items())
        command = "env", f"GLIBC_TUNABLES={tunables}", "ovs-vswitchd", *options
        self._pid = self._start("ovs-vswitchd", command).pid
        self.control.symlink_to(f"ovs-vswitchd.{self._pid}.ctl")
        self._wait_for(self.control)

    def enlarge_buffers(self) -> None:
        """Keep the daemon from dropping bursts, which stalls TCP for up to a second.

        The default size is a machine-wide setting, so the daemon's own sockets are changed
        instead. Call this after the first packet, which is what opens the one that sends.
        The kernel datapath hands the daemon only the start of each flow, over netlink.
        """
        assert self._pid
        family = "netlink" if self.datapath == "kernel" else "packet"
        for sock in system.duplicate_sockets(self._pid, family):
            with sock:
                buffers.enlarge_receiving(sock, _RECEIVE_BUFFER)
                buffers.enlarge_sending(sock, _SEND_BUFFER)

    def stop(self) -> None:
        """Kill ovs-vswitchd, and close its ports' sockets side by side.

        The kernel waits some 10 ms over each, so that the daemon's own exit would take seconds.
        """
        if not self._pid:
            return
        with contextlib.suppress(OSError):  # it has died already
            daemon = pidfd.open(self._pid)
            sockets = system.duplicate_sockets(self._pid, "packet")
            pidfd.kill(daemon)
            pidfd.wait(daemon)
            with ThreadPoolExecutor(_CLOSING_THREADS) as pool:
                pool.map(socket.socket.close, sockets)

    def _wait_for(self, sock: Path) -> None:
        deadline = time.monotonic() + self._timeout
        while not sock.exists():
            if time.monotonic() > deadline:
                raise RunError("Open vSwitch did not start in time (timeouts.startup)")
            time.sleep(0.002)
