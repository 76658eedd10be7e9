"""What was done to a data set's inputs and labels, so that it can be done to new inputs too."""

import math
from typing import Any, Literal, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from fl_nodes.datasets.columns import TableEncoder
from fl_nodes.datasets.dataset import Dataset
from fl_nodes.datasets.labels import LabelCoding
from fl_nodes.datasets.text_encoding import TextEncoding
from flowbid_core.errors import InputError


class Preparation(Struct, frozen=True):
    """A model takes `inputs` of this `shape`, and has `classes` outputs.

    Pixels become (x - `mean`) / `deviation`, with one of each or one for each channel.
    """

    shape: tuple[int, ...]
    classes: int
    inputs: Literal["pixels", "integers", "floats"]
    labels: LabelCoding
    mean: tuple[float, ...] = (0.0,)
    deviation: tuple[float, ...] = (1.0,)
    encoder: TableEncoder | TextEncoding | None = None

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        common = dataset.shape, dataset.classes
        if scale := dataset.scaling():
            mean = tuple(np.ravel(scale.mean).tolist())
            deviation = tuple(np.ravel(scale.deviation).tolist())
            return cls(*common, "pixels", dataset.coding, mean, deviation)
        are_whole = dataset.train.read(np.arange(1)).dtype.kind in "iu"
        inputs: Literal["integers", "floats"] = "integers" if are_whole else "floats"
        return cls(*common, inputs, dataset.coding, encoder=dataset.encoder)

    def apply(self, raw: Any) -> NDArray[Any]:
        """Return a batch for the model, from inputs in the form that the data set had them."""
        if isinstance(self.encoder, TableEncoder):
            return self.encoder.encode(raw)
        values = np.asarray(raw)
        if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
            raise InputError("the inputs must be numbers, and none may be missing or infinite")
        batch = self._shaped(values)
        if self.inputs == "integers":
            if (batch != batch // 1).any():
                raise InputError("the model was trained on whole numbers, and these are not")
            return batch.astype(np.int64)
        if self.inputs == "floats":
            return batch.astype(np.float32)
        _require_raw_pixels(batch)
        by_channel = (-1, *[1] * (len(self.shape) - 1))
        mean = np.array(self.mean, np.float32).reshape(by_channel)
        deviation = np.array(self.deviation, np.float32).reshape(by_channel)
        scaled: NDArray[np.float32] = (batch.astype(np.float32) - mean) / deviation
        return scaled

    def _shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        """One example or many. An image may have its channels last, or if it is grey, none."""
        shape = self.shape
        for batch in values, values[None]:
            given = batch.shape[1:]
            if batch.ndim and (given == shape or (1, *given) == shape):
                return batch.reshape(-1, *shape)
            if len(shape) == 3 and given == (*shape[1:], shape[0]):
                return batch.transpose(0, 3, 1, 2)
            if shape[0] == 1 and given == (math.prod(shape),):
                return batch.reshape(-1, *shape)
        raise InputError(f"an input must have the shape {shape}, and these have {values.shape}")


def _require_raw_pixels(pixels: NDArray[Any]) -> None:
    if not pixels.size:
        return
    low, high = pixels.min(), pixels.max()
    if low < 0 or high > 255 or (pixels.dtype.kind in "bf" and 0 < high <= 1):
        raise InputError(
            f"pixels must be from 0 to 255, and these are from {low:g} to {high:g}; "
            "give them as they are stored, since the run's own scaling is applied to them"
        )
