"""The utility estimate that `paced` and the baselines share."""

import numpy as np

from bidding.bidders.bidder import Request
from bidding.bidders.history import Floats, History
from bidding.bidders.regression import Regression

_BLIND = 0.5
"""The estimate before any win: the middle of a market's utilities."""


class UtilityEstimator:
    """A log's given estimate where there is one, or else a regression on the features of wins.

    `mean` is the mean utility of a request, won or not.
    """

    def __init__(self) -> None:
        self.mean = _BLIND
        self._regression = Regression({}, np.array([_BLIND]))

    def fit(self, history: History) -> None:
        known = ~np.isnan(history.utility)
        if not known.any():
            return
        columns = {name: column[known] for name, column in history.features.items()}
        self._regression = Regression(columns, history.utility[known])
        # Wins are a biased sample, so lost rows count too, at their estimate.
        utility = history.utility
        if not known.all():
            utility = np.where(known, utility, self.predict_all(history))
        self.mean = float(utility.mean())

    def predict(self, request: Request) -> float:
        if request.estimate is not None:
            return request.estimate
        return max(self._regression.predict(request.features), 0.0)

    def predict_all(self, history: History) -> Floats:
        if history.estimate is not None:
            return history.estimate
        return np.maximum(self._regression.predict_all(history.features, len(history)), 0.0)
