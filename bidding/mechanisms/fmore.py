"""FMore (Zeng, Zhang, Wang and Chu 2020): a multi-dimensional auction of K winners.

docs/mechanisms.md says what could not be checked against the paper.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveInt

from bidding import Auction, Bid, InputError, Merit, Requirements, Tender, hire_until

# With these, both resources count for an owner of the default 500 samples and 2 GHz.
_FREQUENCY_WEIGHTS = {"additive": 30.0, "complementary": 175.0, "cobb-douglas": 0.3}


class FMore(Auction):
    """Scores s(resources) - price, and pays the price. `weights` name a bid's resources.

    Without `winners` (K), it hires until the required samples are held. Each bid in turn wins with
    chance `psi`, which spreads the work over more owners.
    """

    def __init__(
        self,
        scoring: Literal["additive", "complementary", "cobb-douglas"] = "additive",
        weights: dict[str, NonNegativeFloat] | None = None,
        winners: PositiveInt | None = None,
        psi: Annotated[float, Field(ge=0.01, le=1)] = 1.0,
    ) -> None:
        super().__init__(payment="bid")
        if weights is None:
            weights = {"samples": 0.7, "frequency": _FREQUENCY_WEIGHTS[scoring]}
        if not weights:
            raise InputError("market.mechanism.weights: name at least one resource")
        self.scoring = scoring
        self.weights = weights
        self.winners = winners
        self.psi = psi

    def check(self, context: Tender) -> None:
        if context.surcharges and self.psi < 1:
            raise InputError("market.network_weight needs a single pass over the bids, so psi 1")

    def announce(self, context: Tender) -> Mapping[str, float]:
        return {f"{name}_weight": weight for name, weight in self.weights.items()}

    def merit(self, bid: Bid) -> Merit:
        offered = {**bid.attributes, "samples": bid.samples}
        if missing := self.weights.keys() - offered.keys():
            raise ValueError(f"weights name {min(missing)}, which {bid.owner}'s bid does not state")
        pairs = [(weight, offered[name]) for name, weight in self.weights.items()]
        match self.scoring:
            case "additive":
                return Merit(sum(weight * amount for weight, amount in pairs))
            case "complementary":
                return Merit(min(weight * amount for weight, amount in pairs))
            case "cobb-douglas":
                return Merit(math.prod(amount**weight for weight, amount in pairs))

    def hire(
        self,
        bids: Sequence[Bid],
        score: Callable[[Bid], float],
        requirements: Requirements,
        context: Tender,
    ) -> list[str]:
        admit = self.admission(context)
        if self.psi == 1:
            ranked = context.best_first(bids, score, admit)
        else:
            ranked = filter(admit, self._by_chance(list(context.best_first(bids, score)), context))
        if self.winners:
            return [bid.owner for bid in itertools.islice(ranked, self.winners)]
        return hire_until(requirements, ranked)

    def _by_chance(self, ranked: list[Bid], context: Tender) -> Iterator[Bid]:
        """Go down the ranking, and start again from the top with those passed over."""
        while ranked:
            passed = []
            for bid in ranked:
                if context.rng.random() < self.psi:
                    yield bid
                else:
                    passed.append(bid)
            ranked = passed
