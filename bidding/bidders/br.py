"""BR-FedBidder (Tang, Yu, Li and Li): spend as much as a target return on investment allows."""

import math
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat

from bidding.bidders.bidder import Request, Terms
from bidding.bidders.br_network import Network
from bidding.bidders.br_strategy import BiddingFunction, Concave, Landscape, Linear, learn
from bidding.bidders.encoding import trainable
from bidding.bidders.history import Floats, History
from bidding.bidders.tuning import Backtest, generator, typical
from flowbid_core.plugins import Context

_SAMPLES = 400


class BrLinear:
    """BR-FedBidder1. `roi_target` (R) is tuned unless it is given, and `penalty` is C.

    A log's given estimate takes the place of the utility head.
    """

    function: ClassVar[BiddingFunction] = Linear()
    winners_only: ClassVar[bool] = False

    def __init__(
        self,
        roi_target: PositiveFloat | None = None,
        penalty: Annotated[float, Field(gt=1)] = 2.0,
    ) -> None:
        self._given = roi_target
        self._penalty = penalty

    def fit(self, history: History, terms: Terms, context: Context) -> None:
        history, rng = trainable(history), generator(context)
        self._network = network = Network(history, terms.max_bid, self.winners_only, rng)
        utility = network.utilities() if history.estimate is None else history.estimate
        backtest = Backtest(history, utility, terms, context)
        mean = typical(float(backtest.utility.mean()))
        rows = np.resize(rng.permutation(len(history)), _SAMPLES if len(history) else 0)
        laws = map(Landscape, network.price_laws(rows))
        samples = list(zip(utility[rows].tolist(), laws, strict=True))

        def train(worths: Floats) -> Floats:
            return learn(self.function, samples, mean, worths, self._penalty)

        if self._given:
            self.roi_target = self._given
        else:
            most = terms.value / terms.roi_floor if terms.roi_floor else math.inf
            level = backtest.best(
                lambda levels: self.function.bid(
                    train(np.minimum(levels / mean, most)), backtest.utility
                )
            )
            self.roi_target = terms.value / min(level / mean, most)
        self.omega = train(np.array(terms.value / self.roi_target))

    def bid(self, request: Request, context: Context) -> float:
        given = request.estimate
        utility = self._network.utility(request.features) if given is None else given
        return float(self.function.bid(self.omega, utility))


class BrConcave(BrLinear):
    """BR-FedBidder2."""

    function = Concave()


class BrWinnersOnly(BrLinear):
    """The paper's ablation, whose network learns from won auctions alone."""

    winners_only = True
