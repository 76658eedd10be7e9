"""A model's weights as the one flat vector in which they travel.

It holds the trainable parameters, then the frozen ones and the buffers of floats.
"""

import copy
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn

from fl_nodes.learning.aggregators import Weights


def layout_of(model: nn.Module) -> dict[str, Tensor]:
    """Return the tensors that travel, in order, and a tied one once.

    Counters stay behind, as their changes would dwarf the weights' on the wire's common scale.
    """
    state = model.state_dict(keep_vars=True)
    once = {id(tensor): name for name, tensor in state.items() if tensor.is_floating_point()}
    names = sorted(once.values(), key=lambda name: not state[name].requires_grad)
    return {name: state[name] for name in names}


def flatten(model: nn.Module, layout: Iterable[str]) -> Weights:
    state = model.state_dict()
    return torch.cat([state[name].reshape(-1) for name in layout]).to("cpu", torch.float32).numpy()


class FlatCopy:
    """A copy of a model whose tensors are views of one vector."""

    def __init__(self, template: nn.Module) -> None:
        self.model = copy.deepcopy(template)
        layout = layout_of(self.model)
        sizes = [tensor.numel() for tensor in layout.values()]
        self.vector = next(iter(layout.values())).new_empty(sum(sizes))
        for tensor, view in zip(layout.values(), torch.split(self.vector, sizes), strict=True):
            tensor.data = view.view(tensor.shape)
        self._variances = [x for name, x in layout.items() if name.endswith("running_var")]

    def load(self, weights: Weights) -> None:
        if self.vector.is_cpu:
            np.copyto(self.vector.numpy(), weights)
        else:
            self.vector.copy_(torch.tensor(weights))
        for variance in self._variances:
            variance.clamp_(min=0)  # rounding for the wire can take one just below

    def state_dict(self) -> dict[str, Tensor]:
        return self.model.state_dict()
