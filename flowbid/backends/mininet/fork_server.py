"""Forking an agent into each host.

The fork server imports torch and loads the data while Mininet is being built. For each batch of
hosts that init asks for, a child of it forks the agents and exits. They share the server's memory
until they write, and they become init's children, so it learns how each ends.
"""

import contextlib
import os
import signal
import socket
from collections.abc import Iterable
from typing import NoReturn

from msgspec import Struct

from flowbid.backends.mininet.hosts import Hosts
from flowbid.backends.mininet.job import SandboxJob
from flowbid.scenario.model import Experiment
from flowbid_core.errors import RunError, describe_exit
from flowbid_core.notices import Failed, Order
from flowbid_core.session import ReconnectingAgent
from flowbid_core.transport import shell
from flowbid_core.wire import Channel
from topology.emulation import system
from topology.emulation.needs import Needs

Numbers = dict[str, int]
"""A pid or a descriptor for each host."""


class _Forked(Struct, frozen=True, tag=True, tag_field="event"):
    pids: Numbers


class ForkServer:
    """Init's end. Creating one forks it, and closes the `inherited` sockets there."""

    def __init__(
        self,
        experiment: Experiment,
        job: SandboxJob,
        needs: Needs,
        inherited: Iterable[socket.socket],
    ) -> None:
        ours, theirs = socket.socketpair()
        self._pid = os.fork()
        if not self._pid:
            for sock in (ours, *inherited):
                sock.close()
            _serve(experiment, job, needs, theirs)
        theirs.close()
        ours.settimeout(experiment.scenario.timeouts.startup)
        self._channel = Channel[_Forked | Failed](ours, _Forked | Failed)

    def fork(self, namespaces: Numbers, sockets: Iterable[socket.socket]) -> Numbers:
        """Start agents in these hosts' namespaces, each with its socket to init."""
        try:
            with contextlib.suppress(ConnectionError):  # its last message says why
                self._channel.send(namespaces)
                for sock in sockets:
                    with sock:
                        system.send_socket(self._channel.socket, sock)
            answer = self._channel.receive()
        except TimeoutError:
            raise RunError("the agents were not loaded in time (timeouts.startup)") from None
        except EOFError, ConnectionError:
            status = os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])
            raise RunError(f"the process that loads the agents {describe_exit(status)}") from None
        if isinstance(answer, Failed):
            raise answer.error()
        self._channel.socket.recv(1)  # the agents are init's once their forker has exited
        return answer.pids


def _serve(experiment: Experiment, job: SandboxJob, needs: Needs, init: socket.socket) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    with shell.reporting_failure("loading the agents", Channel(init, Order)):
        hosts = Hosts(experiment, job, needs)
        channel = Channel[Numbers](init, Numbers)
        while True:
            namespaces = channel.receive()
            sockets = {name: system.receive_socket(init).detach() for name in namespaces}
            agents = {name: hosts.next_agent(name) for name in namespaces}
            forker = os.fork()
            if not forker:
                channel.send(_fork_all(hosts, agents, namespaces, sockets, init))
                os._exit(0)
            for descriptor in sockets.values():
                os.close(descriptor)
            os.waitpid(forker, 0)
            init.send(b"x")


def _fork_all(
    hosts: Hosts,
    agents: dict[str, ReconnectingAgent],
    namespaces: Numbers,
    sockets: Numbers,
    init: socket.socket,
) -> _Forked:
    pids = {}
    for name, agent in agents.items():
        with socket.socket(fileno=sockets.pop(name)) as own:
            pids[name] = os.fork()
            if not pids[name]:
                for descriptor in init.detach(), *sockets.values():
                    os.close(descriptor)
                hosts.run_agent(name, agent, namespaces[name], own)
    return _Forked(pids)
