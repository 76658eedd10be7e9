"""Bringing a sandbox's parts up. Slow imports begin first, and the network is built meanwhile."""

import os
import resource
import socket
import time
from collections.abc import Iterable
from pathlib import Path

from flowbid.backends.mininet.agents import AgentProcesses
from flowbid.backends.mininet.capture import writer
from flowbid.backends.mininet.capture.points import Points
from flowbid.backends.mininet.controller import ControllerProcess
from flowbid.backends.mininet.fork_server import ForkServer
from flowbid.backends.mininet.job import SandboxJob
from flowbid.backends.mininet.programs import Programs
from flowbid.backends.mininet.supervisor import Supervisor
from flowbid.backends.mininet.testbed import Testbed
from flowbid.faults import schedule
from flowbid.faults.damage import Damage
from flowbid.scenario.model import Experiment
from flowbid_core.events import Incident, NetworkUp
from flowbid_core.messages import AUCTIONEER
from flowbid_core.notices import Listening, Milestone, Opened, Programmed
from flowbid_core.transport import peers
from sdn_app.openflow.launch import OPENFLOW_PORT
from topology.emulation import background, cgroups, relay, shaper, system
from topology.emulation.needs import Needs
from topology.emulation.ovs import OpenVSwitch

# Every Linux has this folder, and nothing that a run needs lives in it.
_PRIVATE = Path("/run/lock")


def bring_up(
    job: SandboxJob, experiment: Experiment, supervisor: Supervisor, captures: socket.socket
) -> Testbed:
    scenario, network = experiment.scenario, experiment.network
    points = Points.of(experiment)
    needs = _needs(job, experiment, points)

    def wait_for[M: Milestone](kind: type[M], failure: str) -> M:
        return supervisor.require(kind, failure, scenario.timeouts.startup, "timeouts.startup")

    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 2**16), most))
    fork_server = ForkServer(experiment, job, needs, [captures, supervisor.launcher.socket])
    supervisor.start()
    from topology.emulation.build import Emulation

    cgroup = _mount(job.cgroup)
    emulation = Emulation(network, needs, cgroup)
    programs = Programs(job.user, supervisor, _PRIVATE)
    ovs = OpenVSwitch(_PRIVATE, scenario.timeouts.startup, programs.start_as_root)
    supervisor.before_end = ovs.stop
    with system.network_of(emulation.namespaces[AUCTIONEER]):
        listener = peers.listen(AUCTIONEER)
    controller = ControllerProcess(job, experiment, supervisor, programs, listener, ovs.control)
    controller.start()
    directions, shaped = emulation.connect(ovs.datapath, scenario.seed)
    if directions:
        programs.start_helper("the relay", relay, directions, _ends(directions))
    if shaped.ways:
        taps = _ends(way.direction for way in shaped.ways)
        programs.start_helper("the shaper", shaper, shaped, {*taps, shaped.orders})
    writer.hand_over(points.interfaces(network), captures)
    # Only now, or it would go over every interface again as each is made.
    ovs.start()
    if job.user:  # for the controller
        os.chown(ovs.control, job.user.uid, -1)
    listening = wait_for(Listening, "the controller did not start")
    emulation.start(OPENFLOW_PORT)
    wait_for(Programmed, "the switches were not programmed")
    agents = AgentProcesses(fork_server, supervisor, emulation)
    agents.start((*network.consumers, *network.owners))
    up_at = wait_for(Opened, "not every host reached the auctioneer").up_at
    emulation.set_clock(up_at)
    ovs.enlarge_buffers()
    if senders := background.open_senders(network, emulation.namespaces, up_at):
        programs.start_helper("the background traffic", background, senders, _ends(senders))
    supervisor.timeline(NetworkUp(time.monotonic() - job.began, ovs.datapath, listening.framework))
    return Testbed(experiment, supervisor, emulation, controller, agents)


def _ends(parts: Iterable[relay.Direction | background.Sender]) -> set[int]:
    return {descriptor for part in parts for descriptor in (part.source, part.sink)}


def _needs(job: SandboxJob, experiment: Experiment, points: Points) -> Needs:
    scenario = experiment.scenario
    damage = Damage(experiment.network)
    for event in job.past:  # a resumed run gets its faults again, the CLI's too
        if isinstance(event, Incident):
            damage.add(event)
    touched = schedule.touched(scenario.events, experiment.network).union(
        damage.failed, damage.bandwidths
    )
    settings = scenario.network
    any_link = job.cli or settings.apps  # an application may read or change any port
    return Needs(
        owners_meet=settings.owners_meet,
        multicast=settings.multicast,
        touched=None if any_link else touched,
        captured=points.links,
    )


def _mount(cgroup: str | None) -> cgroups.Cgroup | None:
    """Give the sandbox its own folder and /sys. Return the run's cgroup, which that would hide."""
    system.run("mount", "-t", "tmpfs", "-o", "mode=755", "flowbid", str(_PRIVATE))
    if cgroup:
        system.run("mount", "--bind", "-o", "X-mount.mkdir", cgroup, str(_PRIVATE / "cgroup"))
    system.run("mount", "-t", "sysfs", "sysfs", "/sys")
    system.run("ip", "link", "set", "lo", "up")
    return cgroups.Cgroup(_PRIVATE / "cgroup") if cgroup else None
