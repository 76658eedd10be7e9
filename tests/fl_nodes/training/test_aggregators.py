import numpy as np
import pytest

from fl_nodes.aggregation.aggregators import AGGREGATOR, Combiner, guard
from fl_nodes.settings import TrainingSettings
from flowbid_core.errors import RunError
from tests.harness import ROOT

CLIPPED = f"{ROOT}/examples/clipped_mean.py:ClippedMean"
RNG = np.random.default_rng(0)


def create(use, trainable=2, **parameters):
    return guard(AGGREGATOR.create({"use": use, **parameters}), trainable, seed=0)


def combine(aggregator, *updates):
    named = {f"o{number}": np.float32(update) for number, update in enumerate(updates)}
    return aggregator.combine(named, dict.fromkeys(named, 1)).tolist()


def test_fedavg_adds_and_rounds_once():
    weights, mean = RNG.normal(size=100).astype(np.float32), RNG.normal(size=100)
    stepped = create("fedavg", trainable=90).step(weights, mean)
    assert stepped.tobytes() == (weights + mean).astype(np.float32).tobytes()


def test_fedavgm_by_hand():
    aggregator, weights = create("fedavgm", learning_rate=0.5), np.zeros(2, np.float32)
    for update in [10, 0], [0, 2]:  # velocities (10, 0) and (9, 2)
        weights = aggregator.step(weights, np.float32(update))
    assert weights == pytest.approx([9.5, 1])


def test_fedadam_by_hand():
    aggregator = create("fedadam", trainable=1, learning_rate=1, beta1=0.5, beta2=0.75, tau=1)
    first = aggregator.step(np.float32([0]), np.float32([4]))  # moments 2 and 4
    assert first == pytest.approx([2 / (2 + 1)])
    second = aggregator.step(first, np.float32([2]))  # 2 and 4 again
    assert second == pytest.approx([4 / 3])


def test_robust_means_withstand_an_outlier():
    updates = [1, -1], [2, -2], [3, -6], [7, -7], [1000, 1000]
    assert combine(create("median"), *updates) == [3, -2]
    assert combine(create("median"), *updates[:4]) == [2.5, -4]
    assert combine(create("trimmed-mean"), *updates) == [4, -3]
    assert combine(create("trimmed-mean"), updates[0]) == [1, -1]
    assert combine(create(CLIPPED), [3, 0], [0, 3], [300, 0]) == pytest.approx([2, 1])


@pytest.mark.parametrize("name", [*AGGREGATOR.builtins, CLIPPED])
def test_only_those_that_combine_need_updates_apart(name):
    apart = name in ("median", "trimmed-mean", CLIPPED)
    assert TrainingSettings(aggregator=name).needs_updates_apart == apart
    assert isinstance(create(name), Combiner) == apart


@pytest.mark.parametrize("name", ["fedavgm", "fedadam"])
def test_momentum_carries_a_weight_past_zero_but_not_a_variance(name):
    aggregator, weights = create(name, trainable=1), np.float32([0.02, 0.02])
    for _ in range(5):
        weights = aggregator.step(weights, -weights / 2)
    assert weights[0] < 0
    assert weights[1] == pytest.approx(0.02 / 32)


@pytest.mark.parametrize("answer", [None, np.zeros(3), np.array([0, np.nan])])
def test_a_senseless_answer_names_the_plugin(answer):
    class Mine:
        def step(self, weights, mean_update):
            return answer

    with pytest.raises(RunError, match=r"training\.aggregator: Mine\.step\(\)"):
        guard(Mine(), 2, seed=0).step(np.zeros(2), np.zeros(2))


def test_a_large_statistic_does_not_swamp_a_norm():
    class Normalising:
        def step(self, weights, mean_update): ...

        def combine(self, updates, samples):
            return np.mean([update / np.linalg.norm(update) for update in updates.values()], axis=0)

    updates = {
        f"o{n}": np.float32([3, 4, variance]) for n, variance in enumerate((1e10, 9e10, 2e10))
    }
    combined = guard(Normalising(), 2, seed=0).combine(updates, dict.fromkeys(updates, 1))
    assert combined.tolist() == pytest.approx([0.6, 0.8, 2e10])
