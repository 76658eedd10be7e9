"""The built-in owner strategies. Under each, an owner that expects a loss stays out."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat

from bidding.quality.equations import local_quality
from bidding.reverse.messages import Bid, Call
from bidding.reverse.outlook import Outlook
from bidding.reverse.strategy import Position
from flowbid_core.plugins import Context

_Epochs = Annotated[int, Field(ge=1, le=10**6)]


@dataclass
class Truthful:
    """Asks the price at which it breaks even."""

    def __post_init__(self) -> None:
        self.outlook = Outlook()

    def bid(self, call: Call, position: Position, context: Context) -> Bid | None:
        self.outlook.update(position)
        price = self.outlook.price(call, position.samples, position.cost, self.markup(position))
        return None if price is None else position.offer(price)

    def markup(self, position: Position) -> float:
        return 0.0


@dataclass
class AdaptiveMargin(Truthful):
    """Asks more after a win and less after a loss, never under cost. So winners take turns."""

    margin: NonNegativeFloat = 0.2
    step: NonNegativeFloat = 0.05

    def markup(self, position: Position) -> float:
        if position.last is not None:
            self.margin = max(0.0, self.margin + (self.step if position.last.won else -self.step))
        return self.margin


class BestEffort:
    """Trains for whichever of `epochs` has the highest utility by Eq. 18 (Seo et al., §V-C).

    It expects the quality of Eq. 3, on a curve that starts at the global model's quality and bends
    by `alpha2`. The curve's ceiling is a guess until the owner has trained, and then fits that.
    """

    def __init__(
        self,
        epochs: Annotated[list[_Epochs], Field(min_length=1)] = [1, 2, 5, 10],  # noqa: B006
        margin: NonNegativeFloat = 0.0,
        ceiling: Annotated[float, Field(gt=0, le=1)] = 0.8,
        alpha2: PositiveFloat = 1.0,
    ) -> None:
        self.epochs = sorted(epochs)  # so that a tie goes to the fewest
        self.margin = margin
        self.ceiling = ceiling
        self.alpha2 = alpha2
        self.outlook = Outlook()
        self._planned = 0.0, 1

    def bid(self, call: Call, position: Position, context: Context) -> Bid | None:
        self.outlook.update(position)
        if position.quality is not None:
            start, epochs = self._planned
            ceiling = position.quality + (position.quality - start) / (self.alpha2 * epochs)
            self.ceiling = min(max(ceiling, 1e-9), 1.0)
        start, asked = call.requirements.quality or 0.0, call.requirements.task.epochs

        def cost(epochs: int) -> float:
            return position.cost + (epochs - asked) * position.cost_per_epoch

        def quality(epochs: int) -> float:
            return local_quality(epochs, self.ceiling, 1 - start / self.ceiling, self.alpha2)

        outlook, samples = self.outlook, position.samples
        best = max(self.epochs, key=lambda m: outlook.utility(call, samples, cost(m), quality(m)))
        self._planned = (start, best)
        outlook.quality = quality(best)
        price = outlook.price(call, samples, cost(best), self.margin)
        return None if price is None else position.offer(price, epochs=best)
