"""What pilot runs say of a choice: each one's curve, and what they agree on."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bidding.quality.forecast import LEAST_ROUNDS, Forecast

_STANDARD_ERRORS = 2


class PilotRound(NamedTuple):
    """One round, and what it alone cost. One that was not `measured` is a forecast."""

    quality: float
    accuracy: float
    paid: float
    link_bytes: float
    seconds: float
    measured: bool


Curve = Sequence[PilotRound]


def curve_of(rows: Sequence[Mapping[str, Any]], limit: int, budget: float) -> Curve:
    """Extend a pilot's rounds to the limit, or for as long as the run's budget would last."""
    steps, clock = [], 0.0
    for row in rows:
        step = PilotRound(
            quality=row["quality"],
            accuracy=row["accuracy"],
            paid=row["paid"],
            link_bytes=row["predicted_link_bytes"],
            seconds=row["clock_seconds"] - clock,
            measured=True,
        )
        steps.append(step)
        clock = row["clock_seconds"]
    if len(steps) < LEAST_ROUNDS:
        return steps
    forecast = Forecast.of([step.quality for step in steps])
    late = zip(*steps[len(steps) // 2 :], strict=True)
    usual_quality, accuracy, paid, link_bytes, seconds, _ = map(statistics.fmean, late)
    budget -= sum(step.paid for step in steps)
    while len(steps) < limit and budget >= paid:
        budget -= paid
        quality = forecast.quality(len(steps) + 1)
        tested = min(quality + accuracy - usual_quality, 1.0)
        steps.append(PilotRound(quality, tested, paid, link_bytes, seconds, measured=False))
    return steps


def up_to(target: float, curve: Curve) -> Curve | None:
    """Return the rounds up to the first that meets the target, if any does."""
    return next((curve[: n + 1] for n, step in enumerate(curve) if step.quality >= target), None)


def with_margin(target: float, validation: int) -> float:
    """Return what a pilot must reach for runs with other validation sets to reach the target.

    Without it the cheapest choice is one that levels off at the target, and half its runs fail.
    """
    return target + _STANDARD_ERRORS * math.sqrt(target * (1 - target) / validation)


class Prediction(NamedTuple):
    """Means over pilots, but for the range. `accuracy` is on the test set, at the target."""

    rounds: float
    rounds_range: tuple[int, int]
    payments: float
    link_bytes: float
    clock_seconds: float
    accuracy: float
    extrapolated: bool


@dataclass(frozen=True)
class Evidence:
    curves: Sequence[Curve]
    validation: int

    def cautious_payments(self, target: float) -> list[float] | None:
        """Return what the middle pilot pays to pass the target by the margin, if all of them do.

        One that stalls is no outlier to be outvoted: its seed has let a few owners win every round.
        """
        higher = with_margin(target, self.validation)
        passed = [run for curve in self.curves if (run := up_to(higher, curve))]
        if len(passed) < len(self.curves):
            return None
        return sorted(([step.paid for step in run] for run in passed), key=sum)[len(passed) // 2]

    def quality_seen(self) -> float:
        """Return the mean of the best that each pilot really reached."""
        return statistics.fmean(max(s.quality for s in own if s.measured) for own in self.curves)

    def best_target(self) -> float:
        """Return the highest target that is in reach, in whole tenths of a per cent."""
        top = min(max(step.quality for step in curve) for curve in self.curves)
        targets = (tenths / 1000 for tenths in range(1000, -1, -1))
        return next(target for target in targets if with_margin(target, self.validation) <= top)

    def predict(self, target: float) -> Prediction:
        """Say what a run takes to reach a target that is in reach."""
        runs = [run for curve in self.curves if (run := up_to(target, curve))]
        lengths = [len(run) for run in runs]
        return Prediction(
            rounds=statistics.fmean(lengths),
            rounds_range=(min(lengths), max(lengths)),
            payments=sum(step.paid for run in runs for step in run) / len(runs),
            link_bytes=sum(step.link_bytes for run in runs for step in run) / len(runs),
            clock_seconds=sum(step.seconds for run in runs for step in run) / len(runs),
            accuracy=statistics.fmean(run[-1].accuracy for run in runs),
            extrapolated=not all(run[-1].measured for run in runs),
        )
