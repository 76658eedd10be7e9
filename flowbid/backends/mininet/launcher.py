"""The unprivileged side of a sandbox: start it, take its reports, and wait for its end."""

import contextlib
import gc
import json
import os
import secrets
import select
import signal
import socket
import struct
import subprocess
import sys
import termios
from pathlib import Path

from flowbid import signals
from flowbid.backends.driver import Sink
from flowbid.backends.mininet.capture import writer
from flowbid.backends.mininet.job import SandboxJob, User
from flowbid.backends.mininet.privilege import Privilege
from flowbid.scenario.model import Experiment
from flowbid.storage.resume import FinishedRounds
from flowbid_core.errors import RunError, describe_exit
from flowbid_core.notices import Failed, Notice
from flowbid_core.wire import Channel
from topology.emulation import capabilities, cgroups, libc, system


class Sandbox:
    """Creating one asks for any password, so that a refusal comes before anything is written."""

    def __init__(self, privilege: Privilege, interactive: bool) -> None:
        self._privilege = privilege
        self._interactive = interactive
        # Saved before sudo or the CLI can change it.
        self._terminal = termios.tcgetattr(sys.stdin) if interactive and os.isatty(0) else None
        address = f"flowbid-{os.getpid()}-{secrets.token_hex(16)}"
        enter = [sys.executable, "-ISB", str(Path(__file__).with_name("enter.py")), address]
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"\0{address}")  # abstract, so that no file can be left behind
            listener.listen()
            # With a pipe for input, sudo leaves the terminal to us.
            stdin = None if interactive else subprocess.PIPE
            self._process = subprocess.Popen([*privilege.sudo(), *enter], stdin=stdin)
            self._channel = Channel[Notice](self._accept(listener), Notice)

    def run(
        self,
        experiment: Experiment,
        finished: FinishedRounds,
        began: float,
        folder: Path,
        sink: Sink,
    ) -> None:
        """Hand every report to `sink` until the sandbox has ended. Captures go into `folder`."""
        scenario = experiment.scenario
        # The cache of downloads is the user's, so it is found here.
        data = scenario.data.located() if scenario.has_dataset else scenario.data
        settings = scenario.model_copy(update={"data": data}).model_dump_json()
        network = experiment.network
        limited = any(host.cpu for host in network.hosts.values())
        cgroup = str(cgroups.home().folder / cgroups.unused_name()) if limited else None
        job = SandboxJob(
            scenario=settings,
            network=network,
            started=finished.started,
            cli=self._interactive,
            user=User.current() if self._privilege.way == "sudo" else None,
            began=began,
            cgroup=cgroup,
            past=finished.events,
            checkpoints=finished.states,
        )
        with contextlib.ExitStack() as stack:
            if self._interactive:
                stack.enter_context(signals.handling(signal.SIGINT, lambda _: None))  # the CLI's
            captures = stack.enter_context(writer.writing(folder / "capture"))
            stack.callback(self.close)
            try:
                self._start(job, captures)
                # The copies of the model that were tried here may be a gigabyte.
                gc.collect()
                libc.release_free_memory()
                while not isinstance(notice := self._channel.receive(), Failed):
                    sink(notice)
                raise notice.error()
            except EOFError, ConnectionError:
                self._process.wait()
        if status := self._process.returncode:
            raise RunError(f"the sandbox {describe_exit(status)}")

    def close(self) -> None:
        with contextlib.suppress(OSError), self._channel.socket as sock:
            sock.shutdown(socket.SHUT_WR)
            while sock.recv(2**16):  # until the last process that holds the other end has gone
                pass
        if self._process.stdin:
            self._process.stdin.close()
        self._process.wait()
        if self._terminal:
            with contextlib.suppress(termios.error):  # the terminal may have gone
                termios.tcsetattr(sys.stdin, termios.TCSANOW, self._terminal)

    def _start(self, job: SandboxJob, captures: socket.socket) -> None:
        command = [*self._privilege.unshare(), sys.executable, "-m", f"{__package__}.init"]
        if job.cgroup:
            command = [sys.executable, "-m", f"{__package__}.cgroup_cleanup", job.cgroup, *command]
        environment = os.environ | {
            "PATH": capabilities.search_path(),
            # Huge pages make a host quick to fork and to end, and one arena keeps it small.
            "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.arena_max=1",
            "PYTHONSAFEPATH": "1",  # a topology.py in the working folder must not shadow ours
            "PYTHONDONTWRITEBYTECODE": "1",  # root must leave no files among the user's
            "HF_HUB_OFFLINE": "1",  # the launcher has filled the cache, and the hub is out of reach
        }
        self._channel.socket.sendall(json.dumps([command, environment]).encode() + b"\n")
        self._channel.send(job)
        system.send_socket(self._channel.socket, captures)

    def _accept(self, listener: socket.socket) -> socket.socket:
        """Anyone on the machine may connect to an abstract address, so the user is checked."""
        expected = 0 if self._privilege.way == "sudo" else os.geteuid()
        credentials = struct.Struct("iII")
        while self._process.poll() is None:
            if select.select([listener], [], [], 0.1)[0]:
                client, _ = listener.accept()
                peer = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size)
                _, uid, _ = credentials.unpack(peer)
                if uid == expected:
                    return client
                client.close()
        raise self._privilege.refusal()
