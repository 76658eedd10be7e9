"""What it took each consumer's model to reach the scenario's targets."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from flowbid.results import ConsumerRound, Results, slowest_part
from flowbid.results.metrics import best
from flowbid_core.events import Metric

_MOST_CHOSEN = 6


class TargetRow(NamedTuple):
    """`metric` is the target. All from `rounds` on is None for one that was not reached."""

    consumer: str
    session: int | None
    metric: float
    rounds: int | None = None
    clock_seconds: float | None = None
    limited_by: str | None = None
    link_bytes: int | None = None
    predicted_link_bytes: int | None = None
    paid: float | None = None


def target_rows(results: Results) -> Iterator[TargetRow]:
    """Each session starts a fresh model, so each has rows of its own."""
    models: dict[tuple[str, int | None], list[ConsumerRound]] = {}
    for round in results.scored:
        for consumer, part in round.parts.items():
            models.setdefault((consumer, round.session_number), []).append(part)
    targets = results.started.targets
    if targets is None:
        curves = [[results.metric_of(part.model.score) for part in own] for own in models.values()]
        targets = _passed(results.started.metric, curves)
    for (consumer, session), parts in models.items():
        for target in targets:
            row = TargetRow(consumer, session, target)
            if taken := _until(target, parts, results):
                measured = sum(part.measured_link_bytes for part in taken)
                row = row._replace(
                    rounds=len(taken),
                    clock_seconds=taken[-1].clock,
                    limited_by=slowest_part(taken),
                    link_bytes=measured if results.measured else None,
                    predicted_link_bytes=sum(part.predicted_link_bytes for part in taken),
                    paid=sum(part.paid for part in taken),
                )
            yield row


def _passed(metric: Metric, curves: Sequence[Sequence[float | None]]) -> tuple[float, ...]:
    """Return a few round values between the best first round and the best round of all."""
    firsts = (next((value for value in own if value is not None), None) for own in curves)
    first, last = best(metric, firsts), best(metric, (value for own in curves for value in own))
    if first is None or last is None or math.isclose(first, last, abs_tol=1e-300):
        return ()
    low, high = sorted((first, last))
    least = high / _MOST_CHOSEN - low / _MOST_CHOSEN
    exponent = math.floor(math.log10(least))
    digit = next(digit for digit in (1, 2, 5, 10) if digit * 10.0**exponent > least)
    step = digit * 10.0**exponent
    counts = range(math.ceil(low / step), math.floor(high / step) + 1)
    values = (float(f"{count * digit}e{exponent}") for count in counts)  # 0.3, and not 3 * 0.1
    return tuple(sorted(values, reverse=metric.better == "lower"))


def _until(
    target: float, parts: Sequence[ConsumerRound], results: Results
) -> Sequence[ConsumerRound]:
    for count, part in enumerate(parts, start=1):
        if results.started.metric.reaches(results.metric_of(part.model.score), target):
            return parts[:count]
    return ()
