"""Plain SGD for a perceptron, as a list of operations on tensors that are made once.

Between two products, a step has little else to do. That little is slow, as the weights have pushed
it out of the cache, and it holds Python's lock against the owner that trains alongside. So all that
can be is done ahead for several batches at once.

A layer is one matrix, whose last column is the bias. It multiplies a matrix with a column for each
example and a last row of ones, and takes its step inside the product that is its gradient.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fl_nodes.datasets.dataset import Indices, Selection

Standardise = Callable[[Tensor], None]

_through_relu = torch.ops.aten.threshold_backward.grad_input


class _Stage(NamedTuple):
    """A layer, with room for what it passes on and for the loss's gradient by that."""

    matrix: Tensor
    passed_on: Tensor
    error: Tensor


class Descent:
    """Steps `matrices` by batches of `size` inputs of one `shape`, laid out `count` at a time."""

    def __init__(
        self,
        matrices: Sequence[Tensor],
        standardise: Standardise,
        shape: Sequence[int],
        size: int,
        count: int,
    ) -> None:
        classes = len(matrices[-1])
        self._size, self._standardise = size, standardise
        self._stages = [
            _Stage(m, m.new_ones(len(m) + 1, size), m.new_empty(len(m), size)) for m in matrices
        ]
        batches = matrices[0].new_ones(count, math.prod(shape) + 1, size)
        self._inputs = batches[:, :-1].mT.view(count, size, *shape)
        self._classes = np.arange(classes)[:, None]
        self._answers = np.empty((count, classes, size), np.float32)
        self._factors = np.empty((count, size), np.float32)
        parts = zip(batches, self._answers, self._factors, strict=True)
        self._steps = [list(self._step(*part)) for part in parts]

    def run(self, shard: Selection, order: Indices, sizes: Sequence[int], rate: float) -> None:
        """Take a step for each batch of the shard's examples, in this order and of these sizes."""
        lengths, places = np.array(sizes)[:, None], np.arange(self._size)
        # A short batch is filled up with examples that count for nothing.
        picked = order.take(lengths.cumsum(axis=0) - lengths + places, mode="clip")
        factors = np.where(places < lengths, -rate / lengths, 0)
        for first in range(0, len(sizes), len(self._steps)):
            ahead = slice(first, first + len(self._steps))
            self._prepare(shard, picked[ahead], factors[ahead])
            for step in self._steps[: len(picked[ahead])]:
                for operation in step:
                    operation()

    def _prepare(self, shard: Selection, picked: Indices, factors: NDArray[np.float64]) -> None:
        """Lay out a batch for each row of `picked`."""
        count = len(picked)
        self._factors[:count] = factors
        inputs = self._inputs[:count]
        np.copyto(inputs.numpy(), shard.pool.take(shard.rows[picked], 0))  # torch turns them slower
        self._standardise(inputs)
        self._answers[:count] = shard.labels[picked][:, None] == self._classes

    def _step(
        self, batch: Tensor, answers: NDArray[np.float32], factors: NDArray[np.float32]
    ) -> Iterator[Callable[[], object]]:
        *hidden, last = stages = self._stages
        given = [batch, *(stage.passed_on for stage in hidden)]
        for stage, inputs in zip(stages, given, strict=True):
            output = stage.passed_on[:-1]
            yield partial(torch.mm, stage.matrix, inputs, out=output)
            if stage is not last:
                yield output.relu_
        # The gradient of each example's cross entropy by its scores, times its share of the step.
        yield partial(torch.softmax, output, 0, out=last.error)
        errors = last.error.numpy()
        yield partial(np.subtract, errors, answers, errors)
        yield partial(np.multiply, errors, factors, errors)
        for stage, below in itertools.pairwise(reversed(stages)):
            yield partial(torch.mm, stage.matrix[:, :-1].T, stage.error, out=below.error)
            output = below.passed_on[:-1]
            yield partial(_through_relu, below.error, output, 0, grad_input=below.error)
            yield partial(stage.matrix.addmm_, stage.error, below.passed_on.T)
        yield partial(stages[0].matrix.addmm_, stages[0].error, batch.T)
