"""The most that any bidder could have won, knowing every price and utility beforehand."""

import numpy as np
from numpy.typing import NDArray

from bidding.bidders.bidder import Terms
from bidding.bidders.history import Floats


def optimum(worth: Floats, price: Floats, terms: Terms) -> float:
    """Sum each episode's best `worth` within the budget and `max_bid`. No ROI floor applies."""
    cost = np.maximum(price, terms.reserve)
    worth = np.where(cost <= terms.max_bid, worth, 0)
    episodes = (slice(at, at + terms.requests) for at in range(0, len(cost), terms.requests))
    return sum(knapsack(worth[episode], cost[episode], terms.budget) for episode in episodes)


def knapsack(worth: Floats, cost: Floats, budget: int) -> float:
    """Solve the 0/1 knapsack exactly, for whole costs."""
    free = float(worth[cost == 0].sum())
    useful = (worth > 0) & (cost > 0) & (cost <= budget)
    order = np.argsort(cost[useful] / worth[useful], kind="stable")
    worth, cost = worth[useful][order], cost[useful][order]
    fitting = int(np.searchsorted(np.cumsum(cost), budget, side="right"))
    greedy = float(worth[:fitting].sum())
    if fitting == len(cost):
        return free + greedy
    rate = worth[fitting] / cost[fitting]
    gap = rate * (budget - cost[:fitting].sum()) + 1e-9 * worth[fitting]
    chosen = np.arange(len(cost)) < fitting
    unsettled = _unsettled(np.abs(worth - rate * cost), np.where(chosen, -cost, cost), gap)
    taken = chosen & ~unsettled
    best = np.zeros(int(min(budget - cost[taken].sum(), cost[unsettled].sum())) + 1)
    for gain, size in zip(worth[unsettled], cost[unsettled].astype(int), strict=True):
        np.maximum(best[size:], best[:-size] + gain, out=best[size:])
    return free + float(worth[taken].sum() + best[-1])


def _unsettled(loss: Floats, change: Floats, gap: float) -> NDArray[np.bool_]:
    """Mark the few items on which the optimum may go against the greedy choice.

    To do so changes the spending by `change`, and lowers the fractional optimum by `loss`, of which
    only `gap` can be spared (Dembo and Hammer 1980). Items of one change go in order of their loss.
    Among more changes than twice the highest cost, some would cancel out, and gain nothing.
    """
    near = np.flatnonzero(loss <= gap)
    near = near[np.lexsort((loss[near], change[near]))]
    first = np.searchsorted(change[near], change[near])
    lost = np.concatenate(([0.0], np.cumsum(loss[near])))
    few = np.arange(len(near)) - first < 2 * np.abs(change[near]).max()
    marked = np.zeros(len(loss), bool)
    marked[near] = few & (lost[1:] - lost[first] <= gap)
    return marked
