"""Copies of a model that cost no memory for its frozen part.

A copy's tensors are copy-on-write: they share the template's memory until something writes into
them. So no job can change what another one sees, and a write can be found at no cost.
"""

import copy
import gc
from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves


class Template:
    """`rebuild` makes the same model again. It is for one that `deepcopy` cannot copy."""

    def __init__(self, model: nn.Module, rebuild: Callable[[], nn.Module]) -> None:
        self.model = model
        self._rebuild = rebuild
        self._tensors = [x for x in (*model.parameters(), *model.buffers()) if is_dense(x)]
        for tensor in self._tensors:
            # Memory that belongs to numpy or to a file cannot be shared in this way.
            tensor.data = tensor.detach().clone()._lazy_clone()
        self._can_copy = not _has_closure_over_itself(model)
        try:
            self._deepcopy()
        except Exception:  # whatever it holds that cannot be copied, such as a lock
            self._can_copy = False

    def copy(self) -> nn.Module:
        return self._deepcopy() if self._can_copy else self._rebuild()

    def _deepcopy(self) -> nn.Module:
        copies: dict[int, Any] = {id(tensor): _shared(tensor) for tensor in self._tensors}
        return copy.deepcopy(self.model, copies)


def is_dense(value: object) -> bool:
    return isinstance(value, Tensor) and value.layout == torch.strided and not value.is_quantized


def is_shared(tensor: Tensor) -> bool:
    """Whether nothing has written into this tensor of a copy."""
    return torch._C._is_cow_tensor(tensor)


def tensors_of(model: nn.Module) -> dict[str, Tensor]:
    """Return the tensors of a model's state dict. A tied one has several names."""
    return {name: x for name, x in model.state_dict(keep_vars=True).items() if is_dense(x)}


def are_same(a: Tensor, b: Tensor) -> bool:
    a, b = a.detach(), b.detach().to(a.device, a.dtype)
    if a.shape != b.shape:
        return False
    return torch.equal(a, b) or torch.allclose(a, b, rtol=0, atol=0, equal_nan=True)


def _shared(tensor: Tensor) -> Tensor:
    clone = tensor.detach()._lazy_clone()
    if isinstance(tensor, nn.Parameter):
        return type(tensor)(clone, tensor.requires_grad)
    return clone.requires_grad_(tensor.requires_grad)


def _has_closure_over_itself(model: nn.Module) -> bool:
    """In a deep copy, a hook or a lambda that mentions `self` would still use the original."""
    parts = {id(part) for part in (*model.modules(), *model.parameters())}
    attributes = tree_leaves([vars(module) for module in model.modules()])
    functions = (x for x in attributes if isinstance(x, FunctionType))
    cells = [cell for function in functions for cell in function.__closure__ or ()]
    return any(id(value) in parts for value in gc.get_referents(*cells))
