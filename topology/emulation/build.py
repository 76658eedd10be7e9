"""Building a network in Mininet.

The nodes, links and interfaces are Mininet's own, so its CLI works on them. But the kernel's side
of a link is made in checked batches by `wiring`, where Mininet would run ten unchecked commands.
"""

from collections.abc import Callable

import mininet.net

from flowbid_core.transport import buffers
from topology.emulation import nodes, patches, relay, shaper, system
from topology.emulation.cgroups import Cgroup
from topology.emulation.needs import Needs
from topology.emulation.ovs import Datapath
from topology.emulation.wiring import Wiring
from topology.network import Link, Network


class _Net(mininet.net.Mininet):
    def __init__(self, emulation: Emulation) -> None:
        mininet.net.Mininet.inited = True  # or it would raise machine-wide limits
        super().__init__(
            host=nodes.Host, switch=nodes.Switch, controller=None, link=nodes.Link, build=False
        )
        self.emulation = emulation

    def configHosts(self) -> None:
        """Emulation.connect has done it."""

    def configLinkStatus(self, src: str, dst: str, status: str) -> None:
        if src in self and dst in self and self.linksBetween(self[src], self[dst]):
            self.emulation.set_link(src, dst, status == "up")
            self.emulation.on_link(src, dst, status == "up")
        else:
            super().configLinkStatus(src, dst, status)  # which says what is wrong


class Emulation:
    """Creating one makes each host's namespace; `connect` wires them, and `start` starts it.

    From then on any thread may change a link. `on_link` is told of those that the CLI has changed.
    """

    def __init__(self, network: Network, needs: Needs, cgroup: Cgroup | None) -> None:
        self._network = network
        self._needs = needs
        self.net = _Net(self)
        self.on_link: Callable[[str, str, bool], None] = lambda a, b, up: None
        self.namespaces: dict[str, int] = {
            name: self.net.addHost(name).namespace for name in network.hosts
        }
        for name, host in network.hosts.items():
            if host.cpu:
                assert cgroup
                self.net[name].cgroup = cgroup.limited(name, host.cpu)

    def connect(self, datapath: Datapath, seed: int) -> tuple[list[relay.Direction], shaper.Plan]:
        """Return what the relay and the shaper must carry."""
        network = self._network
        touched = self._needs.touched
        self._datapath = datapath
        for name, switch in network.switches.items():
            self.net.addSwitch(
                name,
                dpid=f"{switch.dpid:x}",
                datapath="kernel" if datapath == "kernel" else "user",
                protocols="OpenFlow10,OpenFlow13",  # the CLI's dpctl speaks 1.0
                batch=True,
            )
        patched = frozenset[Link]()
        if touched is not None and datapath == "userspace":
            patched = patches.patched(network, touched | self._needs.captured)
        for link in network.links:
            self._add(link, nodes.Patch if link in patched else nodes.Interface)
        self._wiring = Wiring(network, self.namespaces, self._needs, patched)
        return self._wiring.connect(seed)

    def start(self, openflow_port: int) -> None:
        qos = system.run("ovs-vsctl", "--no-wait", "create", "QoS", "type=linux-noop").strip()
        for switch in self.net.switches:
            switch.qos = qos
        self.net.addController("controller", nodes.Controller, port=openflow_port)
        self.net.start()
        self._wiring.verify()
        if self._datapath == "userspace" and buffers.are_limited():
            self._wiring.copy_before_queues()

    def set_clock(self, origin: float) -> None:
        """Have the traces count from this time on the machine's monotonic clock."""
        self._wiring.set_clock(origin)

    def set_link(self, a: str, b: str, up: bool) -> None:
        """Set a link down or up. The switch at either end tells the controller."""
        self._wiring.set_link(a, b, up)

    def set_bandwidth(self, a: str, b: str, bits_per_second: float | None) -> None:
        """Give both directions of a link this bandwidth (None: unlimited)."""
        self._wiring.set_bandwidth(a, b, bits_per_second)

    def _add(self, link: Link, interface: type[nodes.Interface]) -> None:
        network = self._network
        host = network.hosts.get(link.a)
        self.net.addLink(
            link.a,
            link.b,
            network.ports[link.a, link.b],
            network.ports[link.b, link.a],
            intf=interface,
            addr1=host and host.mac,
            addr2=None,
            params1={"ip": host and host.ip},
        )
