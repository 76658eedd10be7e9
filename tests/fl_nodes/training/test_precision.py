"""No tensor costs another its precision, and no batch is too small to be stepped by."""

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from fl_nodes import Dataset, Examples, Task
from fl_nodes.aggregation.fixed_point import codec_for
from fl_nodes.aggregation.mean import KeptApart, Summed
from fl_nodes.datasets.dataset import Selection
from fl_nodes.settings import TrainingSettings
from fl_nodes.training.flat import Layout
from fl_nodes.training.learner import Learner
from fl_nodes.training.trainers import Sgd, batch_sizes
from flowbid_core.errors import InputError

RNG = np.random.default_rng(0)
INPUTS, LABELS = RNG.normal(size=(1001, 4)).astype(np.float32), RNG.integers(0, 3, 1001)
MODELS = """
import torch
from torch import nn

class Normed(nn.Sequential):
    def __init__(self):
        super().__init__(nn.BatchNorm1d(4), nn.Linear(4, 3))

class Masked(nn.Linear):
    def __init__(self, fill: str, travels: list[str]):
        super().__init__(4, 3)
        self.travels = travels
        biases = torch.linspace(0.001, 0.016, 16).view(4, 4)
        self.register_buffer("mask", biases + torch.full((4, 4), float(fill)).triu(1))
        self.register_buffer("row", torch.tensor([0.5, float(fill)]))
        self.frozen = nn.Parameter(self.mask.clone(), requires_grad=False)

class Least(nn.Linear):
    def __init__(self):
        super().__init__(4, 3)
        self.register_buffer("least", torch.tensor(torch.inf))

    def forward(self, x):
        if self.training:
            self.least = self.least.minimum(x.min())
        return super().forward(x)

class RandomMask(nn.Linear):
    travels = ["mask"]

    def __init__(self):
        super().__init__(4, 3)
        self.register_buffer("mask", torch.rand(8, 8).round().log())

class Squeezed(nn.Linear):
    def __init__(self):
        super().__init__(4, 3)

    def forward(self, x):
        return super().forward(x[:, :, None].squeeze())
"""


@pytest.fixture
def learner(tmp_path):
    (file := tmp_path / "models.py").write_text(MODELS)

    def make(name, inputs=INPUTS, **parameters):
        dataset = Dataset(Examples(inputs, LABELS), Examples(inputs, LABELS))
        settings = TrainingSettings(model={"use": f"{file}:{name}", **parameters})
        return Learner(settings.resolve(dataset), dataset)

    return make


def train(learner, weights, rows, inputs=INPUTS, batch_size=32):
    shard, task = Selection(inputs, rows, LABELS[rows]), Task("m", 0, 2, batch_size, 0.1)
    return learner.train(Sgd(), weights, shard, task, seed=1)


def mean(codec, updates, samples, kind=Summed):
    average = kind(codec, samples, {o: codec.peaks(u) for o, u in updates.items()})
    for owner, update in updates.items():
        average.add(owner, 0, codec.encode(update, average.factors[owner], seed=owner))
    return average.mean()


def state_of(learner, weights):
    return safetensors.torch.load(learner.architecture.save(weights))


@pytest.mark.parametrize("kind", [Summed, KeptApart])
@given(
    st.integers(0, 2**32),
    st.integers(1, 40),
    st.lists(st.tuples(st.integers(1, 3000), st.integers(-6, 6)), min_size=2, max_size=6),
)
def test_each_tensor_is_a_float64_fedavg_whatever_the_others_scale(kind, seed, owners, tensors):
    rng = np.random.default_rng(seed)
    model = nn.ParameterList(torch.zeros(size) for size, _ in tensors)
    layout = Layout(model, list(model.state_dict()), model, lambda: model)
    scales = np.repeat([10.0**power for _, power in tensors], [size for size, _ in tensors])
    rows = np.float32(scales * rng.normal(0.5, 1, (owners, len(scales))))
    updates, samples = dict(enumerate(rows)), dict(enumerate(rng.integers(1, 999, owners).tolist()))
    codec = codec_for(32, layout.parts)
    result = mean(codec, updates, samples, kind)
    layout.assign(model, result)
    exact = np.average(np.float64(rows), axis=0, weights=list(samples.values()))
    wanted = np.split(exact, np.cumsum([size for size, _ in tensors])[:-1])
    for tensor, change in zip(model.state_dict().values(), wanted, strict=True):
        assert np.abs(tensor.numpy() - change).max() <= 1e-5 * np.abs(change).max()
    if kind is Summed:
        assert mean(codec, dict(reversed(updates.items())), samples).tobytes() == result.tobytes()


@pytest.mark.parametrize(("bits", "error"), [(32, 1e-5), (16, 2e-3), (8, 0.3)])
def test_a_column_of_incomes_costs_no_weight_or_other_column_its_precision(learner, bits, error):
    inputs = INPUTS * np.float32([1e-2, 1, 1, 1e5]) + np.float32([0.1, 1, 1, 3e5])
    normed = learner("Normed", inputs)
    codec, weights = codec_for(bits, normed.architecture.layout.parts), normed.architecture.fresh(0)
    updates = {n: train(normed, weights, np.arange(100) + 100 * n, inputs) for n in range(3)}
    exact = np.float32(np.mean(np.float64(list(updates.values())), axis=0))
    sent = codec.unpack(*codec.pack(weights + mean(codec, updates, dict.fromkeys(updates, 1))))
    before, wanted, got = (state_of(normed, w) for w in (weights, weights + exact, sent))
    for name in "1.weight", "0.bias":
        assert (got[name] - wanted[name]).abs().max() < error * (
            wanted[name] - before[name]
        ).abs().max()
    for name in "0.running_mean", "0.running_var":
        assert (
            (got[name] - wanted[name]).abs() < error * (wanted[name] - before[name]).abs()
        ).all()


@pytest.mark.parametrize("bits", [32, 16, 8])
@pytest.mark.parametrize("fill", ["-inf", "nan", "-1e9", "-3.4028234e38"])
@pytest.mark.parametrize("travels", [[], ["mask", "row", "frozen"]])
def test_a_constant_arrives_as_it_was_made(learner, bits, fill, travels):
    masked = learner("Masked", fill=fill, travels=travels)
    codec, weights = codec_for(bits, masked.architecture.layout.parts), masked.architecture.fresh(0)
    update = train(masked, weights, np.arange(40))
    assert np.isfinite(update).all()
    state = state_of(masked, codec.unpack(*codec.pack(weights + mean(codec, {0: update}, {0: 1}))))
    mask = torch.linspace(0.001, 0.016, 16).view(4, 4) + torch.full((4, 4), float(fill)).triu(1)
    for name in "mask", "frozen":
        torch.testing.assert_close(state[name], mask, rtol=0, atol=0, equal_nan=True)
    torch.testing.assert_close(state["row"], torch.tensor([0.5, float(fill)]), equal_nan=True)


def test_a_statistic_may_start_infinite(learner):
    least = learner("Least")
    weights = least.architecture.fresh(0)
    assert state_of(least, weights)["least"] == torch.inf
    trained = weights + train(least, weights, np.arange(40))
    assert state_of(least, trained)["least"] == INPUTS[:40].min()


def test_infinities_that_move_with_the_seed_are_refused_by_name(learner):
    with pytest.raises(InputError, match="mask starts with numbers that are not finite"):
        learner("RandomMask").architecture.fresh(5)


@given(st.integers(1, 2000), st.integers(1, 100))
def test_an_epoch_is_shared_evenly_and_leaves_no_example_alone(examples, batch_size):
    sizes = batch_sizes(examples, batch_size)
    assert sum(sizes) == examples
    assert max(sizes) - min(sizes) <= 1
    assert min(sizes) > 1 or 1 in (examples, batch_size)
    assert len(sizes) == -(-examples // batch_size) or batch_size == 2


def test_a_model_that_squeezes_takes_a_lone_example(learner):
    squeezed = learner("Squeezed")
    weights = squeezed.architecture.fresh(0)
    plain = nn.Linear(4, 3)
    plain.load_state_dict(state_of(squeezed, weights))
    for _ in range(2):
        plain.zero_grad()
        nn.functional.cross_entropy(
            plain(torch.tensor(INPUTS[:1])), torch.tensor(LABELS[:1])
        ).backward()
        torch.optim.SGD(plain.parameters(), 0.1).step()
    trained = weights + train(squeezed, weights, np.arange(1))
    torch.testing.assert_close(state_of(squeezed, trained), plain.state_dict())
    for size in 1, 126, 1001:
        right = plain(torch.tensor(INPUTS[:size])).argmax(1).numpy() == LABELS[:size]
        examples = squeezed.preprocessor.evaluation_set(INPUTS[:size], LABELS[:size])
        assert squeezed.scorer.quality(trained, examples) == right.mean()
