"""FedAvg (McMahan et al., 2017) in fixed point.

Each owner weights its update and rounds it to 32-bit integers on a common scale. Integer sums
are exact, so the average is the same in any order of arrival, and only one total is ever held.
"""

import math
from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

# One bit below the limit of int32, which leaves room for all rounding.
_BITS = 30
_FINEST = 2.0**-64


def encode(update: NDArray[np.float32], factor: float) -> bytes:
    scaled = update * np.float32(factor)
    return bytes(np.rint(scaled, out=scaled).astype("<i4").data)


class FedAvg:
    """One round's average, given each accepted owner's samples and largest change to a weight."""

    def __init__(
        self, weights: NDArray[np.float32], samples: Mapping[str, int], peaks: Mapping[str, float]
    ) -> None:
        everyone = sum(samples.values())
        shares = {owner: count / everyone for owner, count in samples.items()}
        largest_sum = math.fsum(share * peaks[owner] for owner, share in shares.items())
        self._scale = _scale_for(largest_sum)
        self._weights = weights
        self._total = np.zeros(len(weights), np.int32)
        self.factors = {owner: share * self._scale for owner, share in shares.items()}

    def add(self, owner: str, integers: bytes) -> None:
        self._total += np.frombuffer(integers, "<i4")

    def result(self) -> NDArray[np.float32]:
        return (self._weights + self._total / self._scale).astype(np.float32)


class KeptApart:
    """Collects each update on a scale of its own, for a consumer that must measure them.

    What it holds of one owner does not depend on who else took part.
    """

    def __init__(
        self, weights: NDArray[np.float32], samples: Mapping[str, int], peaks: Mapping[str, float]
    ) -> None:
        self._weights = weights
        self._samples = samples
        self._updates: dict[str, NDArray[np.float32]] = {}
        self.factors = {owner: _scale_for(peaks[owner]) for owner in samples}

    def add(self, owner: str, integers: bytes) -> None:
        update = np.frombuffer(integers, "<i4").astype(np.float32)
        self._updates[owner] = update / np.float32(self.factors[owner])

    def result(self, coalition: Collection[str] | None = None) -> NDArray[np.float32]:
        """Return the FedAvg of these owners, or of all. It adds in one order, so it repeats."""
        owners = [owner for owner in self._samples if coalition is None or owner in coalition]
        everyone = sum(self._samples[owner] for owner in owners)
        shares = (self._updates[o] * np.float32(self._samples[o] / everyone) for o in owners)
        return sum(shares, self._weights)


Average = FedAvg | KeptApart


def _scale_for(peak: float) -> float:
    """Return the power of two that brings `peak` just under the bits that a sum may use."""
    return 2.0 ** (_BITS - math.frexp(max(peak, _FINEST))[1])
