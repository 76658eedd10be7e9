"""Seo et al.'s quality model: by hand, against the paper's tables, and as a run refits it."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bidding.quality import fit
from bidding.quality.equations import (
    cheapest,
    data_quality,
    global_quality,
    highest_quality,
    local_quality,
    minimum_rounds,
)
from bidding.quality.forecast import Forecast
from bidding.quality.refits import Refits
from bidding.reverse.reward import reward

approx = pytest.approx

SIZES = range(10, 101, 10)
# Table III, with its rows β₁ and β₂ swapped back.
CEILINGS = 0.9322, 0.9506, 0.9596, 0.9678, 0.971, 0.9734, 0.9759, 0.9771, 0.9772, 0.9793
BETA1 = 0.0903, 0.0979, 0.1156, 0.0957, 0.0867, 0.0891, 0.0783, 0.0735, 0.0794, 0.0753
BETA2 = 0.0248, 0.026, 0.0423, 0.044, 0.0444, 0.0519, 0.0468, 0.0467, 0.061, 0.0654


def table_iv(beta1=BETA1, beta2=BETA2):
    return [minimum_rounds(0.96, *curve) for curve in zip(CEILINGS, beta1, beta2, strict=True)]


def refits(qualities, target, patience=None):
    return list(map(Refits(target, patience).refit, qualities))


def test_eq_2():
    assert data_quality(30, alpha1=0.8, alpha2=0.1) == approx(0.8)


def test_eq_3():
    assert local_quality(3, ceiling=0.9, alpha1=0.8, alpha2=1) == approx(0.72)


def test_eq_4():
    assert global_quality(2, ceiling=0.9, beta1=0.8, beta2=math.log(2)) == approx(0.72)


def test_eq_5():
    assert highest_quality(60, share=0.25, alpha1=0.8, alpha2=0.1, k=0.5) == approx(0.8)


def test_eq_20_gives_table_iv_from_table_iii():
    """The paper's own table has 30 for the 31."""
    assert table_iv() == [None, None, None, 57, 46, 36, 34, 31, 25, 21]
    assert table_iv(BETA2, BETA1) == [None, None, None, 18, 16, 15, 14, 14, 16, 16]


def test_eq_20_needs_a_ceiling_above_the_target_and_takes_a_round_at_least():
    assert minimum_rounds(0.9, 0.9, 0.5, 0.1) is None
    assert minimum_rounds(0.1, 0.9, 0.5, 0.1) == minimum_rounds(0.1, 0.9, 0.0, 0.1) == 1


@given(st.floats(0.5, 1), st.floats(0.1, 1), st.floats(0.01, 2), st.floats(0.05, 0.99))
def test_eq_20_is_the_first_round_of_eq_4_to_meet_the_target(ceiling, beta1, beta2, share):
    curve, target = (ceiling, beta1, beta2), share * ceiling
    rounds = minimum_rounds(target, *curve)
    assert global_quality(rounds, *curve) >= target - 1e-12
    assert rounds == 1 or global_quality(rounds - 1, *curve) < target + 1e-12


def test_eq_21():
    """Table IV's rewards, whose least is that of all the data."""
    reachable = {size: rounds for size, rounds in zip(SIZES, table_iv(), strict=True) if rounds}
    payments = {size: [reward(size, 0.96, True)] * rounds for size, rounds in reachable.items()}
    assert cheapest(payments)[:2] == [100, 60]
    assert sum(payments[100]) == approx(2018, abs=0.5)


def test_each_fit_finds_the_parameters_that_made_its_points():
    xs = [1, 2, 5, 10, 20]
    for find, equation, parameters in (
        (fit.fit_data_quality, data_quality, (0.6, 0.4)),
        (fit.fit_local_quality, local_quality, (0.9, 0.6, 1.5)),
        (fit.fit_global_quality, global_quality, (0.9, 0.6, 0.3)),
    ):
        assert find(xs, [equation(x, *parameters) for x in xs]) == approx(parameters, rel=1e-3)
    sizes, shares = [10, 10, 20, 40, 80], [0.5, 0.1, 0.1, 0.05, 0.5]
    tops = [highest_quality(*point, 0.2, 0.3, 0.25) for point in zip(sizes, shares, strict=True)]
    assert fit.fit_highest_quality(sizes, shares, tops) == approx((0.2, 0.3, 0.25), rel=1e-2)


def test_eq_5_fits_the_shares_of_a_single_size():
    shares, tops = [0.5, 0.1, 0.025], [0.9539, 0.9506, 0.94]  # the paper's, at D = 20
    found = fit.fit_highest_quality([20] * 3, shares, tops)
    assert [highest_quality(20, share, *found) for share in shares] == approx(tops, abs=0.003)


def test_eq_2_fits_table_ii_within_a_third_of_a_point():
    alphas = fit.fit_data_quality(SIZES, CEILINGS)
    assert [data_quality(size, *alphas) for size in SIZES] == approx(CEILINGS, abs=0.0033)


def test_a_fit_refuses_fewer_points_than_parameters():
    with pytest.raises(ValueError, match="a point for each parameter"):
        fit.fit_global_quality([1, 2, 2], [0.1, 0.2, 0.3])


@given(st.lists(st.floats(0, 1), min_size=4, max_size=12), st.floats(0.01, 1))
def test_any_run_has_a_forecast_that_never_falls_or_passes_1(qualities, target):
    forecast = Forecast.of(qualities)
    assert forecast.quality(len(qualities)) <= forecast.quality(100) <= 1
    assert (forecast.rounds_to(target) or 1) >= 1


def test_a_run_on_eq_4_is_set_eq_20s_rounds_from_its_fourth_until_it_is_there():
    curve = 0.9, 0.6, 0.2
    assert minimum_rounds(0.85, *curve) == 12
    made = refits([global_quality(round, *curve) for round in range(1, 13)], 0.85)
    assert [refit and refit.rounds for refit in made] == [None] * 3 + [12] * 8 + [None]


def test_a_slow_climb_that_eq_4_would_cut_short_is_not_called_unreachable():
    qualities = [0.95 - 0.4 / math.sqrt(round) for round in range(1, 9)]
    assert minimum_rounds(0.899, *Forecast.of(qualities).fast) is None
    assert refits(qualities, 0.899)[-1].rounds == 62


def test_a_stalled_run_is_unreachable_and_is_given_up_only_if_asked():
    qualities = [0.5, 0.7, *[0.75] * 10]
    last = refits(qualities, 0.9)[-1]
    assert (last.rounds, last.ceiling, last.given_up) == (None, approx(0.75, abs=0.01), False)
    verdicts = [refit and refit.given_up for refit in refits(qualities, 0.9, patience=3)]
    assert verdicts == [None] * 9 + [False, False, True]


def test_the_count_stays_ahead_of_a_run_that_is_short_of_its_target():
    made = refits([0.5, 0.6, 0.7, 0.79, 0.799, 0.7999], 0.8)
    assert [refit.rounds for refit in made[3:]] == [5, 6, 7]
