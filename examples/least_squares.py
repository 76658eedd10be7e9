"""A standalone trainer: it brings its own data, weights and evaluation, here in numpy.

flowbid run small --simulate --set training.trainer=examples/least_squares.py:LeastSquares
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fl_nodes import TrainingContext
from flowbid_core.events import Metric

SLOPES = np.array([2.0, -1.0, 0.5])


class LeastSquares:
    metric = Metric("error", better="lower")

    def prepare(self, owners: Sequence[str], rounds: int) -> None:
        self.owners = owners

    def initial_weights(self) -> dict[str, Any]:
        return {"slopes": np.zeros(3)}

    def samples(self, owner: str) -> int:
        return 300 + 100 * self.owners.index(owner)

    def train(self, weights: dict[str, Any], context: TrainingContext) -> tuple[Any, int]:
        rng = np.random.default_rng(self.owners.index(context.owner))
        inputs = rng.normal(size=(self.samples(context.owner), 3))
        targets = inputs @ SLOPES + rng.normal(size=len(inputs))
        errors = inputs @ weights["slopes"] - targets
        context.log(loss=np.mean(errors**2))
        return {"slopes": weights["slopes"] - 0.5 * errors @ inputs / len(inputs)}, len(inputs)

    def evaluate(self, weights: dict[str, Any]) -> dict[str, float]:
        return {"error": float(np.linalg.norm(weights["slopes"] - SLOPES))}

    def quality(self, metrics: Mapping[str, float]) -> float:
        return 1 / (1 + metrics["error"])
