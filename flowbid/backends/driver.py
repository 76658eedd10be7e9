"""What the two backends have in common: how one is asked for a round, and who asks."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from msgspec.structs import replace

from flowbid.faults.injector import FaultInjector, FaultTarget
from flowbid.faults.repeats import Repeats
from flowbid.results import Results
from flowbid.scenario.model import Experiment
from flowbid_core.events import Incident, RoundEnded
from flowbid_core.notices import Flow, Notice
from flowbid_core.units import format_duration

Sink = Callable[[Notice], None]

_NAMES_SHOWN = 10


def too_long(round: int, limit: float, computing: Iterable[str]) -> str:
    """Say that a round has passed `timeouts.round`, and which hosts were still computing."""
    late = f"round {round} did not end in {format_duration(limit)} (timeouts.round)"
    hosts = sorted(computing)
    return f"{late}; still at work: {', '.join(hosts[:_NAMES_SHOWN])}" if hosts else late


class Timeline:
    """A sink that puts the round, and the time into it, on each incident.

    It leaves out one for which `is_repeat` holds.
    """

    def __init__(self, sink: Sink, clock: Callable[[], float]) -> None:
        self._sink = sink
        self._clock = clock
        self.is_repeat: Callable[[Incident], bool] = lambda incident: False
        self.begin(0)

    def begin(self, round: int) -> None:
        self.round = round
        self._began = self._clock()

    def __call__(self, notice: Notice) -> None:
        if isinstance(notice, Incident):
            if self.is_repeat(notice):
                return
            notice = replace(notice, round=self.round, seconds=self._clock() - self._began)
        self._sink(notice)


class Backend(FaultTarget, Protocol):
    """A backend hands everything that its agents report to its timeline. It raises RunError."""

    timeline: Timeline

    def begin(self, round: int) -> Sequence[str]:
        """Return the round's winners, once the models begin to leave."""

    def finish(self) -> None:
        """Return once the round's cost has been counted."""

    def flows(self) -> Sequence[Flow]: ...


class Driver:
    """Runs an experiment's rounds on a backend whose reports reach `results`."""

    def __init__(self, experiment: Experiment, backend: Backend, results: Results) -> None:
        self.network = experiment.network
        self.backend = backend
        self.results = results
        repeats = Repeats(experiment.network, results.incidents)
        backend.timeline.is_repeat = repeats.is_repeat
        for owner in repeats.returned:
            backend.timeline(Incident("returned", owner))
        self.injector = FaultInjector(
            network=experiment.network,
            faults=experiment.scenario.events,
            seed=experiment.scenario.seed,
            target=backend,
            report=backend.timeline,
            past=results.incidents,
        )

    def step(self) -> None:
        backend = self.backend
        number = self.results.last_round + 1
        began = time.monotonic()
        backend.timeline.begin(number)
        self.injector.inject_round(number, backend.begin(number))
        backend.finish()
        backend.timeline(RoundEnded(number, time.monotonic() - began))

    def finish(self) -> None:
        while not self.results.complete:
            self.step()
