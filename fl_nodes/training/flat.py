"""A model's weights as the one flat vector in which they travel.

It holds the trainable parameters, then the statistics and whatever else training may change, all as
32-bit floats. What every host knows already travels as zeros, and so is exact at any width:

- What may well stay constant, such as a mask, travels as its difference from itself.
- An entry that starts infinite, or nearly so, travels as 0 while it stays as it is.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.aggregation.codec import LARGEST
from fl_nodes.training.template import are_same, is_shared
from flowbid_core.errors import InputError


class Layout:
    """`names` are the tensors that travel, the trainable ones first.

    `used` is the template after a pass in training mode, and `rebuild` makes another model.
    `parts` are the lengths of the runs of weights that may share a scale on the wire.
    """

    def __init__(
        self,
        template: nn.Module,
        names: Sequence[str],
        used: nn.Module,
        rebuild: Callable[[], nn.Module],
    ) -> None:
        self.names = list(names)
        tensors = self._tensors_of(template)
        after = used.state_dict()
        fixed = {name: x.detach() for name, x in tensors.items() if not x.requires_grad}
        other = functools.cache(lambda: rebuild().state_dict())
        self.parts = [x.numel() for x in tensors.values() if x.requires_grad]
        self.trainable = sum(self.parts)
        origins = [np.zeros(0, np.float32)]
        for name, tensor in fixed.items():
            is_vector = not isinstance(tensors[name], nn.Parameter) and tensor.squeeze().ndim <= 1
            # Each of a layer's statistics is in the unit of its own column.
            is_statistic = is_vector or not are_same(tensor, after[name])
            self.parts += [1] * tensor.numel() if is_statistic else [tensor.numel()]
            is_constant = not is_statistic and are_same(tensor, other()[name])
            origins.append(_flat(tensor if is_constant else torch.zeros_like(tensor)))
        self.size = sum(self.parts)
        first = self._concatenate(template)[self.trainable :]
        self._origin = np.concatenate(origins)
        self._infinite = np.flatnonzero(~(np.abs(first) < LARGEST))
        self._infinite_values = first[self._infinite]
        self._origin[self._infinite] = 0
        self._is_rounded = any(x.itemsize < 4 for x in tensors.values())
        self._types = [(x.numel(), x.dtype) for x in tensors.values()]

    def flatten(self, model: nn.Module) -> Weights:
        return self._as_sent(self._concatenate(model))

    def assign(self, model: nn.Module, weights: Weights) -> None:
        """Give a model's tensors new memory, which holds the model's own numbers."""
        tensors = self._tensors_of(model)
        for (name, tensor), held in zip(tensors.items(), self._as_held(weights), strict=True):
            if name.endswith("running_var"):
                held.clamp_(min=0)  # rounding for the wire can take one just below
            tensor.data = held.view(tensor.shape).to(tensor.device)

    def difference(self, model: nn.Module, weights: Weights) -> Weights:
        """Return how a model has changed since it was assigned `weights`.

        A 16-bit model rounded them. That is no part of its change, or each round would undo the
        small updates that the consumer has summed.
        """
        if self._is_rounded:
            weights = self._as_sent(np.concatenate([_flat(x) for x in self._as_held(weights)]))
        change = self.flatten(model)
        with np.errstate(all="ignore"):  # the consumer drops what is not finite
            change -= weights
        return change

    def require_finite(self, model: nn.Module) -> None:
        """Raise InputError, which names the tensor, unless a new model's weights can travel."""
        state = model.state_dict()
        ends = np.cumsum([state[name].numel() for name in self.names])
        wrong = np.flatnonzero(~(np.abs(self.flatten(model)) < LARGEST))
        if len(wrong):
            name = self.names[np.searchsorted(ends, wrong[0], side="right")]
            raise InputError(
                f"training.model: {name} starts with numbers that are not finite, which only a "
                "buffer or a frozen parameter may, and at the same places in every new model"
            )

    def _as_sent(self, weights: Weights) -> Weights:
        fixed = weights[self.trainable :]
        found = fixed[self._infinite]
        both_nan = np.isnan(found) & np.isnan(self._infinite_values)
        unchanged = (found == self._infinite_values) | both_nan
        fixed[self._infinite[unchanged]] = 0
        fixed -= self._origin
        return weights

    def _as_held(self, weights: Weights) -> list[Tensor]:
        """Return each tensor's numbers in its own type. Those of 32 bits share one new vector."""
        vector = torch.tensor(weights, dtype=torch.float32)
        fixed = vector.numpy()[self.trainable :]
        fixed += self._origin
        unchanged = fixed[self._infinite] == 0
        fixed[self._infinite[unchanged]] = self._infinite_values[unchanged]
        views = torch.split(vector, [length for length, _ in self._types])
        return [view.to(dtype) for view, (_, dtype) in zip(views, self._types, strict=True)]

    def _tensors_of(self, model: nn.Module) -> dict[str, Tensor]:
        state = model.state_dict(keep_vars=True)
        return {name: state[name] for name in self.names}

    def _concatenate(self, model: nn.Module) -> Weights:
        return np.concatenate([_flat(tensor) for tensor in self._tensors_of(model).values()])


def _flat(tensor: Tensor) -> Weights:
    flat = tensor.detach().reshape(-1)
    # numpy may write, so a tensor that it is given stops being shared.
    return flat.to("cpu", torch.float32, copy=is_shared(flat)).numpy()
