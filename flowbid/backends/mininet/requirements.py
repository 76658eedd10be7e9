"""What a run in Mininet needs of this machine. These checks are quick, and come before each run."""

import sys

from flowbid.backends.mininet import privilege
from flowbid.backends.mininet.capture.points import Points
from flowbid.backends.mininet.privilege import Privilege
from flowbid.scenario.model import Experiment
from flowbid_core.errors import InputError
from sdn_app.openflow.launch import RYU_MANAGER
from topology.emulation import capabilities, cgroups
from topology.emulation.shaping import is_impaired
from topology.network import Network

MAX_MININET_NODES = 1000
MAX_DELAY, MAX_JITTER = 60, 2  # seconds; netem silently shortens much longer ones


def require_mininet(experiment: Experiment) -> Privilege:
    """Return how this machine can emulate this experiment, or raise InputError."""
    network = experiment.network
    Points.of(experiment)  # which must all be there
    try:
        _require_limits(network)
        chosen = require_machine(
            impaired=any(map(is_impaired, network.links)),
            own_links=any(host.own_link for host in network.hosts.values()),
            cpu_limits=any(host.cpu for host in network.hosts.values()),
        )
    except InputError as error:
        raise InputError(f"{error}, or use --simulate") from None
    if experiment.scenario.network.controller == "ryu":
        require_ryu()
    return chosen


def require_machine(
    impaired: bool = False, cpu_limits: bool = False, own_links: bool = False
) -> Privilege:
    """`impaired` says that a link has delay, jitter or loss."""
    if sys.platform != "linux":
        raise InputError("Mininet needs Linux; use `vagrant up testbed`")
    require_programs()
    userspace = not capabilities.has_kernel_datapath()
    relayed = impaired and not capabilities.has_netem()
    if userspace and not capabilities.has_taps():
        raise InputError(
            "Open vSwitch needs its kernel module or /dev/net/tun; try `modprobe openvswitch`"
        )
    if relayed and not capabilities.has_taps():
        raise InputError(
            "delay, jitter and loss need the sch_netem module or /dev/net/tun; try `modprobe tun`"
        )
    if own_links and not capabilities.has_taps():
        raise InputError("an owner's own bandwidth or trace needs /dev/net/tun; try `modprobe tun`")
    if cpu_limits:
        cgroups.home()
    return privilege.choose(userspace, relayed or own_links, cpu_limits)


def require_programs() -> None:
    if missing := capabilities.missing_programs():
        packages = " ".join(dict.fromkeys(capabilities.PACKAGES[program] for program in missing))
        raise InputError(
            f"cannot find {', '.join(missing)}; run scripts/setup or `apt install {packages}`"
        )


def require_ryu() -> None:
    if not RYU_MANAGER.is_file():
        raise InputError(f"network.controller=ryu needs {RYU_MANAGER}; run scripts/setup --ryu")


def _require_limits(network: Network) -> None:
    nodes = len(network.switches) + len(network.hosts)
    if nodes > MAX_MININET_NODES:
        raise InputError(
            f"{nodes:,} hosts and switches are over Mininet's limit of {MAX_MININET_NODES:,}; "
            "take fewer"
        )
    for link in network.links:
        directions = link.there, link.back
        if any(each.delay > MAX_DELAY or each.jitter > MAX_JITTER for each in directions):
            raise InputError(
                f"the link between {link.a} and {link.b} is over Mininet's limit of {MAX_DELAY} s "
                f"of delay or {MAX_JITTER} s of jitter; take less"
            )
