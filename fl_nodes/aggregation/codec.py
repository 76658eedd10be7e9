"""How weights travel: as integers of 32, 16 or 8 bits, whose sums are exact in any order.

Each block of weights has a scale of its own, and no block spans two tensors. Under 32 bits the
blocks are short, and updates are rounded at random, so that the many small ones are right on
average.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowbid_core import seeds

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.signedinteger[Any]]

LARGEST = 1e30
"""No number that travels is as large, so that no sum or scale overflows."""
_FINEST = 2.0**-90
_BLOCK = 1024


class Codec:
    """`parts` are the lengths of the runs of weights that may share a scale, in order."""

    def __init__(self, bits: int, parts: Sequence[int]) -> None:
        self.bits, self.size = bits, sum(parts)
        self.dtype = np.dtype(f"<i{bits // 8}")
        longest = self.size if bits == 32 else _BLOCK
        lengths = [min(longest, part - at) for part in parts for at in range(0, part, longest)]
        self._lengths = np.array(lengths)
        self._starts = self._lengths.cumsum() - self._lengths
        self.blocks = len(lengths)
        self.scale_bytes = 4 * self.blocks

    def peaks(self, values: Floats) -> NDArray[np.float32]:
        """Return the largest magnitude in each block."""
        least = np.minimum.reduceat(values, self._starts)
        most = np.maximum.reduceat(values, self._starts)
        return np.maximum(np.abs(least), np.abs(most)).astype("<f4")

    def scales(self, peaks: Floats) -> Floats:
        """Return the powers of two that keep sums with these peaks within half the range.

        The other half is for rounding. At 8 bits the chance that it is not enough is under 1e-9,
        however many add up, and then only for a weight that all have changed by their peak.
        """
        exponents: Integers = np.frexp(np.maximum(peaks, _FINEST))[1]
        return 2.0 ** (self.bits - 2 - exponents)

    def encode(self, update: Floats, factors: Floats, seed: int) -> Integers:
        scaled = self._each(factors)
        scaled *= update
        if self.bits == 32:
            np.rint(scaled, out=scaled)
        else:
            scaled += np.random.default_rng(seed).random(len(update), np.float32)
            np.floor(scaled, out=scaled)
        return scaled.astype(self.dtype)

    def decode(self, integers: Integers, scales: Floats) -> NDArray[np.float32]:
        return integers.astype(np.float32) / self._each(scales)

    def pack(self, weights: Floats) -> tuple[bytes, bytes]:
        """Return a model and its scales. Nothing is added to these, so they use the whole range."""
        if self.bits == 32:
            return weights.astype("<f4").tobytes(), b""
        scales = np.iinfo(self.dtype).max / np.maximum(self.peaks(weights), _FINEST)
        integers = np.rint(weights * self._each(scales)).astype(self.dtype)
        return integers.tobytes(), scales.astype("<f4").tobytes()

    def unpack(self, weights: bytes, scales: bytes) -> NDArray[np.float32]:
        if self.bits == 32:
            return np.frombuffer(weights, "<f4")
        return self.decode(np.frombuffer(weights, self.dtype), np.frombuffer(scales, "<f4"))

    def _each(self, per_block: Floats) -> NDArray[np.float32]:
        return np.repeat(per_block.astype(np.float32), self._lengths)


def can_travel(values: Floats) -> bool:
    """Whether all are finite, and under the limit."""
    return bool(np.abs(values).max() < LARGEST)


def rounding_seed(seed: int, owner: str, round: int) -> int:
    return seeds.derive(seed, "rounding", owner, round)
