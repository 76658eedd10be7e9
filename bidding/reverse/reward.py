"""Which local models are accepted, and what they earn. A quality is a fraction."""

import math
import statistics
from collections.abc import Sequence


def reward(size: float, quality: float, accepted: bool) -> float:
    """Eq. 6. `size` is the paper's ς, which is proportional to the owner's samples."""
    return size * math.exp(-(1 - quality)) if accepted else 0.0


def reward_threshold(qualities: Sequence[float], beta: float) -> float:
    """Eq. 7: the mean, less `beta` standard deviations of these models as a whole population."""
    return statistics.mean(qualities) - beta * statistics.pstdev(qualities)


def is_accepted(quality: float, threshold: float) -> bool:
    """Eq. 8. Exact ties do occur (two winners at beta 1), and rounding must not decide them."""
    return quality >= threshold or math.isclose(quality, threshold, abs_tol=1e-12)
