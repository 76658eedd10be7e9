"""What a round of training costs an owner, in money, energy and modelled time (Seo et al.)."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat

from bidding import provider
from flowbid_core import seeds
from flowbid_core.settings import Section, Span


def iteration_cost(price_per_joule: float, joules: float) -> float:
    """Eq. 10."""
    return price_per_joule * joules


def energy(capacitance: float, bits: float, cycles_per_bit: float, hertz: float) -> float:
    """Eq. 11: the joules that one pass over the data takes."""
    return capacitance * bits * cycles_per_bit * hertz**2


def energy_cost(epochs: int, price_per_joule: float, joules_per_epoch: float) -> float:
    """Eq. 12, given Eq. 11."""
    return epochs * iteration_cost(price_per_joule, joules_per_epoch)


def profit(won: bool, payment: float, cost: float) -> float:
    """Eq. 17. A rejected winner bears its costs all the same."""
    return payment - cost if won else 0.0


class CostSettings(Section):
    """With `spending`, an owner rents its CPUs. Without, it runs its own and pays for energy."""

    per_sample: Span[NonNegativeFloat] = (0.1, 0.2)
    frequency_ghz: Span[PositiveFloat] = (1.5, 2.5)
    cycles_per_bit: PositiveFloat = 200.0
    capacitance: NonNegativeFloat = 1e-28
    per_joule: NonNegativeFloat = 100.0
    spending: Span[PositiveFloat] | None = None
    cpus: Annotated[int, Field(ge=2, le=1024)] = 4
    per_ghz: PositiveFloat = 10.0


@dataclass(frozen=True)
class Effort:
    cost: float
    joules: float
    seconds: float
    provider_utility: float = 0.0


@dataclass(frozen=True)
class Costs:
    """One owner's private costs. `spending` is for each epoch, if it rents.

    `cores` is the share of its CPU that it may use, which slows it and costs nothing.
    """

    settings: CostSettings
    samples: int
    bits_per_sample: int
    per_sample: float
    frequency_ghz: float
    spending: float | None = None
    cores: float = 1.0

    def effort(self, epochs: int) -> Effort:
        common, ghz = self.settings, self.frequency_ghz
        bits, hertz = self.samples * self.bits_per_sample, ghz * 1e9
        joules = energy(common.capacitance, bits, common.cycles_per_bit, hertz)
        if self.spending is None:
            computing, earned = energy_cost(epochs, common.per_joule, joules), 0.0
        else:
            computing = epochs * self.spending
            share = provider.spending_share(ghz, provider.total_frequency(epochs, ghz), computing)
            earned = epochs * provider.provider_utility(share, common.per_ghz, ghz)
        return Effort(
            cost=self.per_sample * self.samples + computing,
            joules=epochs * joules,
            seconds=epochs * bits * common.cycles_per_bit / hertz / self.cores,
            provider_utility=earned,
        )


def draw_costs(
    settings: CostSettings, seed: int, owner: str, samples: int, bits_per_sample: int
) -> Costs:
    rng = seeds.stream(seed, "costs", owner)
    per_sample, frequency = rng.uniform(*settings.per_sample), rng.uniform(*settings.frequency_ghz)
    if settings.spending is None:
        return Costs(settings, samples, bits_per_sample, per_sample, frequency)
    spending = rng.uniform(*settings.spending)
    rented = provider.optimal_frequency(spending, [settings.per_ghz] * settings.cpus)
    return Costs(settings, samples, bits_per_sample, per_sample, rented, spending)
