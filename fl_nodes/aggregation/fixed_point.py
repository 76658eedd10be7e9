"""The encodings of 32, 16 and 8 bits.

Each is given `parts`: the lengths of the runs of weights that may share a scale, in order. No block
spans two of them.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from fl_nodes.aggregation.codec import Codec, Floats, Integers

_SMALLEST_PEAK = 2.0**-90
_SHORT_BLOCK = 1024


def codec_for(bits: int, parts: Sequence[int]) -> Codec:
    return FullPrecision(parts) if bits == 32 else Quantised(bits, parts)


class _FixedPoint:
    def __init__(self, bits: int, parts: Sequence[int], longest_block: int) -> None:
        self._bits = bits
        self._lengths = np.array(
            [
                min(longest_block, part - start)
                for part in parts
                for start in range(0, part, longest_block)
            ]
        )
        self._starts = self._lengths.cumsum() - self._lengths
        self.size = sum(parts)
        self.blocks = len(self._lengths)
        self.dtype = np.dtype(f"<i{bits // 8}")
        self.model_bytes = self.size * self.dtype.itemsize
        self.scale_bytes = 4 * self.blocks

    def peaks(self, values: Floats) -> NDArray[np.float32]:
        least = np.minimum.reduceat(values, self._starts)
        most = np.maximum.reduceat(values, self._starts)
        return np.maximum(np.abs(least), np.abs(most)).astype("<f4")

    def scales(self, peaks: Floats) -> Floats:
        """Return the powers of two that keep sums with these peaks within half the range.

        The other half is for rounding. At 8 bits the chance that it is not enough is under 1e-9,
        however many add up, and then only for a weight that all have changed by their peak.
        """
        exponents: Integers = np.frexp(np.maximum(peaks, _SMALLEST_PEAK))[1]
        return 2.0 ** (self._bits - 2 - exponents)

    def decode(self, integers: Integers, scales: Floats) -> NDArray[np.float32]:
        return integers.astype(np.float32) / self._per_weight(scales)

    def _per_weight(self, per_block: Floats) -> NDArray[np.float32]:
        return np.repeat(per_block.astype(np.float32), self._lengths)


class FullPrecision(_FixedPoint):
    """32 bits. A model goes as floats, and an update is rounded to the nearest integers."""

    def __init__(self, parts: Sequence[int]) -> None:
        super().__init__(32, parts, longest_block=sum(parts))
        self.packed_scale_bytes = 0

    def pack(self, weights: Floats) -> tuple[bytes, bytes]:
        return weights.astype("<f4").tobytes(), b""

    def unpack(self, weights: bytes, scales: bytes) -> NDArray[np.float32]:
        return np.frombuffer(weights, "<f4")

    def encode(self, update: Floats, factors: Floats, seed: int) -> Integers:
        scaled = self._per_weight(factors)
        scaled *= update
        np.rint(scaled, out=scaled)
        return scaled.astype(self.dtype)


class Quantised(_FixedPoint):
    """Short blocks, and random rounding, so that the many small changes are right on average."""

    def __init__(self, bits: int, parts: Sequence[int]) -> None:
        super().__init__(bits, parts, longest_block=_SHORT_BLOCK)
        self.packed_scale_bytes = self.scale_bytes

    def pack(self, weights: Floats) -> tuple[bytes, bytes]:
        """Nothing is added to a model's integers, so they use the whole range."""
        scales = np.iinfo(self.dtype).max / np.maximum(self.peaks(weights), _SMALLEST_PEAK)
        integers = np.rint(weights * self._per_weight(scales)).astype(self.dtype)
        return integers.tobytes(), scales.astype("<f4").tobytes()

    def unpack(self, weights: bytes, scales: bytes) -> NDArray[np.float32]:
        return self.decode(np.frombuffer(weights, self.dtype), np.frombuffer(scales, "<f4"))

    def encode(self, update: Floats, factors: Floats, seed: int) -> Integers:
        scaled = self._per_weight(factors)
        scaled *= update
        scaled += np.random.default_rng(seed).random(len(update), np.float32)
        np.floor(scaled, out=scaled)
        return scaled.astype(self.dtype)
