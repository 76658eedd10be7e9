"""Loading the agents in the fork server, and running one of them on its host."""

import os
import socket
from typing import NoReturn

from flowbid.backends.mininet.job import SandboxJob
from flowbid.scenario.model import Experiment
from flowbid_core import forking, memory, wire
from flowbid_core.messages import Message
from flowbid_core.notices import Order
from flowbid_core.session import ReconnectingAgent
from flowbid_core.state import Outside
from flowbid_core.transport import peers, shell
from flowbid_core.transport.connection import Limits
from flowbid_core.wire import Channel
from topology.emulation import libc, system, tcp
from topology.emulation.needs import Needs

_MANY_OWNERS = 128  # with more, an owner frees its working memory after each use


class Hosts:
    """Creating one imports torch and loads the data, and leaves the process ready to be forked."""

    @memory.lasting()
    def __init__(self, experiment: Experiment, job: SandboxJob, needs: Needs) -> None:
        niceness = os.nice(0)
        system.raise_priority(os.getpid())  # since the rest of the sandbox waits for this
        # Plug-ins are imported as the user. Root is kept in reserve for entering a namespace.
        if job.user:
            os.setgroups(job.user.groups)
            os.setgid(job.user.gid)
            os.seteuid(job.user.uid)
        forking.make_it_the_default()
        self._job = job
        factory = experiment.agent_factory()
        self._factory = factory
        self._first = {name: factory.agent(name) for name in factory.names}
        self._states = dict(job.checkpoints)
        # Done before hosts are forked, and not once in each.
        factory.workload.warm()
        wire.decoder_of(Message)
        wire.decoder_of(Order)
        self._outside = Outside()
        task = factory.workload.task
        model_bytes = round(1.1 * (task.model_bytes + task.scale_bytes))
        self._limits = Limits(
            bytes=peers.MESSAGE_LIMIT + model_bytes,
            timeout=experiment.transfer_timeout,
            connect_retry=tcp.Tuning(experiment.network, needs.links_may_fail).connect_retry,
            multicast=model_bytes if needs.multicast else 0,
        )
        os.setpriority(os.PRIO_PROCESS, 0, niceness)
        libc.disable_huge_pages()  # they make forks cheap, but would enlarge every host

    def next_agent(self, name: str) -> ReconnectingAgent:
        """A host's first agent resumes from its checkpoint, if any. Later ones have no state."""
        if name in self._first:
            return self._first.pop(name)
        self._states.pop(name, None)
        return self._factory.agent(name)

    def run_agent(
        self, name: str, agent: ReconnectingAgent, namespace: int, sock: socket.socket
    ) -> NoReturn:
        """`sock` leads to init."""
        init = Channel[Order](sock, Order)
        job = self._job
        network = job.network
        with shell.reporting_failure(name, init):
            os.seteuid(0)
            system.enter_network_of(namespace)
            clients = () if name in network.consumers else network.consumers
            transport = peers.Transport(name, network.addresses, clients, self._limits)
            if job.user:  # only now, as large socket buffers need root
                os.setuid(job.user.uid)
            # States are pickles, so they are loaded only once root is given up for good.
            self._factory.restore(name, agent, self._states.get(name))
            self._outside.load(job.checkpoints.get(Outside.key(name)))
            loop = shell.Shell(name, transport, init)
            if clients and len(network.owners) > _MANY_OWNERS:
                loop.free_memory = libc.release_free_memory
            loop.serve(agent, self._outside, peers.listen(name))
