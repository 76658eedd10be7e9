"""Classification: a model returns a score for each class, and its quality is its accuracy."""

from collections.abc import Mapping

import numpy as np
from torch import Tensor, nn

from fl_nodes.tasks.task import Totals


class Classification:
    def __init__(self, classes: int) -> None:
        self._classes = classes

    def problem_in(self, outputs: object, examples: int) -> str | None:
        wanted = examples, self._classes
        got = tuple(outputs.shape) if isinstance(outputs, Tensor) else type(outputs).__name__
        if got == wanted:
            return None
        return (
            f"must return scores of the shape {wanted}, not {got}, "
            f"for {examples} examples of {self._classes} classes"
        )

    def loss(self, outputs: Tensor, labels: Tensor) -> Tensor:
        return nn.functional.cross_entropy(outputs, labels)

    def totals(self, outputs: Tensor, labels: Tensor) -> Totals:
        predicted = outputs.max(dim=1).indices  # argmax is far slower across rows
        return np.array([int((predicted == labels).sum()), len(labels)])

    def metrics(self, totals: Totals) -> dict[str, float]:
        right, examples = totals.tolist()
        return {"accuracy": right / examples}

    def quality(self, metrics: Mapping[str, float]) -> float:
        return metrics["accuracy"]
