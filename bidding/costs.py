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
    """Eq. 17. A rejected winner still has its costs."""
    return payment - cost if won else 0.0


class CostSettings(Section):
    """With `spending`, an owner rents its CPUs. Without, it runs its own and pays for energy."""

    per_sample: Span[NonNegativeFloat] = Field(
        default=(0.1, 0.2), description="What using one sample costs its owner in a round: gamma."
    )
    frequency_ghz: Span[PositiveFloat] = Field(
        default=(1.5, 2.5), description="The owner's modelled CPU: f."
    )
    cycles_per_bit: PositiveFloat = Field(
        default=200.0,
        description="CPU cycles for one bit of data: X of Seo et al.'s Eq. 11. A sample is 6,272 "
        "bits.",
    )
    capacitance: NonNegativeFloat = Field(
        default=1e-28, description="The CPU's capacitance: k of Eq. 11."
    )
    per_joule: NonNegativeFloat = Field(
        default=100.0, description="The price of energy: mu of Eq. 12."
    )
    spending: Span[PositiveFloat] | None = Field(
        default=None,
        description="What an owner pays the cloud provider for each epoch. It replaces "
        "`frequency_ghz` and `per_joule`.",
    )
    cpus: Annotated[int, Field(ge=2, le=1024)] = Field(
        default=4, description="The CPUs that an owner rents: U of Eq. 16."
    )
    per_ghz: PositiveFloat = Field(
        default=10.0, description="What one GHz costs the provider for one epoch: gamma of Eq. 14."
    )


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
        common = self.settings
        ghz = self.frequency_ghz
        hertz = ghz * 1e9
        bits = self.samples * self.bits_per_sample
        joules = energy(common.capacitance, bits, common.cycles_per_bit, hertz)
        if self.spending is None:
            computing = energy_cost(epochs, common.per_joule, joules)
            earned = 0.0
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
    per_sample = rng.uniform(*settings.per_sample)
    frequency = rng.uniform(*settings.frequency_ghz)
    if settings.spending is None:
        return Costs(settings, samples, bits_per_sample, per_sample, frequency)
    spending = rng.uniform(*settings.spending)
    rented = provider.optimal_frequency(spending, [settings.per_ghz] * settings.cpus)
    return Costs(settings, samples, bits_per_sample, per_sample, rented, spending)
