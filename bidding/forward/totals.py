"""What a consumer has bought, and the figures by which bidders are compared."""

from dataclasses import dataclass


@dataclass
class Totals:
    """`value` is ζ. A ratio is None while nothing has been bought."""

    value: float
    wins: int = 0
    spent: int = 0
    utility: float = 0.0
    samples: int = 0

    def add(self, price: int, utility: float, samples: int) -> None:
        self.wins += 1
        self.spent += price
        self.utility += utility
        self.samples += samples

    @property
    def revenue(self) -> float:
        return self.value * self.utility

    @property
    def roi(self) -> float | None:
        return self.revenue / self.spent if self.spent else None

    @property
    def price_per_1000_samples(self) -> float | None:
        return 1000 * self.spent / self.samples if self.samples else None
