"""Loading the agents, and becoming one of them on its host. This runs in the nursery."""

import os
import socket
from typing import NoReturn

from flowbid.backends.mininet.job import SandboxJob
from flowbid.scenario.model import Experiment
from flowbid_core import forking, memory
from flowbid_core.agents import Agent
from flowbid_core.notices import Order
from flowbid_core.state import Outside
from flowbid_core.transport import peers, shell
from flowbid_core.transport.connection import Limits
from flowbid_core.wire import Channel
from topology.emulation import libc, system, tcp
from topology.emulation.needs import Needs

_CROWD = 128  # among more, an owner frees its working memory, and faults it in again next time


class Hosts:
    """Creating one imports torch and loads the data, and leaves the process ready to be forked."""

    @memory.lasting()
    def __init__(self, experiment: Experiment, job: SandboxJob, needs: Needs) -> None:
        niceness = os.nice(0)
        system.hurry(os.getpid())  # the rest of the sandbox is up before the agents are loaded
        # Plug-ins are imported as the user. Root is kept in reserve for entering a namespace.
        if job.user:
            os.setgroups(job.user.groups)
            os.setgid(job.user.gid)
            os.seteuid(job.user.uid)
        forking.make_it_the_default()
        self._job = job
        self._cast = cast = experiment.cast()
        self._first = {name: cast.agent(name, job.kept.get(name)) for name in cast.names}
        cast.workload.warm()
        self._outside = Outside()
        task = cast.workload.task
        model_bytes = round(1.1 * (task.model_bytes + task.scale_bytes))
        self._limits = Limits(
            bytes=peers.WORDS_LIMIT + model_bytes,
            timeout=experiment.reply_timeout,
            redial=tcp.Tuning(experiment.network, needs.links_may_fail).redial,
            multicast=model_bytes if needs.multicast else 0,
        )
        os.setpriority(os.PRIO_PROCESS, 0, niceness)
        libc.refuse_huge_pages()  # they make forks cheap, but would swell every host

    def next_agent(self, name: str) -> Agent:
        """A host's first agent goes on from any state that was kept. Later ones start afresh."""
        return self._first.pop(name) if name in self._first else self._cast.agent(name)

    def become(self, name: str, agent: Agent, namespace: int, sock: socket.socket) -> NoReturn:
        """`sock` leads to init."""
        init, job, network = Channel[Order](sock, Order), self._job, self._job.network
        with shell.reporting_failure(name, init):
            os.seteuid(0)
            system.enter_network_of(namespace)
            callers = () if name in network.consumers else network.consumers
            lines = peers.Transport(name, network.addresses, callers, self._limits)
            if job.user:  # only now, as large socket buffers need root
                os.setuid(job.user.uid)
            self._outside.load(job.kept.get(Outside.key(name)))
            own = shell.Shell(name, lines, init)
            if callers and len(network.owners) > _CROWD:
                own.tidy = libc.give_back_memory
            own.serve(agent, self._outside, peers.listen(name))
