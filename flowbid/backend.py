"""What the two backends have in common: how one is asked for a round, and who asks."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol

from flowbid.results import Results
from flowbid.scenario import Experiment
from flowbid_core.events import RoundEnded
from flowbid_core.reports import Flow, Report

Sink = Callable[[Report], None]


class Backend(Protocol):
    """A backend hands everything that its agents report to the sink that it was given."""

    def play(self, round: int) -> None:
        """Return once the round's cost has been counted, or raise RunError."""

    def flows(self) -> Sequence[Flow]: ...


class Driver:
    """Plays an experiment's rounds on a backend whose reports reach `results` through `sink`."""

    def __init__(
        self, experiment: Experiment, backend: Backend, results: Results, sink: Sink
    ) -> None:
        self.network = experiment.network
        self.backend = backend
        self.results = results
        self._sink = sink

    def step(self) -> None:
        number, began = len(self.results.rounds) + 1, time.monotonic()
        self.backend.play(number)
        self._sink(RoundEnded(number, time.monotonic() - began))

    def finish(self) -> None:
        while not self.results.complete:
            self.step()
