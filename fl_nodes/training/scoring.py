"""Measuring a model by its task. The cores share the work, as everyone waits for the result."""

import contextlib
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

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
_BATCH_BYTES = 2**24  # of outputs, of which the task may make a copy
_ALL_BATCHES_BYTES = 2**26  # on all cores together, and every winner may score at the same time
_PART_BYTES = 2**22  # large outputs mean much work, which is worth another copy of the model


class _Plan(NamedTuple):
    """The most examples in a `batch`, and in a `part`, which one core scores with its own model."""

    batch: int
    part: int
    threads: int


class Scorer:
    def __init__(self, architecture: Architecture, task: LearningTask, coding: LabelCoding) -> None:
        self._architecture = architecture
        self._task = task
        self._coding = coding
        self._keep = getattr(task, "keep", _keep_main_output)
        self._plan: _Plan | None = None

    def quality(self, weights: Weights, examples: EvaluationSet) -> float:
        return self.quality_of(self.metrics(weights, examples))

    def quality_of(self, metrics: Mapping[str, float]) -> float:
        return checked_quality(self._task.quality(metrics), "training.task")

    def metrics(self, weights: Weights, examples: EvaluationSet) -> dict[str, float]:
        plan = self._plan = self._plan or self._plan_for(weights, examples[0].inputs[:2])
        parts = [part for piece in examples for part in _split(piece, plan.part)]
        kept = cores.spread(lambda part: self._kept(weights, part, plan.batch), parts, plan.threads)
        outputs = self._unscaled(torch.cat(kept))
        labels = self._unscaled(torch.cat([piece.labels for piece in examples]))
        with torch.inference_mode():
            return {name: float(x) for name, x in self._task.metrics(outputs, labels).items()}

    def root_mean_squared_loss(self, weights: Weights, examples: EvaluationSet) -> float:
        plan = self._plan = self._plan or self._plan_for(weights, examples[0].inputs[:2])
        batches = (batch for piece in examples for batch in _split(piece, plan.batch))
        with self._model(weights) as model:
            losses = [
                float(self._task.loss(*example))
                for x, y in batches
                for example in _one_by_one(forward(model, x.clone()), y)
            ]
        return math.hypot(*losses) / math.sqrt(len(losses))

    def _plan_for(self, weights: Weights, sample: Tensor) -> _Plan:
        """Only the model's sizes decide, so that no score depends on the machine."""
        with self._model(weights) as model:
            outputs = tree_leaves(forward(model, sample.clone()))
            least = 1 if getattr(model, "micro_batch", None) else 2  # see `forward`
        total = sum(4 * x.numel() for x in outputs if isinstance(x, Tensor))  # as 32-bit floats
        each = max(total // len(sample), 1)
        batch = min(max(_BATCH_BYTES // each, least), _BATCH)
        batches = max(_PART_BYTES // (batch * each), 1)
        copies = MAX_BYTES // self._architecture.model_bytes
        threads = max(min(copies, _ALL_BATCHES_BYTES // (batch * each)), 1)
        return _Plan(batch, batch * batches, threads)

    def _kept(self, weights: Weights, part: Tensors, batch: int) -> Tensor:
        with self._model(weights) as model:
            # A model may write into its input.
            kept = [self._keep(forward(model, x.clone()), y) for x, y in _split(part, batch)]
            return torch.cat(kept)

    @contextlib.contextmanager
    def _model(self, weights: Weights) -> Iterator[nn.Module]:
        model = self._architecture.load(weights).eval()
        # One thread at a time can have the global generators, so only a model that draws gets them.
        draws = self._architecture.draws_in_scoring
        with randomness.seeded(0) if draws else contextlib.nullcontext(), torch.inference_mode():
            yield model

    def _unscaled(self, values: Tensor) -> Tensor:
        return torch.from_numpy(self._coding.unscale(values.cpu().numpy()))


def _split(examples: Tensors, size: int) -> Iterator[Tensors]:
    inputs, labels = torch.split(examples.inputs, size), torch.split(examples.labels, size)
    return map(Tensors, inputs, labels, strict=True)


def _one_by_one(outputs: Any, labels: Tensor) -> Iterator[tuple[Any, Tensor]]:
    """Yield each example as a batch of its own, since a task gives only a batch's mean loss."""
    leaves, structure = tree_flatten(outputs)
    count = len(labels)
    columns = [
        x.unsqueeze(1).unbind()
        if isinstance(x, Tensor) and x.shape[:1] == (count,)
        else [x] * count
        for x in (labels, *leaves)
    ]
    for label, *row in zip(*columns, strict=True):
        yield tree_unflatten(row, structure), label


def checked_quality(quality: float, key: str) -> float:
    if math.isnan(quality):  # the model has diverged
        return 0.0
    if not 0 <= quality <= 1:
        raise RunError(f"{key}: quality() must be from 0 to 1, and is {quality:g}")
    return float(quality)


def _keep_main_output(outputs: Any, labels: Tensor) -> Tensor:
    return main_output(outputs)
