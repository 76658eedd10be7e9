"""Mininet's nodes, links and interfaces, without the work that `wiring` does in batches.

A node's shell serves the CLI alone, so it starts with the CLI. A host's namespace is there before.
"""

import shlex
from collections.abc import Sequence
from typing import Any

import mininet.link
import mininet.node

from topology.emulation import system
from topology.emulation.cgroups import Cgroup
from topology.network import SUBNET


class _Node(mininet.node.Node):
    inNamespace: bool

    def startShell(self, mnopts: str | None = None) -> None:
        """Left to `open_shell`."""

    def open_shell(self) -> None:
        """Start the shell in the calling thread's network namespace."""
        in_namespace = self.inNamespace
        self.inNamespace = False  # or mnexec would make another
        super().startShell("-d")
        self.inNamespace = in_namespace

    def _popen(self, command: list[str], **options: Any) -> Any:
        # `mnexec -c` would close every possible descriptor in turn.
        return super()._popen(command, **options | {"close_fds": True})

    def popen(self, *args: Any, **kwargs: Any) -> Any:
        return super().popen(*args, **{"mncmd": ["mnexec", "-d", *self._attach()], **kwargs})

    def _attach(self) -> list[str]:
        # `mnexec -a` would lose the root and working folders, which breaks in a chroot.
        return ["nsenter", f"--target={self.pid}", "--net", "--mount", "--root", "--wd"]


class Host(_Node, mininet.node.Host):
    cgroup: Cgroup | None = None

    def __init__(self, name: str, **params: Any) -> None:
        super().__init__(name, **params)
        self.namespace = system.new_namespace()

    def open_shell(self) -> None:
        with system.network_of(self.namespace):
            super().open_shell()
        self.limit_cpu(self.pid)

    def limit_cpu(self, pid: int) -> None:
        """Put a process, and all that it starts, under this host's CPU limit if there is one."""
        if self.cgroup:
            self.cgroup.members.write_text(str(pid))

    def _popen(self, command: list[str], **options: Any) -> Any:
        if not self.shell:  # this command is the shell, whose /sys must show the host's interfaces
            mount = 'mount -t sysfs sysfs /sys && exec "$@"'
            own_mounts = "unshare", "--mount", "--propagation=unchanged"
            command = [*own_mounts, "sh", "-c", mount, "sh", *command]
        return super()._popen(command, **options)

    def _attach(self) -> list[str]:
        if not self.cgroup:
            return super()._attach()
        join = 'echo $$ >"$0" && exec "$@"'
        return ["sh", "-c", join, str(self.cgroup.members), *super()._attach()]


class Controller(_Node, mininet.node.RemoteController):
    def checkListening(self) -> None:
        """The controller says so itself, and Mininet's probe would look like a broken switch."""


class Switch(_Node, mininet.node.OVSSwitch):
    """`qos` is the record that tells Open vSwitch to leave a port's queues alone."""

    qos: str

    def __init__(self, name: str, **params: Any) -> None:
        # Outside a namespace, Mininet would ask the shell to bring `lo` up.
        super().__init__(name, **params | {"inNamespace": True})
        self.inNamespace = False
        self.controlIntf = Interface("lo", self, port=0)

    @classmethod
    def setup(cls) -> None:
        """Mininet's probe gives the database one second to answer, and exits if it is late."""

    @classmethod
    def isOldOVS(cls) -> bool:
        return False

    def intfOpts(self, intf: mininet.link.Intf) -> str:
        options: str = super().intfOpts(intf)
        if isinstance(intf, Patch):
            return options
        return f"{options} -- set Port {intf} qos={self.qos}"

    @classmethod
    def batchStartup(cls, switches: Sequence[Switch]) -> Any:
        def run(line: str, shell: bool) -> str:
            # Ryu answers no probe while a plug-in computes, and the switch would disconnect.
            line = line.replace("create Controller", "create Controller inactivity_probe=0")
            return system.run(*shlex.split(line))

        return super().batchStartup(switches, run)


class Interface(mininet.link.Intf):
    def config(self, ip: str | None = None, **_: Any) -> None:
        if ip:
            self.ip, self.prefixLen = ip, SUBNET.prefixlen


class Patch(Interface, mininet.link.OVSIntf):
    """One end of a link that exists inside Open vSwitch alone."""


class Link(mininet.link.Link):
    @classmethod
    def makeIntfPair(cls, *_: Any, **__: Any) -> None:
        """Wiring does it."""
