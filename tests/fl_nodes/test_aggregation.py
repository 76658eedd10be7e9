import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fl_nodes.aggregation import FedAvg, KeptApart, encode


def average(weights, updates, samples, kind=FedAvg):
    peaks = {owner: float(np.abs(update).max()) for owner, update in updates.items()}
    fedavg = kind(weights, {owner: samples[owner] for owner in updates}, peaks)
    for owner, update in updates.items():
        fedavg.add(owner, encode(update, fedavg.factors[owner]))
    return fedavg.result()


@pytest.mark.parametrize("kind", [FedAvg, KeptApart])
def test_by_eye(kind):
    updates = {"o1": np.float32([4, 0, -8]), "o2": np.float32([0, 4, 8])}
    result = average(np.float32([1, 1, 1]), updates, {"o1": 100, "o2": 300}, kind)
    assert result.tolist() == [2, 4, 5]


def test_updates_of_nothing_change_nothing():
    assert average(np.float32([1, 2]), {"o1": np.float32([0, 0])}, {"o1": 5}).tolist() == [1, 2]


@given(st.integers(0, 2**32), st.integers(1, 200), st.integers(-12, 12))
def test_the_average_is_close_to_exact_and_the_same_in_any_order(seed, count, exponent):
    rng, peak = np.random.default_rng(seed), 10.0**exponent
    # The first weight is at its peak for everyone, which is where a sum would overflow.
    rows = np.float32(peak * np.c_[np.ones(count), rng.uniform(-1, 1, (count, 20))])
    updates, samples = dict(enumerate(rows)), dict(enumerate(rng.integers(1, 5000, count).tolist()))
    result = average(np.zeros(21, np.float32), updates, samples)
    exact = np.average(np.float64(rows), axis=0, weights=list(samples.values()))
    np.testing.assert_allclose(result, exact, rtol=0, atol=2e-7 * peak)
    backwards = average(np.zeros(21, np.float32), dict(reversed(updates.items())), samples)
    assert backwards.tobytes() == result.tobytes()
