"""The simulator as a backend: it runs rounds, and is the target of faults."""

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from flowbid import signals
from flowbid.backends.driver import Sink, Timeline, too_long
from flowbid.backends.simulator.pool import TrainingPool
from flowbid.backends.simulator.world import World
from flowbid.scenario.model import Experiment
from flowbid_core import forking
from flowbid_core.agents import LinksChanged, Lost
from flowbid_core.errors import RunError
from flowbid_core.messages import AUCTIONEER
from flowbid_core.notices import (
    Amend,
    Begin,
    Checkpoint,
    Connected,
    Counted,
    Flow,
    Flows,
    HandedOver,
    HandOver,
    ListFlows,
    Milestone,
    Opened,
)
from flowbid_core.state import Outside
from flowbid_core.transport.peers import BROKEN
from sdn_app.controller import Controller
from sdn_app.simulated import SimulatedFabric
from topology.network import Hop

_OUTSIDE = Outside.key("simulator")
_RESTART_SECONDS = 1.0  # about what a real controller needs


class Simulator:
    """`states` has the agents' states, if the run resumes from an earlier round."""

    def __init__(self, experiment: Experiment, sink: Sink, states: Mapping[str, bytes]) -> None:
        forking.make_it_the_default()
        self._experiment = experiment
        self._fabric = fabric = SimulatedFabric(experiment.network)
        self.timeline = Timeline(sink, lambda: fabric.now)
        self._world = world = World(fabric)
        self._reached: dict[type, Any] = {}
        self._connected_at = 0.0
        self._began = time.monotonic()
        controller = self._new_controller()
        if AUCTIONEER in states:
            controller.resume(states[AUCTIONEER])
        fabric.now = controller.opens_at
        self.timeline.begin(0)
        # Joining then takes no time, so the simulator's clock is exactly that of the devices.
        fabric.is_instant = experiment.network.varies
        world.start(AUCTIONEER, controller)
        self._factory = experiment.agent_factory()
        self._pool = TrainingPool(
            self._factory.workload,
            owners=len(experiment.network.owners),
            device=experiment.scenario.training.device,
        )
        self._factory.trainer = self._pool.trainer
        self._shared = experiment.shared_state()
        for name in self._factory.names:
            world.start(name, self._factory.agent(name, states.get(name)))
        self._outside = Outside()
        self._outside.load(states.get(_OUTSIDE))
        self._wait_for(Opened)
        fabric.is_instant = False
        self._pool.start(self._shared.check)

    def begin(self, round: int) -> Sequence[str]:
        self._began = time.monotonic()
        for consumer in self._experiment.network.consumers:
            self._world.tell(consumer, Begin(round))
        with self._within_round():
            winners = self._wait_for(Connected).winners
        self._connected_at = self._fabric.now
        return winners

    def pause(self, seconds: float) -> None:
        until = max(self._connected_at + seconds, self._fabric.now)
        with self._within_round():
            while Counted not in self._reached and self._world.next_at <= until:
                self._step()
        if Counted not in self._reached:
            self._fabric.now = until

    def finish(self) -> None:
        with self._within_round():
            self._wait_for(Counted)
        self._shared.check()
        self.timeline(Checkpoint(_OUTSIDE, self._outside.dump()))

    def flows(self) -> Sequence[Flow]:
        self._world.tell(AUCTIONEER, ListFlows())
        return self._wait_for(Flows).flows

    def close(self) -> None:
        self._world.close()
        self._pool.close()

    def set_links(self, links: Sequence[Hop], up: bool) -> None:
        failed = self._fabric.failed_links()
        self._fabric.fail(failed - {*links} if up else failed | {*links})
        self._world.tell(AUCTIONEER, LinksChanged())

    def amend(self, amend: Amend) -> None:
        self._fabric.slow_down(amend.bandwidths)
        self._world.tell(AUCTIONEER, amend)

    def crash(self, owner: str) -> None:
        if owner in self._world.agents:
            self._world.end(owner)
            self._world.tell(AUCTIONEER, Lost(owner, BROKEN))

    def revive(self, owner: str) -> None:
        if owner not in self._world.agents:
            self._world.start(owner, self._factory.agent(owner))

    def stall(self, owner: str, seconds: float) -> None:
        self._world.stall(owner, seconds)

    def restart_controller(self) -> None:
        world = self._world
        controller = self._new_controller()
        world.tell(AUCTIONEER, HandOver())
        controller.take_over(self._wait_for(HandedOver).state)
        world.end(AUCTIONEER)
        for host in world.agents:
            world.tell(host, Lost(AUCTIONEER, BROKEN))
        world.stall(AUCTIONEER, _RESTART_SECONDS)
        world.start(AUCTIONEER, controller)

    @contextlib.contextmanager
    def _within_round(self) -> Iterator[None]:
        """Virtual time stands still while a plug-in is stuck, so this limit is on wall time."""
        limit = self._experiment.scenario.timeouts.round
        try:
            with signals.limited(self._began + limit - time.monotonic()):
                yield
        except signals.Overdue as overdue:
            raise RunError(too_long(self.timeline.round, limit, overdue.args)) from None

    def _new_controller(self) -> Controller:
        return Controller(self._experiment.network, self._experiment.config, self._fabric)

    def _wait_for[M: Milestone](self, kind: type[M]) -> M:
        world = self._world
        timeout = self._experiment.scenario.timeouts.round
        while kind not in self._reached:
            if world.next_at > world.busy_at + timeout:
                round = self.timeline.round
                raise RunError(f"round {round} cannot finish: every agent waits for another")
            self._step()
        milestone: M = self._reached.pop(kind)
        return milestone

    def _step(self) -> None:
        for notice in self._world.step():
            if isinstance(notice, Milestone):
                self._reached[type(notice)] = notice
            else:
                self.timeline(notice)
