"""Turning a data set's examples into the tensors that a model takes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fl_nodes.datasets.dataset import Dataset, Labels
from flowbid_core.errors import blamed_on

_PIECE = 1000  # examples; fixed, so that no score depends on the number of cores


class Tensors(NamedTuple):
    """Examples as a model takes them, which for pixels is at four times the memory."""

    inputs: Tensor
    labels: Tensor


EvaluationSet = Sequence[Tensors]
"""Examples to be scored, in pieces that the cores can share."""


class Preprocessor:
    """Standardises pixels. Other integers become int64, and everything else float32.

    `sample` is a batch of two examples, on which a model can be tried.
    """

    def __init__(self, dataset: Dataset, device: str) -> None:
        self._device = device
        first = np.arange(2) % len(dataset.train.labels)
        with blamed_on("data.dataset", "read an example"):
            inputs = dataset.train.read(first)
            self._scale = dataset.scaling()
            self.sample = self.tensors(inputs, dataset.train.labels[first])
        self.bits_per_sample: int = inputs[0].nbytes * 8

    def tensors(self, inputs: NDArray[Any], labels: Labels) -> Tensors:
        torch.set_num_threads(1)  # the maths libraries keep this setting for each thread
        are_tokens = inputs.dtype.kind in "iu" and not self._scale
        converted = torch.tensor(inputs, dtype=torch.long if are_tokens else torch.float32)
        if self._scale:
            converted.sub_(torch.as_tensor(self._scale.mean))
            converted.div_(torch.as_tensor(self._scale.deviation))
        return Tensors(converted.to(self._device), torch.tensor(labels, device=self._device))

    def evaluation_set(self, inputs: NDArray[Any], labels: Labels) -> EvaluationSet:
        pieces = (slice(start, start + _PIECE) for start in range(0, len(labels), _PIECE))
        return [self.tensors(inputs[piece], labels[piece]) for piece in pieces]
