import numpy as np
import pytest

from bidding.bidders.bidder import Request, Terms
from bidding.bidders.estimator import UtilityEstimator
from bidding.bidders.history import History, Record
from bidding.bidders.prices import price_law

TERMS = Terms(budget=50, requests=10, value=100, roi_floor=0, reserve=1, max_bid=30)


def fitted(history):
    estimator = UtilityEstimator()
    estimator.fit(history)
    return estimator


def ask(estimator, estimate=None, **features):
    return estimator.predict(Request(features, estimate, 50, 10, TERMS))


@pytest.fixture(scope="module")
def owners():
    """Owners of hidden quality, of which the large are won most: a history, and the true means."""
    rng = np.random.default_rng(0)
    size, quality, junk = rng.uniform(100, 900, 60), rng.normal(0, 0.05, 60), rng.random((8, 60))
    who = rng.integers(60, size=2500)
    truth = (np.sqrt(size) / 60 + quality)[who]
    lost = np.where(rng.random(2500) < size[who] / 4000, 0, np.nan)
    features = {"owner": np.char.add("o", who.astype(str)), "size": size[who]}
    features |= {f"junk_{n}": column[who] for n, column in enumerate(junk)}
    utility = truth + rng.normal(0, 0.05, 2500) + lost
    return History(features, 5 + lost, utility, bid=np.full(2500, 6.0)), truth


def test_estimates_are_calibrated_and_closer_than_the_noise(owners):
    history, truth = owners
    estimates = fitted(history).predict_all(history)
    assert np.polyfit(estimates, truth, 1)[0] == pytest.approx(1, abs=0.1)
    assert np.sqrt(np.mean((estimates - truth) ** 2)) < 0.035


def test_the_mean_is_that_of_all_requests_and_not_of_the_wins(owners):
    history, truth = owners
    assert np.nanmean(history.utility) > truth.mean() + 0.025
    assert fitted(history).mean == pytest.approx(truth.mean(), abs=0.01)


def test_one_request_gets_what_its_row_gets(owners):
    history, _ = owners
    estimator = fitted(history)
    row = {name: column[7].item() for name, column in history.features.items()}
    assert ask(estimator, **row) == estimator.predict_all(history)[7]


def test_an_unseen_owner_is_judged_by_its_size_even_if_features_are_missing(owners):
    estimator = fitted(owners[0])
    small, large = (ask(estimator, owner="new", size=size) for size in (200.0, 800.0))
    assert large - small == pytest.approx((800**0.5 - 200**0.5) / 60, abs=0.05)


def test_a_given_estimate_is_used_raw_and_a_full_log_gives_its_own_mean():
    estimator = fitted(History({}, np.ones(3), np.array([0.0, 0.0, 1.0])))
    assert (ask(estimator, 0.004), ask(estimator), estimator.mean) == (0.004, 1 / 3, 1 / 3)


@pytest.mark.parametrize("price", [None, 3])
def test_without_a_known_utility_the_estimate_is_a_half(price):
    assert ask(fitted(History.of([Record({"size": 1.0}, 3, price, None)])), size=2.0) == 0.5


@pytest.mark.parametrize("ties_won", [0, 0.5, 1])
def test_the_price_law_sees_through_censoring_under_any_tie_rule(ties_won):
    rng = np.random.default_rng(0)
    price, bid = rng.binomial(12, 0.5, 20_000), rng.integers(0, 13, 20_000)
    won = (price < bid) | (price == bid) & (rng.random(20_000) < ties_won)
    seen = np.where(won, price, np.nan)
    law = price_law(History({}, seen, seen, bid=bid.astype(float)), 12)
    assert law.cumsum() == pytest.approx(np.bincount(price).cumsum() / 20_000, abs=0.015)


def test_the_price_law_of_no_history_is_even_and_of_a_full_log_its_histogram():
    assert price_law(History.of([]), 3) == pytest.approx([0.25] * 4)
    full = History({}, np.array([1.0, 1, 2, 9]), np.zeros(4))
    assert price_law(full, 3).tolist() == [0, 0.5, 0.25, 0.25]
