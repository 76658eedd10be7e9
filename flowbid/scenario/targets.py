"""Targets, which are values of the task's own metric."""

import math

from flowbid_core.errors import InputError
from flowbid_core.events import Metric

_ACCURACIES = 0.5, 0.6, 0.7, 0.8, 0.9, 0.95


def resolve_targets(given: tuple[float, ...] | None, metric: Metric) -> tuple[float, ...] | None:
    """Only accuracy has a scale that is known before the run, so other metrics keep None."""
    if given is None:
        return _ACCURACIES if metric.is_accuracy else None
    for target in given:
        require_possible(metric, target, "targets")
    return given


def require_possible(metric: Metric, target: float, key: str) -> None:
    """Refuse a target that no model could reach. `key` says where it was given."""
    if metric.is_accuracy and not 0 < target <= 1:
        raise InputError(
            f"{key} should be over 0 and at most 1 for accuracy, as 0.82; got {target:g}"
        )
    if not math.isfinite(target):
        raise InputError(f"{key} should be a finite value of {metric.name}; got {target:g}")
    if metric.best is not None and not metric.reaches(metric.best, target):
        raise InputError(
            f"{key}: {metric.name} is never {metric.better} than {metric.best:g}; got {target:g}"
        )
