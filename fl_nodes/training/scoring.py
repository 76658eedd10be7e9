"""Measuring a model's quality. The cores share the pieces, as everyone waits for the result."""

import contextlib

import numpy as np
import torch

from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.tasks.task import LearningTask, Totals
from fl_nodes.training.architecture import MAX_BYTES, Architecture
from fl_nodes.training.inputs import EvaluationSet, Tensors
from fl_nodes.training.trainers import forward
from flowbid_core import cores, randomness

_BATCH = 125  # a larger one is slower for convolutions, and every host would keep its memory


class Scorer:
    def __init__(self, architecture: Architecture, task: LearningTask) -> None:
        self._architecture = architecture
        self._task = task

    def quality(self, weights: Weights, examples: EvaluationSet) -> float:
        copies = MAX_BYTES // self._architecture.model_bytes
        totals = cores.spread(lambda piece: self._totals(weights, piece), examples, most=copies)
        return self._task.quality(self._task.metrics(np.sum(totals, axis=0)))

    def _totals(self, weights: Weights, piece: Tensors) -> Totals:
        model = self._architecture.load(weights).eval()
        # One thread at a time can have the global generators, so only a model that draws gets them.
        draws = self._architecture.draws_in_scoring
        with randomness.seeded(0) if draws else contextlib.nullcontext(), torch.inference_mode():
            batches = torch.split(piece.inputs, _BATCH)
            # A model may write into its input.
            outputs = torch.cat([forward(model, batch.clone()) for batch in batches])
            return self._task.totals(outputs, piece.labels)
