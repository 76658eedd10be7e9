"""What pilot runs say of a choice: each one's curve, and what they agree on."""

import decimal
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from bidding.quality.forecast import LEAST_ROUNDS, Forecast
from flowbid.experiments.plan.scale import Scale

_STANDARD_ERRORS = 2


class PilotRound(NamedTuple):
    """One round, and what it alone cost. One that was not `measured` is a forecast.

    `metric` is the task's own, on the test set.
    """

    quality: float
    metric: float | None
    paid: float
    link_bytes: float
    seconds: float
    measured: bool


Curve = Sequence[PilotRound]


def curve_of(rows: Sequence[Mapping[str, Any]], limit: int, budget: float, scale: Scale) -> Curve:
    """Extend a pilot's rounds to the limit, or for as long as the run's budget would last."""
    steps, clock = [], 0.0
    for row in rows:
        step = PilotRound(
            quality=row["quality"],
            metric=row["metric"],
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
    late = steps[len(steps) // 2 :]
    paid = statistics.fmean(step.paid for step in late)
    link_bytes = statistics.fmean(step.link_bytes for step in late)
    seconds = statistics.fmean(step.seconds for step in late)
    # How far the test set's metric usually lies from the validation set's.
    gap = _mean(s.metric - scale.value_of(s.quality) for s in late if s.metric is not None)
    budget -= sum(step.paid for step in steps)
    while len(steps) < limit and budget >= paid:
        budget -= paid
        quality = forecast.quality(len(steps) + 1)
        tested = None if gap is None else scale.bounded(scale.value_of(quality) + gap)
        steps.append(PilotRound(quality, tested, paid, link_bytes, seconds, measured=False))
    return steps


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return statistics.fmean(known) if known else None


def up_to(target: float, curve: Curve) -> Curve | None:
    """Return the rounds up to the first that meets the target, if any does."""
    return next((curve[: n + 1] for n, step in enumerate(curve) if step.quality >= target), None)


def with_margin(target: float, validation: int) -> float:
    """Return what a pilot must reach for runs with other validation sets to reach the target.

    Without it the cheapest choice is one that levels off at the target, and half its runs fail.
    """
    return target + _STANDARD_ERRORS * math.sqrt(target * (1 - target) / validation)


class Prediction(NamedTuple):
    """Means over pilots, but for the range. `metric` is on the test set, at the target."""

    rounds: float
    rounds_range: tuple[int, int]
    payments: float
    link_bytes: float
    clock_seconds: float
    metric: float | None
    extrapolated: bool


@dataclass(frozen=True)
class Evidence:
    """`validation` is that set's size, where the quality is an accuracy. Targets are qualities."""

    curves: Sequence[Curve]
    validation: int | None

    def with_margin(self, target: float) -> float:
        """Only an accuracy's standard error is known. Otherwise the pilots' spread stands in."""
        if self.validation:
            return with_margin(target, self.validation)
        return target + (statistics.stdev(self._best_seen()) if len(self.curves) > 1 else 0.0)

    def cautious_payments(self, target: float) -> list[float] | None:
        """Return what the middle pilot pays to pass the target by the margin, if all of them do.

        One that stalls is no outlier to be outvoted: its seed has let a few owners win every round.
        """
        higher = self.with_margin(target)
        passed = [run for curve in self.curves if (run := up_to(higher, curve))]
        if len(passed) < len(self.curves):
            return None
        return sorted(([step.paid for step in run] for run in passed), key=sum)[len(passed) // 2]

    def quality_seen(self) -> float:
        """Return the mean of the best that each pilot really reached."""
        return statistics.fmean(self._best_seen())

    def best_target(self) -> float:
        """Return the highest target that is in reach, rounded down."""
        top = min(max(step.quality for step in curve) for curve in self.curves)
        if not self.validation:
            digits = decimal.Context(prec=4, rounding=decimal.ROUND_DOWN)
            return float(digits.create_decimal_from_float(max(top - self.with_margin(0.0), 0.0)))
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
            metric=_mean(run[-1].metric for run in runs),
            extrapolated=not all(run[-1].measured for run in runs),
        )

    def _best_seen(self) -> list[float]:
        return [max(step.quality for step in own if step.measured) for own in self.curves]
