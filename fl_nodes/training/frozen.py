"""Which of a model's tensors travel, and the frozen rest, which every host has already."""

import functools
import zlib
from collections.abc import Callable, Collection

import torch
from torch import Tensor, nn

from fl_nodes.training.template import are_same, is_shared, tensors_of
from flowbid_core.errors import InputError, RunError


def written_by(action: Callable[[nn.Module], object], model: nn.Module) -> set[str]:
    """Run `action` on a copy of the template, and return the names of what it wrote into."""
    tensors = tensors_of(model)
    shared = {name for name, tensor in tensors.items() if is_shared(tensor)}
    before = {
        name: tensor.detach().clone() for name, tensor in tensors.items() if name not in shared
    }
    action(model)
    after = tensors_of(model)
    changed = {name for name, tensor in before.items() if not are_same(tensor, after[name])}
    return changed | {name for name in shared if not is_shared(after[name])}


def travelling(model: nn.Module, written: Collection[str], with_buffers: bool) -> list[str]:
    """Return the names of what travels: first what is trained, and a tied tensor once.

    `written` is what a pass in training mode changes. `with_buffers` is for a trainer that may keep
    state in a buffer, such as a control variate, which is no larger than all that is trained.
    """
    tensors = tensors_of(model)
    asked = {*written, *_named_in_travels(model, tensors)}
    chosen = {id(x) for name, x in tensors.items() if x.requires_grad or name in asked}
    if with_buffers:
        trainable = sum(p.numel() for p in model.parameters() if p.requires_grad)
        chosen |= {id(buffer) for buffer in model.buffers() if buffer.numel() <= trainable}
    floats = {id(x): name for name, x in tensors.items() if x.is_floating_point()}
    names = [name for key, name in floats.items() if key in chosen]
    return sorted(names, key=lambda name: not tensors[name].requires_grad)


def _named_in_travels(model: nn.Module, names: Collection[str]) -> list[str]:
    travels = getattr(model, "travels", ())
    found = []
    for part in [travels] if isinstance(travels, str) else travels:
        within = [name for name in names if f"{name}.".startswith(f"{part}.")]
        if not within:
            raise InputError(f"training.model: `travels` names {part}, which is not in the model")
        found += within
    return found


class Frozen:
    """The parameters and the buffers of floats that do not travel. Counters are not among them."""

    def __init__(self, template: nn.Module, travelling: Collection[str]) -> None:
        tensors = tensors_of(template)
        travel = {id(tensors[name]) for name in travelling if name in tensors}
        self.tensors: dict[str, Tensor] = {
            name: x
            for name, x in tensors.items()
            if id(x) not in travel and (x.is_floating_point() or isinstance(x, nn.Parameter))
        }
        self._distinct = list({id(x): x for x in self.tensors.values()}.values())
        self.bytes = sum(tensor.nbytes for tensor in self._distinct)

    @functools.cached_property
    def checksum(self) -> int:
        checksum = 0
        for tensor in self._distinct:
            # numpy may write, so it gets a copy, and the tensor stays shared.
            content = tensor.detach().to("cpu", copy=True).reshape(-1).view(torch.uint8)
            checksum = zlib.crc32(content.numpy().data, checksum)
        return checksum

    def require_unchanged(self, model: nn.Module) -> None:
        """Raise RunError if training changed one in this copy, since the change would be lost."""
        tensors = tensors_of(model) if self.tensors else {}
        for name, original in self.tensors.items():
            if not is_shared(tensors[name]) and not are_same(original, tensors[name]):
                raise RunError(
                    f"training.model: training changed {name}, which is frozen and does not "
                    f"travel; if it should, give the model `travels = [{name!r}]`"
                )
