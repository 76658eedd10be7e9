"""FedAvg (McMahan et al., 2017) in fixed point.

Each owner weights its update and rounds it to 32-bit integers on a common scale. Integer sums
are exact, so the average is the same in any order of arrival, and only one total is ever held.
"""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

# One bit below the limit of int32, which leaves room for every owner's rounding.
_BITS = 30
_FINEST = 2.0**-64


def encode(update: NDArray[np.float32], factor: float) -> bytes:
    return np.rint(update * np.float64(factor)).astype("<i4").tobytes()


class FedAvg:
    """One round's average, given each accepted owner's samples and largest change to a weight."""

    def __init__(
        self, weights: NDArray[np.float32], samples: Mapping[str, int], peaks: Mapping[str, float]
    ) -> None:
        everyone = sum(samples.values())
        shares = {owner: count / everyone for owner, count in samples.items()}
        largest_sum = math.fsum(share * peaks[owner] for owner, share in shares.items())
        self._scale = 2.0 ** (_BITS - math.frexp(max(largest_sum, _FINEST))[1])
        self._weights = weights
        self._total = np.zeros(len(weights), np.int32)
        self.factors = {owner: share * self._scale for owner, share in shares.items()}

    def add(self, integers: bytes) -> None:
        self._total += np.frombuffer(integers, "<i4")

    def result(self) -> NDArray[np.float32]:
        return (self._weights + self._total / self._scale).astype(np.float32)
