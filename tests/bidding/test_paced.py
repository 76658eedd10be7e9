import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidding.bidders.bidder import Terms
from bidding.bidders.history import History
from bidding.bidders.lin import Lin
from bidding.bidders.paced import Paced
from bidding.bidders.plan import SpendingPlan
from bidding.forward.hindsight import optimum
from bidding.forward.replay import replay

TERMS = Terms(budget=2000, requests=500, value=100, roi_floor=0, reserve=0, max_bid=200)


def log(seed, rows=5000, dearness=1.0):
    """Prices rise with utility, which the estimate gives exactly."""
    rng = np.random.default_rng(seed)
    utility = rng.gamma(3, 0.1, rows)
    price = np.ceil(dearness * 60 * np.sqrt(utility) * rng.lognormal(0, 0.6, rows)).clip(max=200)
    return History({}, price, utility, estimate=utility)


def censored(history, highest_bid):
    bid = np.random.default_rng(0).integers(highest_bid + 1, size=len(history)).astype(float)
    lost = np.where(history.price <= bid, 0, np.nan)
    return History({}, history.price + lost, history.utility + lost, bid, history.estimate)


def share(bidder, history, requests, terms=TERMS):
    outcome = replay(bidder, history, requests, terms)
    assert outcome.first_fault is None
    return outcome.utility / optimum(requests.utility, requests.price, terms)


def test_a_request_is_worth_what_the_same_utility_costs_later():
    # Over 10 requests, 20 buys 10 units at a rate of 2, and 40 more buys 10 at a rate of 4.
    plan = SpendingPlan(np.array([2.0, 4.0]), np.array([2.0, 4.0]))
    bids = [plan.worth(2, budget, 10) for budget in (3, 15, 24, 50, 70)]
    assert bids == pytest.approx([3, 4, 4 + 2, 8, 10 + 8])


def test_cheap_wins_pay_for_dear_ones_under_a_floor():
    plan = SpendingPlan(np.array([1.0, 4.0, 9.0]), np.array([1.0, 4.0, 9.0]))
    assert [plan.highest_rate(2, 0), plan.highest_rate(3, 0), plan.highest_rate(3, 6)] == [2, 4, 9]


@pytest.mark.parametrize(
    "history",
    [log(0), log(0, dearness=3), log(0, dearness=0.3), censored(log(0), 30)],
    ids=["alike", "dearer", "cheaper", "censored"],
)
def test_it_nears_hindsight_whatever_prices_the_history_had(history):
    assert share(Paced(), history, log(1)) > 0.94


@pytest.mark.parametrize("history", [History.of([]), censored(log(0), 0)], ids=["empty", "no wins"])
def test_it_learns_from_nothing_on_any_scale_of_utility(history):
    requests = log(1)
    tiny = History({}, requests.price, requests.utility, estimate=requests.utility / 1e4)
    assert share(Paced(), dataclasses.replace(history, estimate=None), tiny) > 0.9


def test_it_waits_for_prices_that_fall_late_in_each_episode():
    terms = dataclasses.replace(TERMS, budget=150, requests=100)
    dearness = np.tile(np.repeat([1, 0.2], [70, 30]), 20)
    history, requests = censored(log(0, 2000, dearness), 40), log(1, 2000, dearness)
    paced, unphased, lin = (
        share(bidder, history, requests, terms) for bidder in (Paced(), Paced(phases=1), Lin())
    )
    assert paced > 0.9
    assert paced > max(unphased, lin)


@pytest.mark.parametrize("overstated", [1, 3])
def test_a_floor_that_binds_is_kept_but_not_by_much(overstated):
    terms = dataclasses.replace(TERMS, budget=10**6, roi_floor=1.5)
    history, requests = (
        dataclasses.replace(h, estimate=overstated * h.utility) for h in (log(0), log(1))
    )
    outcome = replay(Paced(), history, requests, terms)
    assert 1.5 <= terms.value * outcome.utility / outcome.spent < 1.65


def test_a_budget_that_covers_everything_wins_everything():
    terms = dataclasses.replace(TERMS, budget=10**6)
    assert replay(Paced(), log(0), log(1), terms).wins == 5000


@given(
    st.builds(
        Terms,
        budget=st.integers(0, 300),
        requests=st.integers(1, 40),
        value=st.sampled_from([1, 100]),
        roi_floor=st.sampled_from([0, 1]),
        reserve=st.integers(0, 1),
        max_bid=st.integers(1, 300),
    ),
    st.integers(0, 30),
    st.booleans(),
    st.sampled_from([0, 1]),
)
def test_on_any_terms_it_is_faultless_repeatable_and_keeps_the_floor(terms, rows, hide, scale):
    history = log(0, rows)
    history = History({}, history.price, scale * history.utility)
    history, requests = censored(history, 40) if hide else history, log(1, 60)
    first, second = (replay(Paced(), history, requests, terms) for _ in range(2))
    assert first.first_fault is None
    assert (first.spent, first.utility) == (second.spent, second.utility)
    assert terms.value * first.utility >= terms.roi_floor * first.spent
