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
from fl_nodes.training.trainers import FedProx, Sgd
from flowbid_core import cores

RNG = np.random.default_rng(0)
SHARD = Examples(RNG.integers(0, 256, (70, 1, 28, 28), np.uint8), RNG.integers(0, 10, 70))
WHOLE = Selection(SHARD.inputs, np.arange(70), SHARD.labels)
MODELS = "mlp", "cnn"


def learner_of(model):
    dataset = Dataset(SHARD, SHARD, Scale(73, 90))
    learner = Learner(TrainingSettings(model=model).resolve(dataset), dataset)
    return learner, learner.preprocessor.evaluation_set(SHARD.inputs, SHARD.labels)


def state_of(learner, weights):
    return safetensors.torch.load(learner.architecture.save(weights))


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
    trainer = FedProx(mu, **options) if mu else Sgd(**options)
    learner, shard = learner_of(name)
    fresh = learner.architecture.fresh(seed=1)
    assert len(fresh) == parameters
    task = Task(name, 0, 2, 32, 0.05)
    trained = fresh + learner.train(trainer, fresh, WHOLE, task, seed=7)

    model = build(name)
    model.load_state_dict(state_of(learner, fresh))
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
    torch.testing.assert_close(state_of(learner, trained), model.state_dict())
    right = (model(inputs).argmax(1) == labels).sum().item()
    assert learner.scorer.quality(trained, shard) == right / 70


@pytest.mark.parametrize("name", MODELS)
def test_fresh_weights_are_what_the_constructor_draws(name):
    learner, _ = learner_of(name)
    fresh = learner.architecture.fresh(seed=5)
    torch.manual_seed(5)
    expected = MODEL.builtins[name]((1, 28, 28), 10).state_dict()
    torch.testing.assert_close(state_of(learner, fresh), expected)


@pytest.mark.parametrize("name", MODELS)
def test_threads_do_not_change_a_bit(name):
    learner, _ = learner_of(name)
    fresh = learner.architecture.fresh(seed=1)

    def train(seed):
        task = Task(name, 0, 1, 16, 0.1)
        return learner.train(Sgd(), fresh, WHOLE, task, seed).tobytes()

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
    tensors = learner.preprocessor.tensors(pixels, examples.labels)
    assert tensors.inputs.mean((0, 2, 3)).tolist() == pytest.approx([0] * shape[0], abs=1e-4)
    assert tensors.inputs.std((0, 2, 3)).tolist() == pytest.approx([1] * shape[0], abs=1e-3)
    assert 0 <= learner.scorer.quality(learner.architecture.fresh(0), [tensors]) < 0.3
    assert learner.preprocessor.bits_per_sample == pixels[0].size * 8


@pytest.mark.parametrize("name", MODELS)
def test_a_score_does_not_depend_on_the_number_of_cores(name, monkeypatch):
    learner, shard = learner_of(name)
    fresh = learner.architecture.fresh(seed=1)
    many = learner.preprocessor.evaluation_set(SHARD.inputs.repeat(31, 0), SHARD.labels.repeat(31))
    alone = learner.scorer.quality(fresh, shard)
    guesses = learner.architecture.load(fresh)(shard[0].inputs).argmax(1).numpy()
    wrong = learner.preprocessor.evaluation_set(SHARD.inputs, (guesses + 1) % 10)
    assert alone > 0
    for count in 1, 3:
        monkeypatch.setattr(cores, "available", lambda count=count: count)
        qualities = [learner.scorer.quality(fresh, examples) for examples in (many, wrong, shard)]
        assert qualities == [alone, 0, alone]


def test_a_users_trainer_may_view_the_cnns_parameters_as_flat():
    model = build("cnn")
    model(torch.zeros(2, 1, 28, 28)).sum().backward()
    assert len(torch.nn.utils.parameters_to_vector(p.grad for p in model.parameters())) == 21_840
