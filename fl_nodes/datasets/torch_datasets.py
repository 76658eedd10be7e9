"""A user's torch `Dataset`, read once into arrays."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fl_nodes.datasets.arrays import MOST_GIB, with_channels_first
from fl_nodes.datasets.dataset import Dataset, Examples, Source
from fl_nodes.datasets.holdout import with_test_set
from fl_nodes.specs import name_of
from flowbid_core.errors import InputError, blamed_on
from flowbid_core.plugins import PluginSpec, Slot, signature_of

_PATHS = "root", "path"
_PARTS: dict[str, tuple[object, object]] = {"train": (True, False), "split": ("train", "test")}


class DatasetSlot(Slot[Source]):
    """A class with no method `load` is taken for a torch `Dataset`, which is built when needed."""

    def resolve(self, spec: PluginSpec) -> PluginSpec:
        if self.attribute(spec, "load", None):
            return super().resolve(spec)
        return spec | {"use": self.named(spec["use"])}

    def create(self, spec: PluginSpec, seed: int = 0) -> Source:
        if self.attribute(spec, "load", None):
            return super().create(spec, seed)
        with blamed_on(self.key, f"load {spec['use']}"):
            cls = self._find(spec["use"])
        if not hasattr(cls, "__getitem__") or not hasattr(cls, "__len__"):
            raise InputError(
                f"{self.key}: {name_of(spec)} has no method load, nor the __len__ and __getitem__ "
                "of a torch Dataset"
            )
        return _TorchClass(cls, spec, super().create)


@dataclass(frozen=True)
class _TorchClass:
    cls: type
    spec: PluginSpec
    build: Callable[[PluginSpec], Any]

    def __hash__(self) -> int:
        return hash((self.cls, json.dumps(self.spec, default=str)))

    @functools.lru_cache(1)  # noqa: B019 - a run asks for its data several times
    def load(self, path: Path | None) -> Dataset:
        """Give `data.path` to a parameter `root`, and build both parts if it has `train`."""
        spec, named = self.spec, signature_of(self.cls).parameters
        if path:
            key = next((key for key in _PATHS if key in named and key not in spec), None)
            if not key:
                raise InputError(f"data.path: {name_of(spec)} has no free parameter root or path")
            spec = spec | {key: str(path)}
        part = next((key for key in _PARTS if key in named and key not in spec), None)
        if not part:
            return _from_parts(self.build(spec))
        return _from_parts(*(self.build(spec | {part: value}) for value in _PARTS[part]))


def as_dataset(loaded: object, name: str) -> Dataset:
    """Take what `load` returned: a Dataset, a torch Dataset, or two for training and testing."""
    if isinstance(loaded, Dataset):
        return loaded
    import torch

    parts = loaded if isinstance(loaded, tuple | list) and len(loaded) == 2 else [loaded]
    if not all(isinstance(part, torch.utils.data.Dataset) for part in parts):
        raise InputError(
            f"data.dataset: {name}.load() must return an fl_nodes.Dataset, a torch Dataset, "
            "or a pair of those for training and testing"
        )
    return _from_parts(*parts)


def _from_parts(train: Any, test: Any = None) -> Dataset:
    if test is None:
        return Dataset(*with_test_set(_read(train)))
    return Dataset(_read(train), _read(test))


def _read(items: Any) -> Examples:
    name = f"data.dataset: {type(items).__name__}"
    if not hasattr(items, "__len__") or not len(items):
        raise InputError(f"{name} must have a length above 0, and a pair (x, y) at each index")
    inputs: list[NDArray[Any]] = []
    labels: list[NDArray[Any]] = []
    for index in range(len(items)):
        item = items[index]
        if not isinstance(item, tuple | list) or len(item) != 2:
            raise InputError(f"{name}[{index}] must be a pair (x, y), not {str(item)[:60]}")
        for arrays, value in zip((inputs, labels), item, strict=True):
            arrays.append(_as_array(value))
            if arrays[-1].shape != arrays[0].shape:
                shapes = f"{arrays[-1].shape}, and the first {arrays[0].shape}"
                raise InputError(f"{name}[{index}] has the shape {shapes}; pad or resize them")
        if not index and inputs[0].nbytes * len(items) > MOST_GIB << 30:
            raise InputError(f"{name} holds over the limit of {MOST_GIB} GiB")
    stacked = np.stack(inputs)
    stacked = stacked[:, None] if stacked.ndim == 1 else with_channels_first(stacked)
    return Examples(stacked, np.stack(labels))


def _as_array(value: Any) -> NDArray[Any]:
    if hasattr(value, "detach"):  # a tensor, perhaps of a type that numpy lacks
        value = (value.float() if value.is_floating_point() else value).numpy(force=True)
    return np.array(value)  # a copy, since a data set may fill one buffer again and again
