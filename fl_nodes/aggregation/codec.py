"""The interface of an encoding: the form in which a model and its updates cross the network.

An update travels as integers, whose sums are exact in any order, so any host may add them. The
weights are cut into blocks, and each block has a scale of its own. A round has these steps:

1. The consumer sends the model (`pack`), and each winner reads it (`unpack`).
2. Each winner reports the `peaks` of its update, from which the consumer chooses the `scales`.
3. Each winner sends integers (`encode`), and the consumer reads their sum (`decode`).
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from flowbid_core import seeds

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.signedinteger[Any]]

LARGEST = 1e30
"""No number that travels is as large, so that no sum or scale overflows."""


class Codec(Protocol):
    size: int
    """The number of weights."""
    blocks: int
    dtype: np.dtype[Any]
    """The type of an update's integers."""
    model_bytes: int
    """The size of an update, and of a packed model without its scales."""
    scale_bytes: int
    """The size of one number for each block."""
    packed_scale_bytes: int
    """The size of a packed model's scales."""

    def pack(self, weights: Floats) -> tuple[bytes, bytes]:
        """Return a model and its scales."""

    def unpack(self, weights: bytes, scales: bytes) -> NDArray[np.float32]: ...

    def peaks(self, values: Floats) -> NDArray[np.float32]:
        """Return the largest magnitude in each block."""

    def scales(self, peaks: Floats) -> Floats:
        """Return a scale for each block, at which a sum with these peaks does not overflow."""

    def encode(self, update: Floats, factors: Floats, seed: int) -> Integers:
        """Multiply each block by its factor, and round. `seed` is for any random rounding."""

    def decode(self, integers: Integers, scales: Floats) -> NDArray[np.float32]: ...


def can_travel(values: Floats) -> bool:
    """Whether all are finite, and under the limit."""
    return bool(np.abs(values).max() < LARGEST)


def rounding_seed(seed: int, owner: str, round: int) -> int:
    return seeds.derive(seed, "rounding", owner, round)
