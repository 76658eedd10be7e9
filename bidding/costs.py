"""What a round of training costs an owner, in money, energy and modelled time (Seo et al.)."""

from dataclasses import dataclass

from pydantic import NonNegativeFloat, PositiveFloat

from flowbid_core import seeds
from flowbid_core.settings import Section, Span


def energy(capacitance: float, bits: float, cycles_per_bit: float, hertz: float) -> float:
    """Eq. 11: the joules that one pass over the data takes."""
    return capacitance * bits * cycles_per_bit * hertz**2


def energy_cost(epochs: int, price_per_joule: float, joules_per_epoch: float) -> float:
    """Eq. 12, given Eq. 11."""
    return epochs * price_per_joule * joules_per_epoch


def profit(won: bool, payment: float, cost: float) -> float:
    """Eq. 17. A rejected winner bears its costs all the same."""
    return payment - cost if won else 0.0


class CostSettings(Section):
    per_sample: Span[NonNegativeFloat] = (0.1, 0.2)
    frequency_ghz: Span[PositiveFloat] = (1.5, 2.5)
    cycles_per_bit: PositiveFloat = 200.0
    capacitance: NonNegativeFloat = 1e-28
    per_joule: NonNegativeFloat = 100.0


@dataclass(frozen=True)
class Effort:
    cost: float
    joules: float
    seconds: float


@dataclass(frozen=True)
class Costs:
    """One owner's private costs."""

    settings: CostSettings
    samples: int
    bits_per_sample: int
    per_sample: float
    frequency_ghz: float

    def effort(self, epochs: int) -> Effort:
        common = self.settings
        bits, hertz = self.samples * self.bits_per_sample, self.frequency_ghz * 1e9
        joules = energy(common.capacitance, bits, common.cycles_per_bit, hertz)
        return Effort(
            cost=self.per_sample * self.samples + energy_cost(epochs, common.per_joule, joules),
            joules=epochs * joules,
            seconds=epochs * bits * common.cycles_per_bit / hertz,
        )


def draw_costs(
    settings: CostSettings, seed: int, owner: str, samples: int, bits_per_sample: int
) -> Costs:
    rng = seeds.stream(seed, "costs", owner)
    per_sample, frequency = rng.uniform(*settings.per_sample), rng.uniform(*settings.frequency_ghz)
    return Costs(settings, samples, bits_per_sample, per_sample, frequency)
