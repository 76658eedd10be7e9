"""The baselines' formulas, and what is asked of every rival, BR-FedBidder included."""

import functools
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bidding.bidders import BIDDER, rlb
from bidding.bidders.bidder import Request, Terms
from bidding.bidders.fbc import FbComplex
from bidding.bidders.fbs import FbSimple
from bidding.bidders.history import History
from bidding.bidders.tuning import Backtest
from bidding.forward.replay import replay
from flowbid_core.errors import InputError
from flowbid_core.plugins import Context

RIVALS = [name for name in BIDDER.builtins if name != "paced"]
INFORMED = [name for name in RIVALS if name not in ("const", "rand", "bmub")]
TERMS = Terms(budget=150, requests=100, value=100.0, roi_floor=1.0, reserve=1, max_bid=100)


def auctions(seed, episodes=20):
    """Forty owners, whose utility grows with their samples and falls with noise that is hidden."""
    owners, rng = np.random.default_rng(0), np.random.default_rng(seed)
    samples = owners.uniform(100, 900, 40)
    utility = (0.1 + samples / 2000) * owners.choice([1, 0.7, 0.3], 40)
    up = rng.integers(40, size=100 * episodes)
    features = {"owner": np.char.add("o", up.astype(str)), "samples": samples[up]}
    return History(features, np.ceil(rng.gamma(9, 2.7, len(up))), utility[up])


def censored(log, highest=25):
    bid = np.random.default_rng(0).integers(highest + 1, size=len(log)).astype(float)
    hide = np.where(bid >= log.price, 1, np.nan)
    return replace(log, price=log.price * hide, utility=log.utility * hide, bid=bid)


HISTORY, REQUESTS = censored(auctions(1)), auctions(2)


def fitted(name, history=HISTORY, terms=TERMS, **parameters):
    bidder = BIDDER.create({"use": name, **parameters})
    bidder.fit(history, terms, Context(0, "c1", 0))
    return bidder


def bid(bidder, estimate=None, features=None, budget=150, left=100, terms=TERMS):
    request = Request(features or {}, estimate, budget, left, terms)
    return bidder.bid(request, Context(0, "c1", 1))


@functools.cache
def outcome(name):
    return replay(BIDDER.create({"use": name}), HISTORY, REQUESTS, TERMS)


@pytest.mark.parametrize("name", RIVALS)
def test_a_rival_spends_most_of_its_budget(name):
    assert outcome(name).first_fault is None
    assert outcome(name).spent > 0.85 * 20 * TERMS.budget


@pytest.mark.parametrize("name", INFORMED)
def test_a_rival_that_estimates_utility_beats_a_constant_bid(name):
    assert outcome(name).utility > 1.2 * outcome("const").utility


@pytest.mark.parametrize("name", RIVALS)
@pytest.mark.parametrize(
    "history",
    [
        History.of([]),
        censored(auctions(1, 1), highest=0),
        replace(auctions(1, 1), utility=np.zeros(100), estimate=np.zeros(100)),
    ],
    ids=["empty", "no wins", "no utility"],
)
@pytest.mark.filterwarnings("error")
def test_a_rival_bids_on_a_history_that_teaches_nothing(name, history):
    bidder = fitted(name, history, replace(TERMS, max_bid=30))
    assert 0 <= bid(bidder, features={"owner": "new", "samples": 1e9}) < np.inf


def test_fits_on_threads_agree_and_leave_the_global_generators_alone():
    def bids(name):
        return bid(fitted(name), features={"owner": "o3", "samples": 500.0})

    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    names, before = ["rand", "lin", "bm", "br-concave"], states()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(bids, names)) == list(map(bids, names))
    assert states() == before


def test_only_br_fedbidder_imports_torch():
    names = [name for name in RIVALS if not name.startswith("br-")]
    code = (
        "import sys; from bidding.bidders import BIDDER;"
        f"[BIDDER.builtins[name] for name in {names}]; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("name", "parameters", "expected"),
    [
        ("const", {"b0": 7}, 7),
        ("const", {"b0": 0}, 0),
        ("lin", {"b0": 10}, 10 * 0.5 / 0.25),
        ("fbs", {"c": 3, "multiplier": 3 / 32}, 2),
        ("fbc", {"c": 1, "multiplier": 1 / 14}, 2),
        ("bm", {"mu": 1}, (20 / 0.25) * 0.5 / 2),
    ],
)
def test_given_parameters_are_not_tuned(name, parameters, expected):
    history = History({}, price=np.array([10.0, 30.0]), utility=np.array([0.1, 0.4]))
    assert bid(fitted(name, history, **parameters), estimate=0.5) == pytest.approx(expected)


@pytest.mark.parametrize(
    "spec",
    [
        {"use": "lin", "b0": -1},
        {"use": "fbs", "c": 0},
        {"use": "bm", "mu": -1},
        {"use": "br-linear", "penalty": 1},
    ],
)
def test_a_senseless_parameter_is_refused(spec):
    with pytest.raises(InputError, match=list(spec)[1]):
        BIDDER.create(spec)


@pytest.mark.parametrize(("name", "parameters"), [("rand", {"upper": 30}), ("bmub", {})])
def test_random_bids_are_uniform(name, parameters):
    bidder, context = fitted(name, **parameters), Context(0, "c1", 1)
    bids = [bidder.bid(Request({}, 0.3, 150, 100, TERMS), context) for _ in range(2000)]
    assert np.quantile(bids, [0, 0.25, 0.5, 1]) == pytest.approx([0, 7.5, 15, 30], abs=1)


@pytest.mark.parametrize("form", [FbSimple, FbComplex])
@given(worth=st.floats(0.1, 100), c=st.floats(1, 100))
def test_fed_bidder_bids_the_optimum_of_its_win_curve(form, worth, c):
    best = form.optimal_bid(worth, c)
    bids = best * np.array([0.99, 1, 1.01])
    assert np.argmax((worth - bids) * form.win_rate(bids, c)) == 1
    assert form.worth_at(best, c) == pytest.approx(worth)


def test_fed_bidder_recovers_the_constant_of_a_win_curve():
    share = np.linspace(0, 0.999, 2000)
    history = History({}, np.ceil(20 * np.sqrt(share / (1 - share))), np.ones(2000))
    assert fitted("fbc", history).c == pytest.approx(20, rel=0.03)


@given(
    counts=st.lists(st.integers(0, 9), min_size=1, max_size=8).filter(any),
    requests=st.integers(1, 6),
    budget=st.integers(0, 25),
)
def test_rlb_table_follows_the_recurrence(counts, requests, budget):
    law = np.array(counts) / sum(counts)
    values = rlb.value_table(law, 0.3, requests, budget)
    assert not values[0].any()
    for t in range(1, requests):
        for b, v in enumerate(values[t - 1]):
            gains = [m * max(0, 0.3 + values[t - 1, b - z] - v) for z, m in enumerate(law[: b + 1])]
            assert values[t, b] == pytest.approx(v + sum(gains))


def test_rlb_bids_more_as_time_runs_out_and_all_it_has_at_the_end():
    bidder = fitted("rlb")
    early, late, last = (bid(bidder, 0.2, budget=60, left=left) for left in (100, 10, 1))
    assert early < late < last == 60


def test_rlb_maps_a_long_episode_to_a_short_one(monkeypatch):
    terms = replace(TERMS, budget=1500, requests=1000)
    exact = fitted("rlb", terms=terms)
    monkeypatch.setattr(rlb, "_MOST_STATES", 100_000)
    state = {"estimate": 0.3, "budget": 1200, "left": 900, "terms": terms}
    assert bid(fitted("rlb", terms=terms), **state) == pytest.approx(bid(exact, **state), abs=1)


def test_tuning_finds_the_bid_that_makes_the_budget_go_furthest():
    # Ten units buy the first request, or the five that follow it.
    log = History({}, np.array([10.0, 2, 2, 2, 2, 2]), np.ones(6))
    terms = replace(TERMS, budget=10, requests=6)
    assert 2 <= Backtest(log, log.utility, terms, Context(0, "c1", 0)).best(lambda b: b) < 10


def test_tuning_does_not_take_the_prices_of_its_wins_for_the_market():
    terms = replace(TERMS, budget=600)
    seeing_all = fitted("const", auctions(1), terms).b0
    assert fitted("const", censored(auctions(1), 40), terms).b0 == pytest.approx(seeing_all, abs=2)


def test_tuning_waits_for_the_cheap_end_of_an_episode_that_it_seldom_bid_in():
    late = np.arange(2000) % 100 >= 80
    price = np.where(late, 2.0, 20.0)
    bids = np.where(late & (np.arange(2000) % 9 > 0), 0.0, 25.0)
    hide = np.where(bids > 0, 1, np.nan)
    history = History({}, price * hide, 0.3 * hide, bid=bids)
    assert 2 <= fitted("const", history, replace(TERMS, budget=40)).b0 < 20


def test_tuning_follows_the_latest_prices_of_a_market():
    price = np.repeat([5.0, 30.0], [3000, 1000]) + np.arange(4000) % 20
    history = History({}, price, np.ones(4000), bid=np.full(4000, 100.0))
    assert fitted("const", history, replace(TERMS, budget=1000)).b0 > 30


def test_a_very_long_episode_is_tuned_at_its_rate_of_spending():
    # Prices are uniform, so bidding b spends b(b + 1)/200 a request.
    history = History({}, np.arange(1000.0) % 100 + 1, np.ones(1000))
    terms = replace(TERMS, requests=10**7, budget=int(10**7 * 20 * 21 / 200))
    assert int(fitted("const", history, terms).b0) == 20
