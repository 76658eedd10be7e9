import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch
import torch

from fl_nodes import Dataset, Examples, Task
from fl_nodes.datasets.dataset import Scale, Selection
from fl_nodes.settings import TrainingSettings
from fl_nodes.training.learner import Learner
from fl_nodes.training.models import MODEL
from flowbid_core import cores

RNG = np.random.default_rng(0)
SHARD = Examples(RNG.integers(0, 256, (70, 1, 28, 28), np.uint8), RNG.integers(0, 10, 70))
WHOLE = Selection(SHARD.inputs, np.arange(70), SHARD.labels)
MODELS = "mlp", "cnn"


def learner_of(model, **settings):
    dataset = Dataset(SHARD, SHARD, Scale(73, 90))
    learner = Learner(TrainingSettings(model=model, **settings).resolve(dataset), dataset)
    return learner, learner.exam(SHARD.inputs, SHARD.labels)


def build(name):
    return MODEL.build({"use": name}, (1, 28, 28), 10)


@pytest.mark.parametrize(
    ("name", "parameters", "options", "mu"),
    [
        ("mlp", 199_210, {}, 0),
        ("cnn", 21_840, {}, 0),
        ("mlp", 199_210, {"momentum": 0.9, "weight_decay": 0.1}, 0),
        ("mlp", 199_210, {"momentum": 0.5}, 2),
    ],
)
def test_training_is_what_torchs_own_sgd_does(name, parameters, options, mu):
    trainer = options | ({"use": "fedprox", "mu": mu} if mu else {})
    learner, shard = learner_of(name, trainer=trainer)
    fresh = learner.fresh(seed=1)
    assert len(fresh) == parameters
    task = Task(name, 0, 2, 32, 0.05)
    update, quality = learner.train(learner.trainer(0), fresh, WHOLE, task, 7, scored_on=shard)
    trained = fresh + update

    model = build(name)
    model.load_state_dict(safetensors.torch.load(learner.save(fresh)))
    optimizer = torch.optim.SGD(model.parameters(), 0.05, **options)
    generator = torch.manual_seed(7)
    inputs, labels = (torch.tensor(SHARD.inputs) - 73.0) / 90, torch.tensor(SHARD.labels)
    for _ in range(2):
        for batch in torch.randperm(70, generator=generator).split([24, 23, 23]):
            optimizer.zero_grad()
            loss = torch.nn.functional.cross_entropy(model(inputs[batch]), labels[batch])
            drift = torch.nn.utils.parameters_to_vector(model.parameters()) - torch.tensor(fresh)
            (loss + mu / 2 * drift.square().sum()).backward()
            optimizer.step()
    torch.testing.assert_close(safetensors.torch.load(learner.save(trained)), model.state_dict())
    right = (model(inputs).argmax(1) == labels).sum().item()
    assert learner.accuracies(trained, shard) == [quality] == [right / 70]


@pytest.mark.parametrize("name", MODELS)
def test_fresh_weights_are_torchs_own_but_spare_its_global_generator(name):
    learner, _ = learner_of(name)
    state = torch.manual_seed(5).get_state()
    fresh = learner.fresh(seed=5)
    assert torch.equal(torch.get_rng_state(), state)
    expected = build(name).state_dict()
    torch.testing.assert_close(safetensors.torch.load(learner.save(fresh)), expected)


@pytest.mark.parametrize("name", MODELS)
def test_threads_do_not_change_a_bit(name):
    learner, _ = learner_of(name)
    fresh = learner.fresh(seed=1)

    def train(seed):
        task = Task(name, 0, 1, 16, 0.1)
        return learner.train(learner.trainer(0), fresh, WHOLE, task, seed).update.tobytes()

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(train, range(4)))
    assert together == [train(seed) for seed in range(4)]
    assert len(set(together)) == 4


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("shape", [(3, 32, 32), (1, 16, 19), (2, 29, 30)])
def test_built_in_models_fit_any_image_and_standardise_each_channel(name, shape):
    pixels = RNG.integers(0, 100, (52, *shape), np.uint8)
    pixels[:, 0] += 150
    examples = Examples(pixels, np.arange(52) % 26)
    learner = Learner(TrainingSettings(model=name), Dataset(examples, examples))
    tensors = learner.tensors(pixels, examples.labels)
    assert tensors.inputs.mean((0, 2, 3)).tolist() == pytest.approx([0] * shape[0], abs=1e-4)
    assert tensors.inputs.std((0, 2, 3)).tolist() == pytest.approx([1] * shape[0], abs=1e-3)
    assert 0 <= learner.accuracies(learner.fresh(0), learner.exam(pixels, examples.labels))[0] < 0.3
    assert learner.bits_per_sample == pixels[0].size * 8


@pytest.mark.parametrize("name", MODELS)
def test_a_score_does_not_depend_on_the_number_of_cores(name, monkeypatch):
    learner, shard = learner_of(name)
    fresh = learner.fresh(seed=1)
    many = learner.exam(SHARD.inputs.repeat(31, 0), SHARD.labels.repeat(31))
    [alone] = learner.accuracies(fresh, shard)
    wrong = learner.exam(SHARD.inputs, SHARD.labels + 10)
    assert alone > 0
    for count in 1, 3:
        monkeypatch.setattr(cores, "available", lambda count=count: count)
        assert learner.accuracies(fresh, many, wrong, shard) == [alone, 0, alone]


@pytest.mark.parametrize("name", MODELS)
def test_warming_starts_no_thread_and_changes_no_bit(name):
    task, updates = Task(name, 0, 1, 16, 0.1), []
    for warm in False, True:
        learner, _ = learner_of(name)
        if warm:
            threads = threading.active_count()
            learner.warm(WHOLE, task)
            assert threading.active_count() <= threads
        updates.append(learner.train(learner.trainer(0), learner.fresh(1), WHOLE, task, seed=2))
    assert updates[0].update.tobytes() == updates[1].update.tobytes()


def test_a_users_trainer_may_view_the_cnns_parameters_as_flat():
    model = build("cnn")
    model(torch.zeros(2, 1, 28, 28)).sum().backward()
    assert len(torch.nn.utils.parameters_to_vector(p.grad for p in model.parameters())) == 21_840
