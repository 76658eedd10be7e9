"""A model's weights as the one flat vector in which they travel.

It holds the trainable parameters, then the frozen ones and the buffers of floats. Counters stay
behind. What every host knows already travels as zeros, and so is exact at any width:

- A constant, such as a mask or a table of positions, travels as its difference from itself.
- An entry that starts infinite, or nearly so, travels as 0 while it stays as it is.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from fl_nodes.aggregation.aggregators import Weights
from fl_nodes.aggregation.codec import LARGEST
from flowbid_core.errors import InputError


def tensors_of(model: nn.Module) -> dict[str, Tensor]:
    """Return the tensors that travel, in order, and a tied one once."""
    state = model.state_dict(keep_vars=True)
    once = {id(tensor): name for name, tensor in state.items() if tensor.is_floating_point()}
    names = sorted(once.values(), key=lambda name: not state[name].requires_grad)
    return {name: state[name] for name in names}


class Layout:
    """`used` is the template after a pass in training mode, and `rebuild` makes another model.

    `parts` are the lengths of the runs of weights that may share a scale on the wire.
    """

    def __init__(
        self, template: nn.Module, used: nn.Module, rebuild: Callable[[], nn.Module]
    ) -> None:
        tensors = tensors_of(template)
        after = used.state_dict()
        fixed = {name: x.detach() for name, x in tensors.items() if not x.requires_grad}
        other = rebuild().state_dict() if fixed else {}
        self.names = list(tensors)
        self.parts = [x.numel() for x in tensors.values() if x.requires_grad]
        self.trainable = sum(self.parts)
        origins = [np.zeros(0, np.float32)]
        for name, tensor in fixed.items():
            is_vector = not isinstance(tensors[name], nn.Parameter) and tensor.squeeze().ndim <= 1
            # Each of a layer's statistics is in the unit of its own column.
            is_statistic = is_vector or not _same(tensor, after[name])
            self.parts += [1] * tensor.numel() if is_statistic else [tensor.numel()]
            is_constant = not is_statistic and _same(tensor, other[name])
            origins.append(_flat(tensor if is_constant else torch.zeros_like(tensor)))
        self.size = sum(self.parts)
        first = self._concatenate(template)[self.trainable :]
        self._origin = np.concatenate(origins)
        self._infinite = np.flatnonzero(~(np.abs(first) < LARGEST))
        self._infinite_values = first[self._infinite]
        self._origin[self._infinite] = 0

    def flatten(self, model: nn.Module) -> Weights:
        weights = self._concatenate(model)
        fixed = weights[self.trainable :]
        found = fixed[self._infinite]
        both_nan = np.isnan(found) & np.isnan(self._infinite_values)
        unchanged = (found == self._infinite_values) | both_nan
        fixed[self._infinite[unchanged]] = 0
        fixed -= self._origin
        return weights

    def assign(self, model: nn.Module, weights: Weights) -> None:
        """Make a model's tensors views of one new vector, which holds the model's own numbers."""
        tensors = tensors_of(model)
        vector = torch.tensor(weights, dtype=torch.float32)
        fixed = vector.numpy()[self.trainable :]
        fixed += self._origin
        unchanged = fixed[self._infinite] == 0
        fixed[self._infinite[unchanged]] = self._infinite_values[unchanged]
        vector = vector.to(tensors[self.names[0]].device)
        views = torch.split(vector, [tensor.numel() for tensor in tensors.values()])
        for (name, tensor), view in zip(tensors.items(), views, strict=True):
            if name.endswith("running_var"):
                view.clamp_(min=0)  # rounding for the wire can take one just below
            tensor.data = view.view(tensor.shape)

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

    def _concatenate(self, model: nn.Module) -> Weights:
        state = model.state_dict()
        return np.concatenate([_flat(state[name]) for name in self.names])


def _flat(tensor: Tensor) -> Weights:
    return tensor.detach().reshape(-1).to("cpu", torch.float32).numpy()


def _same(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and torch.allclose(a, b, rtol=0, atol=0, equal_nan=True)
