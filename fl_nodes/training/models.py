"""The built-in models, and the slot for a user's own. The launcher imports this, but not torch."""

import inspect
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fl_nodes.specs import name_of
from fl_nodes.training.language_models import lora, lstm
from flowbid_core.errors import InputError, blamed_on, suggest
from flowbid_core.importing import import_file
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

    shape = (1, *shape) if len(shape) == 2 else shape  # grey images may have no channel axis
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
    """A class, or a function that returns a module.

    One that names `shape` or `classes` is given those of the data.
    """

    def resolve_for(self, spec: PluginSpec, shape: tuple[int, ...], classes: int) -> PluginSpec:
        """Return `spec` with an absolute path and its defaults."""
        use = self.named(spec.get("use", next(iter(self.builtins))))
        spec = {"use": use} | {key: x for key, x in spec.items() if key != "use"}
        from_data = self._from_data(spec, shape, classes)
        if len(spec) > 1 and self._parameter_names(use) == from_data.keys():
            raise InputError(f"{self.key}: {name_of(spec)} takes no parameters")
        return {key: x for key, x in self.resolve(spec | from_data).items() if key not in from_data}

    def build(
        self, spec: PluginSpec, shape: tuple[int, ...], classes: int, seed: int = 0
    ) -> nn.Module:
        from torch import nn

        model: object = self.create(spec | self._from_data(spec, shape, classes), seed)
        if not isinstance(model, nn.Module):
            found = "None" if model is None else f"a {type(model).__name__}"
            raise InputError(f"{self.key}: {name_of(spec)} must return an nn.Module, not {found}")
        return model

    def _try(self, spec: PluginSpec) -> None:
        """Building may take long and imports torch, so it is left to the trial on the data."""
        self._constructor(spec)

    def _find_in(self, path: Path, name: str) -> Any:
        members = dict(inspect.getmembers(import_file(path), callable))
        if name not in members:
            hint = suggest(name, members)
            raise InputError(f"{self.key}: {path} has no class or function {name}; {hint}")
        if inspect.isclass(members[name]):
            return super()._find_in(path, name)
        if hasattr(members[name], "state_dict"):
            raise InputError(
                f"{self.key}: {name} is built already; name a class or a function that builds it"
            )
        return members[name]

    def _parameter_names(self, use: str) -> set[str]:
        with blamed_on(self.key, f"load {use}"):
            return set(signature_of(self._find(use)).parameters)

    def _from_data(self, spec: PluginSpec, shape: tuple[int, ...], classes: int) -> dict[str, Any]:
        named = self._parameter_names(self.named(spec["use"]))
        known = {"shape": shape, "classes": classes}
        from_data = {key: x for key, x in known.items() if key in named}
        if given := sorted(from_data.keys() & spec.keys()):
            raise InputError(f"{self.key}.{given[0]}: cannot be set, as the data decides it")
        return from_data


FOR_IMAGES = "mlp", "cnn"
"""They fit every built-in set of images, so the launcher need not import torch to try them."""
_BUILT_IN: dict[str, Any] = {"mlp": mlp, "cnn": cnn, "lstm": lstm, "lora": lora}
MODEL = ModelSlot("training.model", ("forward", "state_dict"), _BUILT_IN)
