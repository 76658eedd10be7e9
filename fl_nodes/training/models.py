"""The built-in models, and the slot for a user's own. The launcher imports this, but not torch."""

import math
from typing import TYPE_CHECKING, Any

from flowbid_core.errors import InputError, blamed_on
from flowbid_core.plugins import PluginSpec, Slot, signature_of

if TYPE_CHECKING:
    from torch import nn


def mlp(shape: tuple[int, ...], classes: int) -> nn.Module:
    from torch import nn

    from fl_nodes.training.layers import FlattenToFloats

    return nn.Sequential(
        FlattenToFloats(),
        nn.Linear(math.prod(shape), 200),
        nn.ReLU(),
        nn.Linear(200, 200),
        nn.ReLU(),
        nn.Linear(200, classes),
    )


def cnn(shape: tuple[int, ...], classes: int) -> nn.Module:
    from torch import nn

    from fl_nodes.training.layers import ChannelsLast, MaxPool

    if len(shape) != 3 or min(shape[1:]) < 16:
        raise InputError(
            "training.model: cnn takes images as (channels, height, width) of at least 16 by 16, "
            f"and this data's shape is {shape}"
        )
    channels, *sides = shape
    return ChannelsLast(
        nn.Conv2d(channels, 10, kernel_size=5),
        MaxPool(),
        nn.ReLU(),
        nn.Conv2d(10, 20, kernel_size=5),
        MaxPool(),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(20 * math.prod(side // 4 - 3 for side in sides), 50),
        nn.ReLU(),
        nn.Linear(50, classes),
    )


class ModelSlot(Slot["nn.Module"]):
    """A constructor that names `shape` or `classes` is given those of the data."""

    def resolve_for(self, spec: PluginSpec, shape: tuple[int, ...], classes: int) -> PluginSpec:
        """Return `spec` with an absolute path and its defaults. A built-in is not built."""
        use = self.named(spec.get("use", next(iter(self.builtins))))
        spec = {"use": use} | {key: x for key, x in spec.items() if key != "use"}
        if self._is_built_in(spec):
            return spec
        facts = self._facts(spec, shape, classes)
        return {key: x for key, x in self.resolve(spec | facts).items() if key not in facts}

    def build(
        self, spec: PluginSpec, shape: tuple[int, ...], classes: int, seed: int = 0
    ) -> nn.Module:
        if self._is_built_in(spec):
            return self.builtins[spec["use"]](shape, classes)
        return self.create(spec | self._facts(spec, shape, classes), seed)

    def _is_built_in(self, spec: PluginSpec) -> bool:
        if str(spec["use"]) in self.builtins and len(spec) > 1:
            raise InputError(f"{self.key}: {spec['use']} takes no parameters")
        return str(spec["use"]) in self.builtins

    def _facts(self, spec: PluginSpec, shape: tuple[int, ...], classes: int) -> dict[str, Any]:
        use = self.named(spec["use"])
        with blamed_on(self.key, f"load {use}"):
            named = signature_of(self._find(use)).parameters
        facts = {key: x for key, x in {"shape": shape, "classes": classes}.items() if key in named}
        if given := sorted(facts.keys() & spec.keys()):
            raise InputError(f"{self.key}.{given[0]}: cannot be set, as the data decides it")
        return facts


_BUILT_IN: dict[str, Any] = {"mlp": mlp, "cnn": cnn}
MODEL = ModelSlot("training.model", ("forward", "state_dict"), _BUILT_IN)
