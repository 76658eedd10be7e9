"""The cloud provider, from which an owner may rent its CPUs (Seo et al., §III-E and §IV-A).

Spending is the input, and buys a frequency. Frequencies are in GHz.
"""

from collections.abc import Sequence


def total_frequency(epochs: int, frequency: float) -> float:
    """Eq. 9: the frequency allocated over a round, the same in each of its local iterations."""
    return epochs * frequency


def spending_share(frequency: float, total: float, spending: float) -> float:
    """Eq. 13: the part of a round's spending that falls on one local iteration."""
    return frequency / total * spending


def provider_utility(spending: float, unit_cost: float, frequency: float) -> float:
    """Eq. 14: what one local iteration earns the provider, less what its frequency costs."""
    return spending - unit_cost * frequency


def cpu_frequency(spending: float, unit_costs: Sequence[float], cpu: int) -> float:
    """Eq. 15: one CPU's frequency, when all compete for shares of one iteration's spending."""
    rivals = len(unit_costs) - 1
    total = sum(unit_costs)
    return spending * rivals * (total - rivals * unit_costs[cpu]) / total**2


def optimal_frequency(spending: float, unit_costs: Sequence[float]) -> float:
    """Eq. 16: the sum of Eq. 15 over all CPUs."""
    return spending * (len(unit_costs) - 1) / sum(unit_costs)
