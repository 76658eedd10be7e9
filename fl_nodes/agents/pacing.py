"""When an owner's modelled training time must really pass.

In the simulator it always does, at no cost. In Mininet real training may be over sooner, and the
owner holds its report back only where that can change what happens.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

_INJECTION_SECONDS = 0.25  # what a fault may take to have its effect


@dataclass(frozen=True)
class Pacing:
    """`last_faults` has, for each round with faults, how long into it the last one is injected."""

    deadline: float | None = None
    last_faults: Mapping[int, float] = field(default_factory=dict)
    real_time: bool = False

    def hold(self, round: int, download_seconds: float, training_seconds: float) -> float:
        """Return how long after getting the model an owner may report, at the soonest."""
        if self.real_time:
            return training_seconds
        # The report's way back takes no longer than the download.
        if self.deadline and 2 * download_seconds + training_seconds > self.deadline:
            return training_seconds
        if round in self.last_faults:
            return min(training_seconds, self.last_faults[round] + _INJECTION_SECONDS)
        return 0.0
