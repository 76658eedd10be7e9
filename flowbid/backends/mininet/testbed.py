"""The Mininet backend once it is up: it runs rounds, and applies faults."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from flowbid.backends.driver import too_long
from flowbid.backends.mininet.agents import AgentProcesses
from flowbid.backends.mininet.controller import ControllerProcess
from flowbid.backends.mininet.supervisor import Supervisor
from flowbid.scenario.model import Experiment
from flowbid_core.events import Incident
from flowbid_core.notices import (
    Amend,
    Begin,
    Connected,
    Counted,
    Flow,
    Flows,
    HandedOver,
    HandOver,
    ListFlows,
    Milestone,
)
from topology.network import Hop

if TYPE_CHECKING:
    from topology.emulation.build import Emulation


class Testbed:
    """`on_fault` is told of the user's own faults: a link set down or up, or an owner killed."""

    def __init__(
        self,
        experiment: Experiment,
        supervisor: Supervisor,
        emulation: Emulation,
        controller: ControllerProcess,
        agents: AgentProcesses,
    ) -> None:
        self.timeline = supervisor.timeline
        self.emulation = emulation
        self.on_fault: Callable[[Incident], None] = self.timeline
        self._network = experiment.network
        self._timeouts = experiment.scenario.timeouts
        self._supervisor = supervisor
        self._controller = controller
        self._agents = agents
        self._bandwidths: Mapping[Hop, float | None] = {}
        self._began = self._connected_at = 0.0
        emulation.on_link = self._note_link
        agents.on_kill = dict.fromkeys(self._network.owners, self._note_crash)

    def begin(self, round: int) -> Sequence[str]:
        self._began = time.monotonic()
        for consumer in self._network.consumers:
            self._agents.send(consumer, Begin(round))
        winners = self._within_round(Connected).winners
        self._connected_at = time.monotonic()
        return winners

    def pause(self, seconds: float) -> None:
        self._supervisor.pause_for(Counted, self._connected_at + seconds - time.monotonic())

    def finish(self) -> None:
        self._within_round(Counted)

    def flows(self) -> Sequence[Flow]:
        self._controller.send(ListFlows())
        late = "the controller did not list its rules"
        return self._supervisor.require(Flows, late, self._timeouts.round, "timeouts.round").flows

    def set_links(self, links: Sequence[Hop], up: bool) -> None:
        for a, b in links:
            self.emulation.set_link(a, b, up)

    def amend(self, amend: Amend) -> None:
        for (a, b), bandwidth in amend.bandwidths.items() - self._bandwidths.items():
            self.emulation.set_bandwidth(a, b, bandwidth)
        self._bandwidths = amend.bandwidths
        self._controller.send(amend)

    def crash(self, owner: str) -> None:
        self._agents.kill(owner)
        self._supervisor.computing.discard(owner)

    def revive(self, owner: str) -> None:
        self._agents.start([owner])

    def stall(self, owner: str, seconds: float) -> None:
        self._agents.stall(owner, seconds)

    def restart_controller(self) -> None:
        self._controller.send(HandOver())
        late = "the controller did not stop"
        limit = self._timeouts.startup
        state = self._supervisor.require(HandedOver, late, limit, "timeouts.startup")
        self._controller.start(state)

    def _note_link(self, a: str, b: str, up: bool) -> None:
        link = " ".join(self._network.link_between(a, b))
        self.on_fault(Incident("link_up" if up else "link_down", link))

    def _note_crash(self, owner: str) -> None:
        self.on_fault(Incident("crash", owner))

    def _within_round[M: Milestone](self, kind: type[M]) -> M:
        limit = self._timeouts.round
        supervisor = self._supervisor
        # The wait for an owner to come online does not count.
        while (left := max(self._began, supervisor.idle_until) + limit - time.monotonic()) > 0:
            if supervisor.pause_for(kind, left):
                break
        return supervisor.wait_for(
            kind, 0, lambda: too_long(self.timeline.round, limit, supervisor.computing.copy())
        )
