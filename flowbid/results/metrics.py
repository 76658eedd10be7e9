"""A task's metrics: comparing their values, and writing them for the eye."""

import math
from collections.abc import Iterable

from flowbid_core.events import Metric


def spelled(metric: Metric, value: float | None) -> str:
    """Write a value for the eye: an accuracy in per cent, and any other to four digits."""
    if value is None:
        return "not finite"
    return format(value, ".1%" if metric.is_accuracy else four_digits(value))


def spelled_target(metric: Metric, target: float) -> str:
    """Write a target with all the digits that it was given."""
    return f"{100 * target:g}%" if metric.is_accuracy else f"{metric.name} {target:,.10g}"


def four_digits(value: float) -> str:
    """Return a format that shows four significant digits, or all before the point."""
    magnitude = math.floor(math.log10(abs(value))) if value and math.isfinite(value) else 3
    return f",.{max(0, 3 - magnitude)}f" if -6 <= magnitude < 15 else ".3e"


def best(metric: Metric, values: Iterable[float | None]) -> float | None:
    choose = max if metric.better == "higher" else min
    return choose((value for value in values if value is not None), default=None)
