"""How weights travel: as integers of 32, 16 or 8 bits, whose sums are exact in any order.

Under 32 bits, each block of weights has a scale of its own, and updates are rounded at random so
that the many small ones are right on average.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from flowbid_core import seeds

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.signedinteger[Any]]

_BLOCK = 1024
_FINEST = 2.0**-64


@dataclass(frozen=True)
class Codec:
    bits: int

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(f"<i{self.bits // 8}")

    def blocks(self, weights: int) -> int:
        return 1 if self.bits == 32 else -(-weights // _BLOCK)

    def peaks(self, values: Floats) -> NDArray[np.float32]:
        """Return the largest magnitude in each block."""
        starts = np.arange(self.blocks(len(values))) * _BLOCK
        least, most = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        return np.maximum(np.abs(least), np.abs(most)).astype("<f4")

    def scales(self, peaks: Floats) -> Floats:
        """Return the powers of two that keep sums with these peaks within half the range.

        The other half is for rounding. At 8 bits the chance that it is not enough is under 1e-9,
        however many add up, and then only for a weight that all have changed by their peak.
        """
        exponents: Integers = np.frexp(np.maximum(peaks, _FINEST))[1]
        return 2.0 ** (self.bits - 2 - exponents)

    def encode(self, update: Floats, factors: Floats, seed: int) -> Integers:
        scaled = update * _each(factors, len(update))
        if self.bits == 32:
            np.rint(scaled, out=scaled)
        else:
            scaled += np.random.default_rng(seed).random(len(update), np.float32)
            np.floor(scaled, out=scaled)
        return scaled.astype(self.dtype)

    def decode(self, integers: Integers, scales: Floats) -> NDArray[np.float32]:
        return integers.astype(np.float32) / _each(scales, len(integers))

    def pack(self, weights: Floats) -> tuple[bytes, bytes]:
        """Return a model and its scales. Nothing is added to these, so they use the whole range."""
        if self.bits == 32:
            return weights.astype("<f4").tobytes(), b""
        scales = np.iinfo(self.dtype).max / np.maximum(self.peaks(weights), _FINEST)
        integers = np.rint(weights * _each(scales, len(weights))).astype(self.dtype)
        return integers.tobytes(), scales.astype("<f4").tobytes()

    def unpack(self, weights: bytes, scales: bytes) -> NDArray[np.float32]:
        if self.bits == 32:
            return np.frombuffer(weights, "<f4")
        return self.decode(np.frombuffer(weights, self.dtype), np.frombuffer(scales, "<f4"))


def rounding_seed(seed: int, owner: str, round: int) -> int:
    return seeds.derive(seed, "rounding", owner, round)


def _each(per_block: Floats, weights: int) -> NDArray[np.float32]:
    factors = per_block.astype(np.float32)
    return factors if len(factors) == 1 else np.repeat(factors, _BLOCK)[:weights]
