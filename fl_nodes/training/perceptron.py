"""The built-in perceptron under plain SGD on a CPU, the default workload, without autograd.

A test holds the result to torch.optim.SGD's.
"""

import functools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Generator, Tensor, nn

from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.datasets.dataset import Selection
from fl_nodes.settings import TrainingSettings
from fl_nodes.training.descent import Descent, Standardise
from fl_nodes.training.trainers import batch_sizes, orders
from flowbid_core.messages import Task

_AHEAD = 4  # batches, for which every host keeps room
_CACHE_LINE = 16  # floats; a step is a tenth faster if every row starts on one
_BLOCK = 48  # examples; with AVX-512, scoring is a tenth faster on matrices of so many columns


class Perceptron:
    """Linear layers with a ReLU between each two. `standardise` scales inputs in place."""

    def __init__(self, template: nn.Module, standardise: Standardise) -> None:
        matrices = [_matrix_for(x) for x in template.children() if isinstance(x, nn.Linear)]
        self._layers = [(matrix[:, -1:], matrix[:, :-1]) for matrix in matrices]
        views = [view for bias, weight in self._layers for view in (weight, bias[:, 0])]
        self._state = dict(zip(template.state_dict(), views, strict=True))
        self._parameters = [view.numpy() for view in views]
        self._descent = functools.lru_cache(1)(functools.partial(Descent, matrices, standardise))

    @staticmethod
    def stands_for(training: TrainingSettings) -> bool:
        """Whether these settings ask for just what this does."""
        parameters = dict(training.trainer)
        names = training.model["use"], parameters.pop("use"), training.device
        return names == ("mlp", "sgd", "cpu") and not any(parameters.values())

    def load(self, weights: Weights) -> None:
        for parameter, part in zip(self._parameters, self._cut(weights), strict=True):
            np.copyto(parameter, part)

    def state_dict(self) -> dict[str, Tensor]:
        return self._state

    def change_from(self, weights: Weights) -> Weights:
        update = np.empty_like(weights)
        for operands in zip(self._parameters, self._cut(weights), self._cut(update), strict=True):
            np.subtract(*operands)
        return update

    @torch.inference_mode()
    def train(self, shard: Selection, task: Task, rng: Generator) -> None:
        examples = len(shard.labels)
        sizes = batch_sizes(examples, task.batch_size)
        descent = self._descent(shard.pool.shape[1:], max(sizes), min(len(sizes), _AHEAD))
        for order in orders(examples, task, rng):
            descent.run(shard, order.numpy(), sizes, task.learning_rate)

    @torch.inference_mode()
    def scores(self, blocks: Tensor) -> Tensor:
        """Score inputs that are `in_blocks`, and answer in blocks."""
        *hidden, last = ((b, w.expand(len(blocks), -1, -1)) for b, w in self._layers)
        for layer in hidden:
            blocks = torch.baddbmm(*layer, blocks).relu_()
        return torch.baddbmm(*last, blocks)

    def _cut(self, vector: Weights) -> Iterator[Weights]:
        """Yield a view for each parameter."""
        start = 0
        for parameter in self._parameters:
            yield vector[start : start + parameter.size].reshape(parameter.shape)
            start += parameter.size


def in_blocks(inputs: Tensor) -> Tensor:
    """Return matrices with a column for each example. The last is filled up with zeros."""
    rows = nn.functional.pad(inputs.flatten(1), (0, 0, 0, -len(inputs) % _BLOCK))
    return torch.unflatten(rows, 0, (-1, _BLOCK)).mT.contiguous()


def _matrix_for(layer: nn.Linear) -> Tensor:
    """Return room for the weights and, in a last column, the bias."""
    lines = layer.in_features // _CACHE_LINE + 1
    room = layer.weight.new_empty(layer.out_features, lines * _CACHE_LINE)
    return room[:, : layer.in_features + 1]
