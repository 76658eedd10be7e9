"""Seo et al.'s two-tier quality model, as printed. A quality is a fraction, and δ is `ceiling`."""

import math
from collections.abc import Iterable, Mapping, Sequence


def data_quality(samples: float, alpha1: float, alpha2: float) -> float:
    """Eq. 2."""
    return 1 - alpha1 / (1 + alpha2 * samples)


def local_quality(epochs: float, ceiling: float, alpha1: float, alpha2: float) -> float:
    """Eq. 3: the shape of Eq. 2, in local iterations and under a ceiling."""
    return ceiling * data_quality(epochs, alpha1, alpha2)


def global_quality(rounds: float, ceiling: float, beta1: float, beta2: float) -> float:
    """Eq. 4."""
    return ceiling * (1 - beta1 * math.exp(-beta2 * rounds))


def highest_quality(samples: float, share: float, alpha1: float, alpha2: float, k: float) -> float:
    """Eq. 5, where each owner holds `share` of the samples.

    The paper gives Δ only as a table. This is Eq. 2, with split data worth `share**k` as much.
    """
    return data_quality(samples * share**k, alpha1, alpha2)


def crossing(target: float, ceiling: float, beta1: float, beta2: float) -> float:
    """Return where Eq. 4 meets the target, which is at infinity unless its ceiling is above."""
    if ceiling <= target:
        return math.inf
    return math.log(ceiling * beta1 / (ceiling - target)) / beta2 if beta1 > 0 else -math.inf


def minimum_rounds(target: float, ceiling: float, beta1: float, beta2: float) -> int | None:
    """Eq. 20, or None if the target is unreachable."""
    rounds = crossing(target, ceiling, beta1, beta2)
    return None if rounds == math.inf else math.ceil(max(rounds, 1))


def cheapest[Choice](payments: Mapping[Choice, Iterable[float]]) -> Sequence[Choice]:
    """Eq. 21: rank choices by what their rounds up to the target pay. A tie goes to the earlier."""
    return sorted(payments, key=lambda choice: sum(payments[choice]))
