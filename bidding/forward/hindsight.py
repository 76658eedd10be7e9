"""The most that any bidder could have won, knowing every price and utility beforehand."""

import numpy as np

from bidding.forward.bidder import Terms
from bidding.forward.history import Floats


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
    # Going against the greedy choice on an item lowers the fractional optimum by its surplus. If
    # that falls below the greedy total, the item is settled (Dembo and Hammer 1980). Few are not.
    rate = worth[fitting] / cost[fitting]
    surplus = worth - rate * cost
    gap = rate * (budget - cost[:fitting].sum()) + 1e-9 * worth[fitting]
    taken, unsettled = surplus > gap, np.abs(surplus) <= gap
    best = np.zeros(int(min(budget - cost[taken].sum(), cost[unsettled].sum())) + 1)
    for gain, size in zip(worth[unsettled], cost[unsettled].astype(int), strict=True):
        np.maximum(best[size:], best[:-size] + gain, out=best[size:])
    return free + float(worth[taken].sum() + best[-1])
