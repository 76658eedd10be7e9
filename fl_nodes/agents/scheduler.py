"""A consumer's schedule, with its answers checked, and the version of its model."""

import math
import numbers
from typing import Any

from fl_nodes.schedules import SCHEDULE, Progress
from fl_nodes.specs import name_of
from flowbid_core import randomness, seeds
from flowbid_core.errors import InputError, RunError
from flowbid_core.plugins import PluginSpec


class Scheduler:
    """`version` counts the rounds that have changed the model."""

    REBUILT = ("lockstep", "concurrency", "_name", "_seed")

    def __init__(self, spec: PluginSpec, seed: int = 0) -> None:
        self._name = name_of(spec)
        self._seed = seeds.derive(seed, "schedule")
        self._plugin = SCHEDULE.create(SCHEDULE.resolve(spec), self._seed)
        self.lockstep = bool(getattr(self._plugin, "lockstep", False))
        self.concurrency: int | None = getattr(self._plugin, "concurrency", None)
        self.version = 0
        if self.concurrency is not None and (self.lockstep or not _is_count(self.concurrency, 1)):
            raise InputError(
                f"{SCHEDULE.key}: {self._name}.concurrency must be a whole number from 1, and "
                "cannot go with lockstep"
            )

    def hires(self, progress: Progress) -> int:
        count = self._ask("hires", progress, progress.round)
        if not _is_count(count, 0):
            raise RunError(f"the schedule {self._name} hires {count!r}, not a whole number from 0")
        return int(count)

    def is_ready(self, progress: Progress) -> bool:
        return bool(self._ask("is_ready", progress, progress.round, progress.arrived))

    def weight(self, version: int) -> float:
        """Return the weight of an update to that version of the model."""
        if not hasattr(self._plugin, "weight"):
            return 1.0
        weight = self._ask("weight", self.version - version, self.version, version)
        if not isinstance(weight, numbers.Real) or not 0 <= float(weight) < math.inf:
            raise RunError(f"the schedule {self._name} gave the weight {weight!r}")
        return float(weight)

    def _ask(self, method: str, argument: object, *purpose: int) -> Any:
        with randomness.seeded(seeds.derive(self._seed, method, *purpose)):
            return getattr(self._plugin, method)(argument)


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, numbers.Integral) and int(value) >= least
