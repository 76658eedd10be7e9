"""What a consumer knows of one winner's work, under any schedule."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.aggregation.codec import LARGEST, Codec
from flowbid_core.messages import Trained

Judge = Callable[[Mapping[str, Trained]], Mapping[str, int]]
"""Given the winners' reports, returns the samples of those that are accepted."""


@dataclass(frozen=True)
class Work:
    """Work that has ended. It began in `round`, from `weights`, and took `seconds`.

    There is a `report` if it was delivered. One that is `late` was stopped by the consumer.
    """

    round: int
    weights: Weights
    seconds: float
    report: Trained | None
    staleness: int = 0
    weight: float = 1.0
    late: bool = False
    upload_seconds: float = 0.0


def problem_in(report: Trained, codec: Codec) -> str | None:
    if len(report.peaks) != codec.scale_bytes:
        return "is for a model of another shape"
    peaks = np.frombuffer(report.peaks, "<f4")
    if not (peaks.min() >= 0 and peaks.max() < LARGEST):
        return "has weights that are not finite"
    figures = report.download_seconds, report.training_seconds, report.loss or 0
    if not (
        0 <= (report.quality or 0) <= 1
        and all(0 <= x < math.inf for x in figures)
        and (report.samples is None or 1 <= report.samples < 2**31)
    ):
        return "has figures that cannot be true"
    return None
