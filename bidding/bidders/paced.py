"""flowbid's own bidder: offer for a request the money that would buy as much utility later."""

import math

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from bidding.bidders.bidder import Observation, Request, Terms
from bidding.bidders.estimator import UtilityEstimator
from bidding.bidders.history import Floats, History
from bidding.bidders.plan import SpendingPlan
from bidding.bidders.prices import price_law
from bidding.bidders.supply import PhasedSupply, Supply
from flowbid_core.plugins import Context

_LIVE_PHASES = 20
_LIVE_PATIENCE = 7.0
_LOG_PATIENCE = 2.0
_MOST_STRETCH = 0.7
"""Patience adds no more than this share of the requests left, so it ends with the episode."""
_SHORTEST_PHASE = 5
_LONGEST_BATCH = 50
_ROWS_RELIVED = 3000
_LEAST_UTILITY = 1e-6


class Paced:
    """Learns the supply as it bids, and plans the rest of the episode anew for each request.

    `memory` is in requests. `phases` splits an episode into parts with a supply each. `patience`
    adds that many times √n to the n requests left, since money kept can still be spent. Both
    have larger defaults for a censored history, which is taken to come from a live market.
    `roi_margin` aims that far above the ROI floor, against errors in the estimate.
    """

    _plan: SpendingPlan | None
    _phase: int

    def __init__(
        self,
        memory: PositiveInt = 300,
        phases: PositiveInt | None = None,
        patience: NonNegativeFloat | None = None,
        roi_margin: NonNegativeFloat = 0.05,
    ) -> None:
        self._memory = memory
        self._asked_phases = phases
        self._asked_patience = patience
        self._roi_margin = roi_margin
        self._estimator = UtilityEstimator()
        self._position = 0
        self._credit = 0.0
        """What this episode's wins would let it spend beyond what they cost, under the floor."""

    def fit(self, history: History, terms: Terms, context: Context) -> None:
        self._estimator.fit(history)
        self._terms = terms
        live = history.bid is not None
        # A live market draws lots for a tie, so a bid buys only half of what has its price.
        self._rounding = 0.5 if live else 0.0
        phases = self._asked_phases or (_LIVE_PHASES if live else 1)
        self._phases = max(min(phases, terms.requests // _SHORTEST_PHASE), 1)
        patience = _LIVE_PATIENCE if live else _LOG_PATIENCE
        self._patience = patience if self._asked_patience is None else self._asked_patience
        self._revenue = terms.value * _calibration(history) / (1 + self._roi_margin)
        estimates = self._estimator.predict_all(history)
        known = estimates.any() and (history.won.any() or history.estimate is not None)
        self._unit = float(estimates.mean()) if known else 0.0
        utility = estimates / self._unit if known else np.ones(len(history))
        self._relive(history, np.maximum(utility, _LEAST_UTILITY))

    def bid(self, request: Request, context: Context) -> float:
        terms = self._terms
        self._enter(terms.requests - request.requests_left)
        if request.requests_left == terms.requests:
            self._credit = 0.0
        if self._plan is None:
            self._plan = SpendingPlan(self._supply.rates, self._supply.spending(self._phase))
        utility, later = self._utility(request), request.requests_left - 1 + 1e-9
        horizon = later + min(self._patience * math.sqrt(later), _MOST_STRETCH * later)
        bid = self._plan.worth(utility, request.budget_left, horizon) + self._rounding
        if terms.roi_floor:
            allowed = self._allowed_rate()
            rate = self._plan.highest_rate(allowed, self._credit / horizon)
            # The plan keeps the floor on average, and the last term keeps it after every win.
            bid = min(bid, rate * utility, allowed * utility + self._credit)
        return max(bid, 0.0)

    def observe(self, observation: Observation, context: Context) -> None:
        request, price = observation.request, observation.price
        utility = self._utility(request)
        self._position = self._terms.requests - request.requests_left + 1
        if price is not None and self._terms.roi_floor:
            self._credit += self._allowed_rate() * utility - price
        self._note(utility, math.nan if price is None else price, observation.bid)

    def _utility(self, request: Request) -> float:
        """Return the estimate over a typical one: the history's, or failing that the first."""
        estimate = self._estimator.predict(request)
        self._unit = self._unit or estimate
        return max(estimate / self._unit if estimate else 0, _LEAST_UTILITY)

    def _allowed_rate(self) -> float:
        return self._revenue * self._unit / self._terms.roi_floor

    def _relive(self, history: History, utility: Floats) -> None:
        """Start from the whole history's price law, then go through its latest rows in order."""
        terms = self._terms
        law = price_law(history, terms.max_bid)
        typical = np.quantile(utility, np.arange(0.5, 32) / 32) if len(utility) else np.ones(1)
        self._supply = (
            PhasedSupply(law, typical, self._memory, self._phases, terms.requests)
            if self._phases > 1
            else Supply(law, typical, self._memory)
        )
        self._batch: list[tuple[float, float, float]] = []
        self._plan = None
        self._phase = 0
        for row in range(-min(len(history), _ROWS_RELIVED), 0):
            self._enter((self._position + row) % terms.requests)
            bid = terms.max_bid if history.bid is None else history.bid[row]
            self._note(utility[row], history.price[row], bid)

    def _enter(self, position: int) -> None:
        """Learn from the batch if it is full, or if its phase has ended."""
        phase = position * self._phases // self._terms.requests
        if phase != self._phase or len(self._batch) >= _LONGEST_BATCH:
            self._supply.learn(self._phase, *np.reshape(self._batch, (-1, 3)).T)
            self._batch = []
            self._plan = None
            self._phase = phase

    def _note(self, utility: float, price: float, bid: float) -> None:
        top = self._terms.max_bid
        price = max(price, self._terms.reserve) if price <= top else math.nan
        # What the highest bid allowed cannot buy is not for sale at any rate.
        self._batch.append((utility, price, bid if bid < top else math.inf))


def _calibration(history: History) -> float:
    """Return the true utility in a unit of a log's given estimate, as far as the history tells."""
    known = ~np.isnan(history.utility)
    if history.estimate is None or not history.estimate[known].any():
        return 1.0
    return float(history.utility[known].sum() / history.estimate[known].sum())
