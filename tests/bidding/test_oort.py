import math
from collections import Counter

import pytest

from tests.bidding.devices import Market


def oort(owners, **parameters):
    return Market({"use": "oort", **parameters}, **owners)


def test_a_score_is_the_normalised_utility_plus_the_uncertainty():
    market = oort({"a": {"loss": 1}, "b": {"loss": 1, "samples": 200}, "c": {"loss": 5}})
    market.settle(1, "ab")
    market.settle(4, "c")
    # Utilities of 100, 200 and 500 are measured from 99.9, and ln 10 is 2.302585.
    assert market.clear(round=10).scores == pytest.approx(
        {"a": 0.1 / 400.1 + 0.479853, "b": 100.1 / 400.1 + 0.479853, "c": 1 + 0.239926}, abs=1e-6
    )


def test_utility_is_clipped_at_its_90th_percentile():
    market = oort({f"o{n}": {"loss": n} for n in (*range(1, 20), 100)})
    market.settle(1, market.bids)
    scores = market.clear(round=1).scores
    assert scores["o100"] == scores["o19"] == pytest.approx(1800.1 / 9900.1)
    assert scores["o18"] == pytest.approx(1700.1 / 9900.1)


@pytest.mark.parametrize(("penalty", "slowed"), [(2, [64, 25, 0]), (1, [80, 50, 0])])
def test_owners_beyond_the_30th_percentile_of_time_are_penalised(penalty, slowed):
    times = 1, 2, 3, 4, 5, 6, 7, 8, 9, math.inf
    scores = oort({f"o{t}": {"seconds": t} for t in times}, penalty=penalty).clear().scores
    assert scores["o1"] == scores["o4"] == 100
    assert [scores["o5"], scores["o8"], scores["oinf"]] == pytest.approx(slowed)


@pytest.mark.parametrize(("durations", "score"), [("predicted", 1.0), ("measured", 1 / 16)])
def test_a_measured_time_can_replace_the_predicted_one(durations, score):
    market = oort({"a": {"loss": 2}, "b": {}}, durations=durations)
    market.settle(1, "a", seconds=4.0)
    assert market.clear().scores["a"] == pytest.approx(score)


def test_a_late_owner_gets_the_mean_utility_of_its_round():
    market = oort({"a": {"loss": 1}, "b": {"loss": 3}, "c": {"loss": 9}})
    assert market.settle(1, "ab", late="c") == {"a": 10, "b": 10, "c": 0}
    assert market.clear().scores["c"] == pytest.approx(100.1 / 200.1)


def test_exploration_falls_from_nine_tenths_to_three():
    market = oort({f"o{n}": {} for n in range(200)})
    known = {f"o{n}" for n in range(100)}
    market.settle(1, known)
    new = [len({*market.clear(r, owners=100).winners} - known) for r in range(1, 60)]
    assert new[:3] == [88, 86, 84]  # 0.882, 0.864 and 0.847
    assert new[52:] == [30] * 7


def test_known_owners_take_the_places_that_no_new_one_can():
    market = oort({name: {} for name in "abcdef"})
    market.settle(1, "abcde")
    winners = market.clear(owners=4).winners
    assert len(winners) == 4
    assert "f" in winners


def test_known_owners_are_drawn_by_score_from_those_near_the_first_loser():
    losses = {"a": 21, "b": 11, "c": 10.6, "d": 10.4, "e": 1}  # scores 1, 0.5, 0.48, 0.47 and 0
    market = oort({name: {"loss": loss} for name, loss in losses.items()})
    market.settle(1, losses)
    wins = Counter(market.clear(seed=seed).winners[0] for seed in range(1000))
    expected = {"a": 1000 / 1.98, "b": 500 / 1.98, "c": 480 / 1.98}
    assert wins == pytest.approx(expected, abs=45)


def test_new_owners_are_drawn_by_size_from_five_times_as_many_as_are_wanted():
    sizes = {"a": 600, "b": 100, "c": 100, "d": 100, "e": 100, "f": 99}
    market = oort({name: {"samples": size} for name, size in sizes.items()})
    wins = Counter(market.clear(seed=seed).winners[0] for seed in range(1000))
    assert wins == pytest.approx({"a": 600, "b": 100, "c": 100, "d": 100, "e": 100}, abs=45)


@pytest.mark.parametrize(("loss", "percentile"), [(1.09, 35), (0.91, 35), (0.8, 30), (6.5, 25)])
def test_the_pacer_compares_20_rounds_with_the_20_before(loss, percentile):
    market = oort({"a": {}})
    market.settle(1, "a")
    for round in range(1, 41):
        market.owners["a"]["loss"] = 1 if round <= 20 else loss
        market.settle(round, "a")
    market.clear(20)
    market.clear(39)
    assert market.mechanism.percentile == 30
    market.clear(40)
    assert market.mechanism.percentile == percentile


def test_it_hires_until_the_samples_are_held_and_within_the_budget():
    market = oort({name: {"price": 10} for name in "abcdef"} | {"g": {"price": 50, "samples": 900}})
    assert sum(market.bids[o].samples for o in market.clear(owners=0, samples=1450).winners) == 1500
    winners = market.clear(owners=7, budget=35).winners
    assert len(winners) == 3
    assert "g" not in winners
