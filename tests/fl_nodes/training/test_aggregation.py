import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fl_nodes.aggregation.fixed_point import codec_for
from fl_nodes.aggregation.mean import KeptApart, Summed


def mean(updates, samples, kind=Summed, bits=32, parts=None):
    codec = codec_for(bits, parts or [len(next(iter(updates.values())))])
    average = kind(codec, samples, {o: codec.peaks(u) for o, u in updates.items()})
    for owner, update in updates.items():
        integers = codec.encode(update, average.factors[owner], seed=owner)
        average.add(owner, 0, integers[:1])
        average.add(owner, 1, integers[1:])
    return average.mean()


@pytest.mark.parametrize("kind", [Summed, KeptApart])
@pytest.mark.parametrize("bits", [32, 16, 8])
def test_by_eye(kind, bits):
    updates = {1: np.float32([4, 0, -8]), 2: np.float32([0, 4, 8])}
    assert mean(updates, {1: 100, 2: 300}, kind, bits).tolist() == [1, 3, 4]


def test_updates_of_nothing_change_nothing():
    assert mean({1: np.float32([0, 0])}, {1: 5}).tolist() == [0, 0]


@pytest.mark.parametrize(("bits", "error"), [(32, 2e-7), (16, 4e-3), (8, 0.8)])
@given(st.integers(0, 2**32), st.integers(1, 200), st.integers(-12, 12))
def test_the_mean_is_close_to_exact_and_the_same_in_any_order(bits, error, seed, count, exponent):
    rng, peak = np.random.default_rng(seed), 10.0**exponent
    # The first weight is at its peak for everyone, which is where a sum would overflow.
    rows = np.float32(peak * np.c_[np.ones(count), rng.uniform(-1, 1, (count, 20))])
    updates, samples = dict(enumerate(rows)), dict(enumerate(rng.integers(1, 5000, count).tolist()))
    result = mean(updates, samples, bits=bits)
    exact = np.average(np.float64(rows), axis=0, weights=list(samples.values()))
    np.testing.assert_allclose(result, exact, rtol=0, atol=error * peak)
    assert mean(dict(reversed(updates.items())), samples, bits=bits).tobytes() == result.tobytes()


def test_changes_far_below_one_step_survive_on_average():
    update = np.full(50_000, 0.01, np.float32)
    update[::1024] = 1
    result = mean(dict.fromkeys(range(40), update), dict.fromkeys(range(40), 1), bits=8)
    assert result[update < 1].mean() == pytest.approx(0.01, rel=0.03)


@pytest.mark.parametrize(("bits", "error"), [(32, 0), (16, 2e-5), (8, 4e-3)])
def test_a_packed_model_keeps_its_small_weights_beside_large_ones(bits, error):
    sizes = np.repeat([1e4, 0, 1e-3], 1024)[:-5]
    codec = codec_for(bits, [len(sizes)])
    weights = np.float32(np.random.default_rng(0).uniform(-1, 1, len(sizes)) * sizes)
    packed, scales = codec.pack(weights)
    assert len(packed) == len(weights) * bits // 8
    assert (abs(codec.unpack(packed, scales) - weights) <= error * sizes).all()
