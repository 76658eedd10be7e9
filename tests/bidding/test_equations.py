"""Seo et al.'s equations, on numbers worked out on paper. The working is beside each."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidding import Bid, Outcome, Requirements, ScoreAuction, Tender, provider, welfare
from bidding.costs import Costs, CostSettings, draw_costs, iteration_cost, profit
from bidding.reverse.outlook import owner_utility
from bidding.reverse.reward import is_accepted, reward, reward_threshold
from bidding.reverse.score_auction import winning_score

CONTEXT = Tender(0, "auctioneer", 1)
SECTION_III_B = [
    Bid("A", price=21, samples=13, attributes={"frequency": 40}),
    Bid("B", price=20, samples=17, attributes={"frequency": 30}),
    Bid("C", price=21, samples=14, attributes={"frequency": 30}),
    Bid("D", price=19, samples=15, attributes={"frequency": 30}),
]


def clear(bids, samples):
    return ScoreAuction(frequency_weight=0.3).clear(
        bids, Requirements(1, samples, None, None, task=None), CONTEXT
    )


def test_the_papers_worked_example():
    clearing = clear(SECTION_III_B, 40)
    # A: 9.1 + 12 - 21.  B: 11.9 + 9 - 20.  C: 9.8 + 9 - 21.  D: 10.5 + 9 - 19.
    assert clearing.scores == pytest.approx({"A": 0.1, "B": 0.9, "C": -2.2, "D": 0.5})
    assert clearing.winners == ["B", "D", "A"]
    assert sum(bid.samples for bid in SECTION_III_B if bid.owner in clearing.winners) == 45


def test_the_papers_printed_scores_are_those_without_the_price():
    resources = [(bid.samples, bid.attributes["frequency"]) for bid in SECTION_III_B]
    scores = [winning_score((0.7, 0.3), e, price=0) for e in resources]
    assert scores == pytest.approx([21.1, 20.9, 18.8, 19.5])


def test_eq_1():
    assert winning_score((2, 0.5, -1), (10, 8, 3), price=6) == 15  # 20 + 4 - 3 - 6


@pytest.mark.parametrize(("samples", "winners"), [(17, "B"), (18, "BD"), (32, "BD"), (99, "BDAC")])
def test_hiring_stops_as_soon_as_the_requirement_is_met(samples, winners):
    assert clear(SECTION_III_B, samples).winners == list(winners)


def test_a_tie_goes_to_the_earlier_bid():
    assert clear([Bid(owner, 1, 10) for owner in ("o2", "o10", "o11")], 20).winners == ["o2", "o10"]


@pytest.mark.parametrize(
    ("size", "quality", "accepted", "paid"),
    [
        (500, 1.0, True, 500),
        (100, 0.96, True, 96.0789),  # e^-0.04 = 1 - 0.04 + 0.0008 - 0.0000107
        (1000, 0.5, True, 606.5307),  # 1000 / sqrt(e)
        (1000, 0.0, True, 367.8794),  # 1000 / e
        (1000, 0.99, False, 0),
    ],
)
def test_eq_6(size, quality, accepted, paid):
    assert reward(size, quality, accepted) == pytest.approx(paid, abs=1e-4)


def test_payment_follows_samples_and_quality_but_not_price():
    outcomes = [Outcome(Bid("o1", 7, 200), 0.5, True), Outcome(Bid("o2", 9, 300), 0.2, False)]
    paid = ScoreAuction(reward_per_sample=5).settle(outcomes, CONTEXT)
    assert paid == pytest.approx({"o1": 606.5307, "o2": 0}, abs=1e-4)


# The mean is 0.5. The squared deviations sum to 0.32, so the variance is 0.04 and sigma 0.2.
QUALITIES = [0.2, 0.4, 0.4, 0.4, 0.5, 0.5, 0.7, 0.9]


@pytest.mark.parametrize(
    ("beta", "threshold", "accepted"),
    [(0, 0.5, 4), (0.5, 0.4, 7), (0.8, 0.34, 7), (1.5, 0.2, 8), (1.8, 0.14, 8)],
)
def test_eqs_7_and_8(beta, threshold, accepted):
    computed = reward_threshold(QUALITIES, beta)
    assert computed == pytest.approx(threshold)
    assert sum(is_accepted(quality, computed) for quality in QUALITIES) == accepted


def test_eq_8_rejects_what_is_just_below():
    assert not is_accepted(0.7999, 0.8)


@given(st.integers(0, 500), st.integers(0, 500), st.integers(1, 9))
def test_rounding_never_decides_a_tie(a, b, count):
    pair, equals = [a / 500, b / 500], [a / 500] * count
    assert is_accepted(min(pair), reward_threshold(pair, beta=1))
    assert is_accepted(a / 500, reward_threshold(equals, beta=0))


def test_eqs_11_and_12():
    settings = CostSettings(cycles_per_bit=100, capacitance=1e-28, per_joule=50)
    costs = Costs(settings, samples=1000, bits_per_sample=1000, per_sample=0.25, frequency_ghz=2)
    effort = costs.effort(epochs=3)
    # An epoch is 1e8 cycles: 1e-28 * 1e8 * 4e18 = 0.04 J, in 0.05 s.
    assert (effort.joules, effort.seconds) == pytest.approx((0.12, 0.15))
    assert effort.cost == pytest.approx(250 + 6)


def test_eq_17():
    assert [profit(True, 10, 4), profit(True, 0, 4), profit(False, 0, 4)] == [6, -4, 0]


def test_eq_10():
    assert iteration_cost(price_per_joule=50, joules=0.04) == 2


def test_eqs_9_and_13():
    assert provider.total_frequency(epochs=4, frequency=1.5) == 6
    assert provider.spending_share(1.5, total=6, spending=100) == 25


def test_eq_14():
    assert provider.provider_utility(spending=25, unit_cost=10, frequency=1.5) == 10


@given(st.lists(st.floats(10, 11), min_size=2, max_size=6), st.floats(0.5, 2))
def test_eq_15_is_each_cpus_best_reply_and_eq_16_their_sum(unit_costs, change):
    chosen = [provider.cpu_frequency(30, unit_costs, cpu) for cpu in range(len(unit_costs))]
    assert sum(chosen) == pytest.approx(provider.optimal_frequency(30, unit_costs))
    for own, unit_cost in zip(chosen, unit_costs, strict=True):
        stays, moves = (
            provider.provider_utility(30 * f / (sum(chosen) - own + f), unit_cost, f)
            for f in (own, own * change)
        )
        assert moves <= stays + 1e-9


def test_an_owner_that_rents_pays_its_spending_and_runs_at_the_frequency_of_eq_16():
    settings = CostSettings(per_sample=0.25, spending=40, cpus=4, per_ghz=10, cycles_per_bit=100)
    costs = draw_costs(settings, 0, "o1", samples=1000, bits_per_sample=1000)
    assert costs.frequency_ghz == 3  # 40 * 3 / 40
    effort = costs.effort(epochs=3)
    assert (effort.cost, effort.seconds) == pytest.approx((250 + 120, 0.1))
    assert effort.provider_utility == pytest.approx(3 * (40 - 30))


def test_eq_18():
    # Table VI's first owner: a reward of 645.2, a data cost of 450 and spending of 147.6.
    assert owner_utility(1, 645.2, quality=1, cost=450 + 147.6) == pytest.approx(47.6)
    assert owner_utility(0.5, 1000, quality=0.5, cost=400) == pytest.approx(-96.7347, abs=1e-4)


def test_eq_19():
    assert welfare.consumer_utility(value=5000, quality=0.9, paid=1200) == 3300


def test_jains_index():
    shares = [3, 3], [6, 0, 0, 0], [1, 3], [0, 0]
    assert list(map(welfare.fairness, shares)) == [1, 0.25, 0.8, None]
