"""Measuring a model by its task. The cores share the pieces, as everyone waits for the result."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.datasets.labels import LabelCoding
from fl_nodes.tasks.outputs import main_output
from fl_nodes.tasks.task import LearningTask
from fl_nodes.training.architecture import MAX_BYTES, Architecture
from fl_nodes.training.inputs import EvaluationSet, Tensors
from fl_nodes.training.trainers import forward
from flowbid_core import cores, randomness
from flowbid_core.errors import RunError

_BATCH = 125  # a larger one is slower for convolutions, and every host would keep its memory


class Scorer:
    def __init__(self, architecture: Architecture, task: LearningTask, coding: LabelCoding) -> None:
        self._architecture = architecture
        self._task = task
        self._coding = coding
        self._keep = getattr(task, "keep", _keep_main_output)

    def quality(self, weights: Weights, examples: EvaluationSet) -> float:
        return self.quality_of(self.metrics(weights, examples))

    def quality_of(self, metrics: Mapping[str, float]) -> float:
        quality = float(self._task.quality(metrics))
        if math.isnan(quality):  # the model has diverged
            return 0.0
        if not 0 <= quality <= 1:
            raise RunError(f"training.task: quality() must be from 0 to 1, and is {quality:g}")
        return quality

    def metrics(self, weights: Weights, examples: EvaluationSet) -> dict[str, float]:
        copies = MAX_BYTES // self._architecture.model_bytes
        kept = cores.spread(lambda piece: self._outputs(weights, piece), examples, most=copies)
        outputs = self._unscaled(torch.cat(kept))
        labels = self._unscaled(torch.cat([piece.labels for piece in examples]))
        with torch.inference_mode():
            return {name: float(x) for name, x in self._task.metrics(outputs, labels).items()}

    def _outputs(self, weights: Weights, piece: Tensors) -> Tensor:
        model = self._architecture.load(weights).eval()
        # One thread at a time can have the global generators, so only a model that draws gets them.
        draws = self._architecture.draws_in_scoring
        with randomness.seeded(0) if draws else contextlib.nullcontext(), torch.inference_mode():
            inputs = torch.split(piece.inputs, _BATCH)
            batches = zip(inputs, torch.split(piece.labels, _BATCH), strict=True)
            # A model may write into its input.
            return torch.cat([self._keep(forward(model, x.clone()), y) for x, y in batches])

    def _unscaled(self, values: Tensor) -> Tensor:
        return torch.from_numpy(self._coding.unscale(values.cpu().numpy()))


def _keep_main_output(outputs: Any, labels: Tensor) -> Tensor:
    return main_output(outputs)
