import dataclasses
import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bidding.bidders.bidder import Terms
from bidding.bidders.history import History
from bidding.forward.hindsight import knapsack, optimum
from bidding.forward.replay import default_terms, replay

TERMS = Terms(budget=10, requests=3, value=1, roi_floor=0, reserve=0, max_bid=20)
NO_HISTORY = History.of([])
AUCTIONS = st.lists(st.tuples(st.integers(0, 25), st.integers(0, 8)), min_size=1, max_size=9)


def log(auctions):
    price, utility = np.array(auctions, float).T
    return History({}, price, utility)


class Scripted:
    def __init__(self, *bids):
        self.bids = itertools.cycle(bids)
        self.seen = []

    def bid(self, request, context):
        return next(self.bids)

    def observe(self, observation, context):
        self.seen.append(observation)


def test_a_tie_wins_and_each_episode_has_a_fresh_budget():
    bidder = Scripted(6)
    outcome = replay(bidder, NO_HISTORY, log([(6, 1), (5, 2), (4, 4), (7, 8), (2, 16)]), TERMS)
    assert (outcome.wins, outcome.spent, outcome.utility, outcome.estimate) == (3, 12, 21, None)
    told = [(o.request.budget_left, o.request.requests_left, o.bid, o.price) for o in bidder.seen]
    assert told == [(10, 3, 6, 6), (4, 2, 4, None), (4, 1, 4, 4), (10, 3, 6, None), (10, 2, 6, 2)]


@given(AUCTIONS, st.lists(st.floats() | st.integers(0, 30), min_size=1), st.integers(0, 3))
def test_no_bids_overspend_overpay_or_beat_hindsight(auctions, bids, reserve):
    terms, requests = dataclasses.replace(TERMS, reserve=reserve), log(auctions)
    bidder = Scripted(*bids)
    outcome = replay(bidder, NO_HISTORY, requests, terms)
    wins = [seen for seen in bidder.seen if seen.won]
    assert all(reserve <= win.price <= win.bid <= win.request.budget_left for win in wins)
    assert sum(win.price for win in wins) == outcome.spent
    assert outcome.spent <= terms.budget * len(range(0, len(auctions), terms.requests))
    assert outcome.utility <= optimum(requests.utility, requests.price, terms)
    assert len(bidder.seen) + outcome.faults == len(auctions)


@settings(max_examples=300)
@given(AUCTIONS, st.integers(0, 60))
def test_the_knapsack_is_the_best_of_all_subsets(auctions, budget):
    cost, worth = np.array(auctions, float).T
    subsets = np.array(list(itertools.product((0, 1), repeat=len(cost))))
    best = (subsets @ worth)[subsets @ cost <= budget].max()
    assert knapsack(worth / 7, cost, budget) == pytest.approx(best / 7)


@pytest.mark.parametrize("worths", [[1], [1, 2, 3], np.linspace(0.1, 1, 50)])
def test_the_knapsack_is_exact_among_many_like_items(worths):
    rng = np.random.default_rng(0)
    for _ in range(40):
        cost = rng.choice(rng.integers(1, 12, 3), 150)
        worth = rng.choice(worths, 150) * cost ** rng.integers(2)  # at times, all of one rate
        best = np.zeros(rng.integers(12, cost.sum()) + 1)
        for gain, size in zip(worth, cost, strict=True):
            best[size:] = np.maximum(best[size:], best[:-size] + gain)
        assert knapsack(worth * 1.0, cost * 1.0, len(best) - 1) == pytest.approx(best[-1])


def test_hindsight_cannot_buy_above_the_highest_bid():
    requests = log([(6, 9), (5, 1), (0, 2), (5, 4)])
    assert optimum(requests.utility, requests.price, dataclasses.replace(TERMS, max_bid=5)) == 7


def test_a_bidder_cannot_edit_the_history_of_the_next():
    history = log([(5, 1)])
    vandal = SimpleNamespace(fit=lambda history, *_: history.price.fill(0), bid=lambda *_: 0)
    assert replay(vandal, history, history, TERMS).faults == 0
    assert history.price[0] == 5


def test_default_terms_come_from_the_history_if_it_has_wins():
    history, requests = log([(277, 1), (23, 1)]), log([(8, 2)])
    assert default_terms(history, requests, 9, 5) == Terms(9, 5, 150, 0, 0, 300)
    assert default_terms(NO_HISTORY, requests, 9, 5) == Terms(9, 5, 4, 0, 0, 8)
