"""Regression: a model returns a number for each target."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from fl_nodes.datasets.labels import LabelKind
from fl_nodes.tasks.outputs import main_output
from flowbid_core.events import Metric

if TYPE_CHECKING:
    from torch import Tensor


class Regression:
    labels: LabelKind = "scaled"
    metric = Metric("rmse", better="lower", best=0.0)

    def loss(self, outputs: Any, labels: Tensor) -> Tensor:
        return _errors(outputs, labels).square().mean()

    def metrics(self, outputs: Tensor, labels: Tensor) -> dict[str, float]:
        errors = _errors(outputs, labels).double()
        squared = errors.square().mean(dim=0)
        variance = labels.double().var(dim=0, correction=0)
        # A target that never varies counts as if its variance were 1.
        unexplained = squared / variance.where(variance > 0, 1.0)
        return {
            "rmse": math.sqrt(squared.mean()),
            "mae": float(errors.abs().mean()),
            "r2": 1 - float(unexplained.mean()),
        }

    def quality(self, metrics: Mapping[str, float]) -> float:
        """Guessing the mean gives 0.5. R² itself has no lower end, and poor models must differ."""
        return 1 / (2 - metrics["r2"])


def _errors(outputs: Any, labels: Tensor) -> Tensor:
    predicted = main_output(outputs)
    if predicted.numel() != labels.numel():
        shapes = f"{tuple(labels.shape)}, not {tuple(predicted.shape)}"
        raise ValueError(f"the model must return numbers of the shape {shapes}")
    return predicted.reshape(labels.shape) - labels
