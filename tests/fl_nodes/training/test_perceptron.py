import numpy as np
import pytest
import torch

from fl_nodes import Dataset, Examples, Task
from fl_nodes.datasets.dataset import Selection
from fl_nodes.settings import TrainingSettings
from fl_nodes.training.learner import Learner

RNG = np.random.default_rng(0)
INPUTS = {
    "channels": RNG.integers(0, 80, (300, 3, 4, 5), np.uint8) * np.uint8([[[1]], [[2]], [[3]]]),
    "doubles": RNG.normal(size=(300, 16)),
    "integers": RNG.integers(-3, 3, (300, 1)),
    "flags": RNG.random((300, 15)) < 0.5,
    "by columns": np.asfortranarray(RNG.normal(size=(300, 2, 3)).astype(np.float32)),
}
LABELS = RNG.integers(0, 7, 300)


def learners(inputs):
    """Return one that trains by hand, and one that takes the same steps by autograd."""
    dataset = Dataset(Examples(inputs, LABELS), Examples(inputs, LABELS))
    trainers = {"use": "sgd"}, {"use": "fedprox", "mu": 0}
    pair = [Learner(TrainingSettings(model="mlp", trainer=x), dataset) for x in trainers]
    assert [learner.by_hand for learner in pair] == [True, False]
    return pair


def update(learner, inputs, examples, batch_size):
    rows = np.arange(300)[::-1][:examples]
    shard, task = Selection(inputs, rows, LABELS[rows]), Task("mlp", 0, 2, batch_size, 0.01)
    return learner.train(learner.trainer(0), learner.fresh(1), shard, task, seed=3).update


@pytest.mark.parametrize("inputs", INPUTS.values(), ids=INPUTS)
def test_every_size_of_shard_and_batch_takes_autograds_steps(inputs):
    by_hand, by_autograd = learners(inputs)
    for sizes in (1, 32), (5, 1), (31, 32), (33, 32), (64, 8), (65, 8), (300, 16), (300, 10**6):
        expected = update(by_autograd, inputs, *sizes)
        assert np.abs(expected).max() > 1e-4
        np.testing.assert_allclose(update(by_hand, inputs, *sizes), expected, atol=1e-6)


@pytest.mark.parametrize("inputs", INPUTS.values(), ids=INPUTS)
def test_every_size_of_exam_is_marked_as_the_module_would(inputs):
    by_hand, by_module = learners(inputs)
    weights = by_hand.fresh(1) * 5  # so that the guesses vary
    for size in 1, 47, 48, 49, 1000, 1001:
        rows = np.arange(size) % 300
        marks = [  # with each class for the label, so as to count the guesses of each
            x.accuracies(weights, *(x.exam(inputs[rows], np.full(size, c)) for c in range(7)))
            for x in (by_hand, by_module)
        ]
        assert marks[0] == marks[1]
        assert sum(marks[0]) == pytest.approx(1)
    assert max(marks[0]) < 1


def test_an_update_owes_nothing_to_the_jobs_before_it():
    inputs = INPUTS["doubles"]
    used, new = learners(inputs)[0], learners(inputs)[0]
    update(used, inputs * np.nan, 300, 16)
    assert update(used, inputs, 130, 16).tobytes() == update(new, inputs, 130, 16).tobytes()


def test_a_plugin_may_change_torchs_default_type():
    inputs = INPUTS["doubles"]
    expected = update(learners(inputs)[0], inputs, 70, 32)
    learner = learners(inputs)[0]
    torch.set_default_dtype(torch.float64)
    try:
        assert update(learner, inputs, 70, 32).tobytes() == expected.tobytes()
    finally:
        torch.set_default_dtype(torch.float32)
