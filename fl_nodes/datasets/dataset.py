"""A data set in memory, or ready to be read."""

import dataclasses
import hashlib
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from fl_nodes.datasets.columns import TableEncoder
from fl_nodes.datasets.labels import LabelCoding, LabelKind, encode
from fl_nodes.datasets.text_encoding import TextEncoding
from flowbid_core import randomness
from flowbid_core.errors import InputError

Indices = NDArray[np.int64]
Labels = NDArray[Any]

_MEASURED_EXAMPLES = 2000
_DIGESTED_NUMBERS = 2**22  # at a time


class Rows(Protocol):
    """An array with a row for each example, or something that reads those rows when asked."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, picked: Indices, /) -> NDArray[Any]: ...


@dataclass(frozen=True)
class Examples:
    """Inputs and labels, with a row for each example. Images have their channels first.

    `owners` names the real client that each example comes from, if that is known.
    """

    inputs: Rows
    labels: Labels
    owners: NDArray[Any] | None = None

    def __post_init__(self) -> None:
        # A table's brackets would choose columns, and a list's would fail.
        if hasattr(self.inputs, "__array__") or not hasattr(self.inputs, "shape"):
            object.__setattr__(self, "inputs", np.asarray(self.inputs))
        labels = np.asarray(self.labels)
        shape = tuple(self.inputs.shape)
        if not labels.ndim or not len(labels) or len(shape) < 2 or shape[0] != len(labels):
            raise ValueError(f"inputs of shape {shape} do not fit labels of shape {labels.shape}")
        object.__setattr__(self, "labels", labels)
        if self.owners is not None:
            owners = np.asarray(self.owners)
            if owners.shape != labels.shape[:1]:
                raise ValueError(f"owners of shape {owners.shape} do not fit {shape[0]} examples")
            object.__setattr__(self, "owners", owners)

    def read(self, picked: Indices | None = None) -> NDArray[Any]:
        """Return these inputs, or all."""
        with randomness.seeded(0):  # for a user's reader that augments
            inputs = self.inputs[np.arange(len(self.labels)) if picked is None else picked]
        if inputs.dtype.kind not in "biuf":
            raise ValueError(f"inputs must be numbers, not {inputs.dtype}")
        if inputs.dtype.kind == "f" and not np.isfinite(inputs).all():
            raise ValueError("an input is missing (NaN) or infinite")
        return inputs


class Selection(NamedTuple):
    """Examples whose inputs are these `rows` of a `pool` that many share."""

    pool: NDArray[Any]
    rows: Indices
    labels: Labels


@dataclass(frozen=True)
class Scale:
    """The mean and the standard deviation of pixels: one of each, or one for each channel."""

    mean: float | NDArray[np.float32]
    deviation: float | NDArray[np.float32]


@dataclass(frozen=True)
class Dataset:
    """Inputs of type uint8 are pixels, and are standardised. Others reach the model as they are.

    `target` is what errors call the labels. `coding` says how `encoded` has changed them.
    With `dense`, classes that are numbers are renumbered without gaps. `encoder` made the inputs
    from a table's rows, or from text.
    """

    train: Examples
    test: Examples
    scale: Scale | None = None
    target: str = "the labels"
    coding: LabelCoding = dataclasses.field(default_factory=LabelCoding)
    dense: bool = False
    encoder: TableEncoder | TextEncoding | None = None

    def __post_init__(self) -> None:
        other = tuple(self.test.inputs.shape[1:])
        if other != self.shape:
            raise ValueError(f"a training input has the shape {self.shape}, a test input {other}")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.train.inputs.shape[1:])

    @property
    def classes(self) -> int:
        """How many outputs a model needs: one for each class, token or target."""
        if self.coding.kind in ("scaled", "numbers"):
            return int(self.train.labels.shape[1])
        if isinstance(self.encoder, TextEncoding):
            return self.encoder.size
        if self.coding.classes:
            return len(self.coding.classes)
        return int(max(self.train.labels.max(), self.test.labels.max())) + 1

    def encoded(self, kind: LabelKind) -> Self:
        """Return this data set with the labels that a task takes."""
        count = len(self.train.labels)
        try:
            given = np.concatenate([self.train.labels, self.test.labels])
            labels, coding = encode(given, kind, count, self.dense)
        except ValueError as error:
            raise InputError(f"data.dataset: {self.target} {error}") from None
        return dataclasses.replace(
            self,
            train=dataclasses.replace(self.train, labels=labels[:count]),
            test=dataclasses.replace(self.test, labels=labels[count:]),
            coding=coding,
        )

    def digest(self) -> str:
        """Return a digest of every example, wherever they were read from."""
        digest = hashlib.sha256(repr((self.shape, self.scale)).encode())
        step = max(_DIGESTED_NUMBERS // math.prod(self.shape), 1)
        for examples in self.train, self.test:
            count = len(examples.labels)
            digest.update(_bytes_of(examples.labels))
            if examples.owners is not None:
                digest.update(_bytes_of(examples.owners))
            with randomness.seeded(0):
                for first in range(0, count, step):
                    rows = examples.inputs[np.arange(first, min(first + step, count))]
                    digest.update(np.ascontiguousarray(rows).data)
        return digest.hexdigest()

    def scaling(self) -> Scale | None:
        """Return how the inputs are standardised, if they are pixels."""
        if self.scale or self.train.read(np.arange(1)).dtype != np.uint8:
            return self.scale
        return self.measure()

    def measure(self) -> Scale:
        """Return the scale of training examples taken at even steps, whatever the seed."""
        count = len(self.train.labels)
        pixels = self.train.read(np.arange(0, count, math.ceil(count / _MEASURED_EXAMPLES)))
        axes = (0, 2, 3) if pixels.ndim == 4 else None
        mean = pixels.mean(axes, keepdims=True)
        deviation = pixels.std(axes, keepdims=True)
        return Scale(mean.astype(np.float32), np.maximum(deviation, 1).astype(np.float32))


def _bytes_of(labels: Labels) -> bytes:
    if labels.dtype.kind in "biuf" and (labels == labels // 1).all():
        return labels.astype(np.int64).tobytes()
    return repr(labels.tolist()).encode()


class Source(Protocol):
    """The plug-in `data.dataset`."""

    def load(self, path: Path | None) -> Dataset:
        """Return the same data on every call. `path` is the scenario's `data.path`."""
