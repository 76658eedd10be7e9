"""BR-FedBidder, equation by equation."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.price_bias import win_rates
from bidding.bidders import br_network
from bidding.bidders.bidder import Request, Terms
from bidding.bidders.br import BrLinear
from bidding.bidders.br_network import Network
from bidding.bidders.br_strategy import Concave, Landscape, Linear, learn, loss_slope
from bidding.bidders.history import History
from flowbid_core.plugins import Context

UNIFORM = np.full(100, 0.01)


def test_the_losses_of_eqs_20_to_23():
    t = torch.tensor
    assert br_network.utility_loss(t([0.5, 0.0]), t([0.0, 1.0])) == 0.625
    assert br_network.price_loss(t([0.5, 0.25])) == pytest.approx(math.log(8))
    assert br_network.win_probabilities(t([[0.25, 0.75]])).tolist() == [[0, 0.25, 1]]
    assert br_network.win_loss(t([0.5, 0.75]), t([True, False])) == pytest.approx(math.log(8))


def test_win_rate_and_cost_are_the_integrals_of_eqs_17_and_18():
    density, win, cost = Landscape(UNIFORM).at(np.array([0, 12.5, 250]))
    assert density == pytest.approx([0.01, 0.01, 0])
    assert win == pytest.approx([0, 0.125, 1])
    assert cost == pytest.approx([0, 12.5**2 / 200, 50])


@given(
    counts=st.lists(st.integers(1, 9), min_size=2, max_size=12),
    whole=st.integers(0, 13),
    part=st.floats(0.01, 0.99),
    worth=st.integers(0, 80).map(lambda n: n * math.pi / 30),
    penalty=st.floats(1.1, 5),
)
def test_eq_24_agrees_with_autograd_on_eq_14(counts, whole, part, worth, penalty):
    law = np.array(counts) / sum(counts)
    b = torch.tensor(whole + part, dtype=torch.float64, requires_grad=True)
    p, low = torch.tensor(law), torch.arange(len(law), dtype=torch.float64)
    high = torch.clamp(b, low, low + 1)
    win, cost = p @ (high - low), p @ (high**2 - low**2) / 2
    shortfall = torch.relu(1 - worth * win / cost)
    (-(1 - penalty * shortfall) * cost).backward()
    slope = loss_slope(np.array(whole + part), np.array(worth), Landscape(law), penalty)
    assert slope == pytest.approx(b.grad.item(), abs=1e-9)


@pytest.mark.parametrize("function", [Linear(), Concave()])
@given(s=st.floats(0.01, 1), b=st.floats(1, 100))
def test_a_bidding_function_starts_at_zero_and_knows_its_slope(function, s, b):
    omega = function.through(0.3, np.array(b))
    assert function.bid(omega, 0.3) == pytest.approx(b)
    assert function.bid(omega, 0.0) == pytest.approx(0)
    nudges = 1e-6 * np.eye(len(omega))
    rises = [function.bid(omega + d, s) - function.bid(omega - d, s) for d in nudges]
    assert function.slope(omega, s) == pytest.approx(np.array(rises) / 2e-6, rel=1e-4)


@pytest.mark.parametrize("function", [Linear(), Concave()])
@pytest.mark.parametrize(("penalty", "markup"), [(1.5, 3), (4, 2)])
def test_algorithm_1_finds_the_minimum_of_eq_14(function, penalty, markup):
    # Uniform prices cost b/2, so the target binds at twice the worth, unless C/(C - 1) is more.
    worths = np.array([40.0, 60.0])
    omega = learn(function, [(0.25, Landscape(UNIFORM))] * 2000, 0.25, worths, penalty)
    assert function.bid(omega, 0.25) == pytest.approx(markup * worths * 0.25, rel=0.03)


def test_the_network_learns_utility_and_price_together():
    good = np.arange(200) % 2 == 0
    features = {"owner": np.where(good, "good", "poor")}
    history = History(features, np.where(good, 8.0, 2.0), np.where(good, 0.6, 0.1))
    network = Network(history, 10, False, np.random.default_rng(0))
    assert network.utility({"owner": "good"}) == pytest.approx(0.6, abs=0.02)
    assert network.utilities() == pytest.approx(history.utility, abs=0.02)
    assert network.price_laws(np.array([0, 1])).argmax(axis=1).tolist() == [8, 2]


def test_the_censored_likelihood_is_true_and_the_papers_loss_is_between_it_and_the_ablation():
    truth, censored, paper, winners_only = win_rates(seed=0).values()
    assert censored == pytest.approx(truth, abs=0.02)
    assert (truth + 0.02 < paper).all()
    assert (paper < winners_only).all()


def fitted(budget=150, floor=0.0, **parameters):
    terms = Terms(budget, 100, 100.0, floor, 1, 50)
    history = History({}, np.arange(500.0) % 50 + 1, np.full(500, 0.2))
    bidder, context = BrLinear(**parameters), Context(0, "c1", 0)
    bidder.fit(history, terms, context)
    return bidder.roi_target, bidder.bid(Request({}, None, budget, 100, terms), context)


def test_the_roi_target_falls_as_the_budget_grows_but_not_below_the_floor():
    poor, _ = fitted(budget=50)
    rich, _ = fitted(budget=1500)
    floored, _ = fitted(budget=1500, floor=3.0)
    assert rich < 3 <= floored < poor


def test_a_given_roi_target_is_met():
    target, bid = fitted(roi_target=2.0)
    assert target == 2
    assert 100 * 0.2 / (bid / 2) == pytest.approx(2, rel=0.15)
