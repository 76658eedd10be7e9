"""Turning labels as people have them into those that a task takes, and back."""

from typing import Any, Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

LabelKind = Literal["classes", "scaled", "numbers", "tokens"]
"""Classes are numbered from 0. Scaled labels and numbers are float32, with a column for each
target, and the former are standardised. Tokens are int64, as the data set gives them."""

_MAX_CLASSES = 100_000


class LabelCoding(Struct, frozen=True):
    """`classes` has each class's own name, and `mean` and `deviation` are by target."""

    kind: LabelKind = "classes"
    classes: tuple[str | int | float | bool, ...] = ()
    mean: tuple[float, ...] = (0.0,)
    deviation: tuple[float, ...] = (1.0,)

    def unscale(self, values: NDArray[Any]) -> NDArray[Any]:
        """Return labels, or a model's guesses at them, in the targets' own units."""
        if self.kind != "scaled":
            return values
        columns = values.reshape(len(values), -1).astype(np.float64)
        return columns * self.deviation + self.mean


def encode(
    labels: NDArray[Any], kind: LabelKind, train: int, dense: bool = False
) -> tuple[NDArray[Any], LabelCoding]:
    """Return labels of that kind, or raise ValueError. The first `train` decide the scaling."""
    if kind == "classes":
        return _number_classes(labels, dense)
    if kind == "tokens":
        if labels.dtype.kind not in "iu" or labels.ndim != 2:
            raise ValueError("must be a row of token numbers for each example")
        return labels.astype(np.int64), LabelCoding(kind)
    numbers = _as_numbers(labels).reshape(len(labels), -1)
    if kind == "numbers":
        return numbers.astype(np.float32), LabelCoding(kind)
    mean = numbers[:train].mean(axis=0)
    deviation = numbers[:train].std(axis=0)
    if not deviation.any():
        raise ValueError("must not be the same in every training example")
    deviation[deviation == 0] = 1
    coding = LabelCoding(kind, mean=tuple(mean.tolist()), deviation=tuple(deviation.tolist()))
    return ((numbers - mean) / deviation).astype(np.float32), coding


def _as_numbers(labels: NDArray[Any]) -> NDArray[np.float64]:
    if labels.dtype.kind not in "biuf":
        text = next((x for x in labels.ravel().tolist() if not _is_number(x)), None)
        if text is not None:
            raise ValueError(f"must be numbers for this task, not text such as {text!r}")
    numbers = labels.astype(np.float64)
    if not np.isfinite(numbers).all():
        raise ValueError("must not be missing (NaN) or infinite")
    return numbers


def _is_number(value: Any) -> bool:
    try:
        float(value)
    except TypeError, ValueError:
        return False
    return True


def _number_classes(labels: NDArray[Any], dense: bool) -> tuple[NDArray[np.int64], LabelCoding]:
    rows = labels.reshape(len(labels), -1)
    if rows.shape[1] > 1:
        return _from_one_hot(rows), LabelCoding(classes=tuple(range(rows.shape[1])))
    labels = _of_one_type(rows[:, 0])
    if (
        not dense
        and labels.dtype.kind in "iu"
        and labels.min() == 0
        and labels.max() < _MAX_CLASSES
    ):
        # These are a model's own numbers already, even if the data lacks a class between them.
        names = np.arange(int(labels.max()) + 1)
    else:
        names, labels = np.unique(labels, return_inverse=True)
    if len(names) < 2:
        raise ValueError("must have more than one class")
    if len(names) > _MAX_CLASSES:
        raise ValueError(f"must have at most {_MAX_CLASSES:,} classes")
    return labels.astype(np.int64), LabelCoding(classes=tuple(names.tolist()))


def _of_one_type(labels: NDArray[Any]) -> NDArray[Any]:
    """Return text, booleans or whole numbers."""
    if labels.dtype.kind == "O":
        values = labels.tolist()
        if any(value is None or value != value for value in values):  # only NaN is not itself
            raise ValueError("must not be missing")
        labels = np.array(values)
    if labels.dtype.kind == "S":
        return np.strings.decode(labels)
    if labels.dtype.kind == "f":
        return _whole(_as_numbers(labels))
    return labels if labels.dtype.kind in "biu" else labels.astype(str)


def _from_one_hot(rows: NDArray[Any]) -> NDArray[np.int64]:
    if not (np.isin(rows, (0, 1)).all() and ((rows == 1).sum(axis=1) == 1).all()):
        raise ValueError(
            f"must be one class for each example or one-hot, not rows of {rows.shape[1]} values; "
            "is training.task right?"
        )
    numbers: NDArray[np.int64] = rows.argmax(axis=1)
    return numbers


def _whole(numbers: NDArray[np.float64]) -> NDArray[np.int64]:
    if len(broken := numbers[numbers != numbers // 1]):
        raise ValueError(
            f"must be classes, not numbers such as {broken[0]:g}; to predict numbers, "
            "set training.task=regression"
        )
    return numbers.astype(np.int64)
