"""What a market sells at each price per unit of utility, learnt from censored auctions.

Utility is counted in units of a mean request's, and a rate is a price over such a utility. A bid
shows whether its request sold at each rate that it reached, and nothing about those beyond. So the
model is Kaplan and Meier's, over rates, and assumes nothing of how price and utility go together.

It keeps three tallies for each rate: requests still unsold there, those that sold, and their cost.
"""

import numpy as np

from bidding.bidders.history import Floats

_BINS = 128
_PRIOR_WEIGHT = 10.0
_NEIGHBOUR_WEIGHT = 0.3
_EPISODES_REMEMBERED = 3


class Supply:
    """Expects the market to go on as in the last `memory` bids that reached each rate."""

    def __init__(self, law: Floats, utilities: Floats, memory: int) -> None:
        """Start from prices of `law` that have nothing to do with `utilities`."""
        self.rates: Floats = np.geomspace(0.02, 50 * len(law), _BINS)
        prices = np.arange(len(law))
        bins = self.rates.searchsorted(prices / utilities[:, None]).ravel()
        sold, paid = (
            np.bincount(bins, np.tile(mass, len(utilities)), _BINS + 1)
            for mass in (law, law * prices)
        )
        prior = np.array([np.cumsum(sold[::-1])[::-1] + 1e-9, sold, paid])[:, :_BINS]
        self._recent: Floats = _PRIOR_WEIGHT * prior / prior[0]
        self._memory = memory

    def learn(self, phase: int, utility: Floats, price: Floats, reach: Floats) -> None:
        """Take in auctions of one phase. Each shows its price only if that is below its `reach`.

        A tie is left out, won or lost, which keeps the estimate fair under any tie rule.
        """
        reached = self.rates.searchsorted(reach / utility)
        sold_at = self.rates.searchsorted(price / utility)  # a lost auction's NaN sorts last
        sold = sold_at < reached
        leaving = np.bincount(np.minimum(sold_at + 1, reached), minlength=_BINS)
        tallies = (
            len(price) - leaving.cumsum()[:_BINS],
            np.bincount(sold_at[sold], minlength=_BINS),
            np.bincount(sold_at[sold], price[sold], _BINS),
        )
        self._add(phase, np.array(tallies, float))

    def spending(self, phase: int) -> Floats:
        """Return what each rate adds to the mean cost of a request, from `phase` to the end."""
        return _spending(self._recent)

    def _add(self, phase: int, tallies: Floats) -> None:
        _remember(self._recent, tallies, self._memory)


class PhasedSupply(Supply):
    """Expects each phase of an episode to go as it did before, as when rivals run out of money.

    It is hopeful about a phase and rate that few bids reached. A bidder that assumed the worst of
    them would spend early, have nothing left to bid with later, and so never learn better.
    """

    def __init__(
        self, law: Floats, utilities: Floats, memory: int, phases: int, requests: int
    ) -> None:
        super().__init__(law, utilities, memory)
        self._by_phase = np.zeros((3, phases, _BINS))
        self._phase_memory = _EPISODES_REMEMBERED * requests / phases
        order = np.arange(phases)
        self._nearness = _NEIGHBOUR_WEIGHT ** np.abs(order[:, None] - order)
        # The hope is that half of what is unsold goes each time that the rate doubles.
        sold = np.where(self.rates >= 1, np.log(self.rates[1] / self.rates[0]), 0.0)
        self._hope = np.array([np.ones(_BINS), sold, sold * self.rates])

    def spending(self, phase: int) -> Floats:
        prior = np.maximum(self._recent / self._recent[0], self._hope)
        # The prior counts for one bid.
        ahead = _spending(self._nearness[phase:] @ self._by_phase + prior[:, None])
        # On average, half of the current phase has passed.
        mean: Floats = (ahead.sum(axis=0) - ahead[0] / 2) / (len(ahead) - 0.5)
        return mean

    def _add(self, phase: int, tallies: Floats) -> None:
        super()._add(phase, tallies)
        _remember(self._by_phase[:, phase], tallies, self._phase_memory)


def _spending(tallies: Floats) -> Floats:
    offered, sold, paid = tallies
    unsold = np.ones_like(offered)
    unsold[..., 1:] = np.cumprod(1 - sold / offered, axis=-1)[..., :-1]
    spending: Floats = unsold * paid / offered
    return spending


def _remember(tallies: Floats, new: Floats, memory: float) -> None:
    """Old news of a rate fades only as new comes in, so a rate out of reach keeps its last."""
    tallies += new
    tallies *= memory / np.maximum(tallies[0], memory)
